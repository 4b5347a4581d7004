// A GEMV for a few tokens, whose time is that of reading its weights. They go from memory straight into registers and
// are the A of `mma.sync`, with the tokens as its 8 columns. The order within K does not matter to a sum, so each
// thread loads whole chunks of 16 bytes and uses them as they lie.
#pragma once
#include "gemm/epilogue.cuh"
#include "gemv/staged_input.cuh"
#include "gemv/weights.cuh"
#include "mma/mma_sync.cuh"

/// The Problem also gives `n()`, `first_weight_row(row)`, which picks an expert's weights, `bias(column)`,
/// `prefetch_epilogue(row, column)`, `finish(row, column, values)` and `write(index, results)`.
template <const GemvConfig& config, typename Problem, typename Weights>
struct Gemv {
  using Operand = typename Problem::Element;
  using Input = StagedInput<config, Problem>;
  using Partials = f32[config.warps_k][config.tokens][config.tile_n()];
  static constexpr int tokens = config.tokens, tile_n = config.tile_n(), stages = config.stages, steps = config.steps();
  static constexpr int chunks = config.k / config.packing.chunk_k();

  const Problem& p;
  Index first_row, first_column;
  int lane = threadIdx.x % 32;
  int warp_k = threadIdx.x / 32 % config.warps_k;
  int warp_column = threadIdx.x / 32 / config.warps_k * 16;

  /// A block's warps take neighbouring steps, so together they read long runs of each row.
  INLINE int chunk_of(int step) const { return (step * config.warps_k + warp_k) * 4 + lane % 4; }
  INLINE bool has(int step) const { return step * config.warps_k + warp_k < config.all_steps(); }

  /// Past the end of a row it loads the last chunk again, which meets zeros.
  INLINE void load(Weights (&weights)[2], const Index (&rows)[2], int step) const {
    if (has(step))
      EACH(half, 2) weights[half].load(p, rows[half], lesser(chunk_of(step), chunks - 1) * config.packing.chunk_k());
  }

  INLINE void multiply(f32 (&d)[2][4], const Weights (&weights)[2], int step) const {
    const auto upper = weights[0].decode(), lower = weights[1].decode();
    EACH(i, Input::vectors_per_chunk) {
      const auto b = bit_cast<Pack<u32, 4>>(load_raw<8>(Input::at(lane / 4 % tokens, chunk_of(step), i)));
      EACH(chain, 2) {
        const int j = 4 * i + 2 * chain;
        mma_sync<Operand>(d[chain], {upper[j], lower[j], upper[j + 1], lower[j + 1]}, b[2 * chain], b[2 * chain + 1]);
      }
    }
  }

  /// Calls `visit(token, column in the tile)` for this thread's share of the block's outputs.
  template <typename Visit>
  INLINE void for_each_output(Visit visit) const {
    for (int slot = threadIdx.x; slot < tokens * tile_n; slot += config.threads()) {
      if (first_row + slot / tile_n < p.m() && first_column + slot % tile_n < p.n())
        visit(slot / tile_n, slot % tile_n);
    }
  }

  INLINE void epilogue(const f32 (&d)[2][4]) const {
    Partials& partials = *shared_pointer<Partials>(config.shared_storage().partials);
    EACH(i, 4) {
      const int token = lane % 4 * 2 + i % 2;
      if (token < tokens) partials[warp_k][token][warp_column + i / 2 * 8 + lane / 4] = d[0][i] + d[1][i];
    }
    __syncthreads();
    for_each_output([&](int token, int own) {
      Pack<f32, 1> sum = {};
      EACH(warp, config.warps_k) sum[0] += partials[warp][token][own];
      const Index row = first_row + token, column = first_column + own;
      p.write(row * p.n() + column, apply_epilogue(p, row, column, sum, splat<1>(1.0f), p.bias(column)));
    });
  }

  INLINE void compute() const {
    if (!config.weights_are_fixed) wait_for_prerequisite_grids();
    Index rows[2];
    EACH(half, 2)
    rows[half] = p.first_weight_row(first_row) + lesser(first_column + warp_column + 8 * half + lane / 4, p.n() - 1);
    Weights ring[stages][2];
    EACH(step, stages) load(ring[step], rows, step);
    Input::prefetch_weights(p);
    if (config.weights_are_fixed) wait_for_prerequisite_grids();
    for_each_output([&](int token, int own) { p.prefetch_epilogue(first_row + token, first_column + own); });
    Input::stage(p, first_row);

    // There are two chains of accumulators, since one MMA must wait for the one before it.
    f32 d[2][4] = {};
#pragma unroll 1
    for (int first = 0; first < steps; first += stages) {
      EACH(stage, stages) {
        if (has(first + stage)) multiply(d, ring[stage], first + stage);
        if (steps > stages) load(ring[stage], rows, first + stage + stages);
      }
    }
    epilogue(d);
  }

  /// Blocks with the same weights are neighbours, so that further tokens find those in the L2 cache.
  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    Unravel<Index> block = {Index(blockIdx.x)};
    const Index first_row = block.take(ceil_div(p.m(), tokens)) * tokens;
    Gemv{p, first_row, block.rest * tile_n}.compute();
  }
};
