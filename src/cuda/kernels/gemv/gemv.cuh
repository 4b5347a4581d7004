// A GEMV for a few tokens, whose time is that of reading its weights. They go from memory straight into registers. The
// order within K does not matter to a sum, so each thread loads whole chunks of 16 bytes and uses them as they lie.
#pragma once
#include "gemm/epilogue.cuh"
#include "gemv/gemv_mma.cuh"
#include "gemv/weights.cuh"

/// The Problem also gives `n()`, `first_weight_row(row)`, which picks an expert's weights, `bias(column)`,
/// `prefetch_epilogue(row, column)`, `write(index, results)` and `finish(row, column, values)`, which takes the gate's
/// sum too if there is one.
template <const GemvConfig& config, typename Problem, typename Weights, typename Mma>
struct Gemv {
  using Input = StagedInput<config, Problem>;
  using Partials = f32[config.warps_k][config.tokens][16 * config.warps_n];
  static constexpr int tokens = config.tokens, tile_n = config.tile_n(), stages = config.stages, steps = config.steps();
  static constexpr int chunk_k = config.packing.chunk_k(), chunks = config.k / chunk_k;

  const Problem& p;
  Index first_row, first_column;
  int lane = threadIdx.x % 32;
  int warp_k = threadIdx.x / 32 % config.warps_k;
  int warp_n = threadIdx.x / 32 / config.warps_k;

  /// A block's warps take neighbouring steps, so together they read long runs of each row.
  INLINE int chunk_of(int step) const { return (step * config.warps_k + warp_k) * 4 + lane % 4; }
  INLINE bool has(int step) const {
    return step < config.all_steps() / config.warps_k || step * config.warps_k + warp_k < config.all_steps();
  }

  /// Past the end of a row it loads the last chunk again, which meets zeros.
  INLINE void load(Weights (&weights)[2], const Index (&rows)[2], int step) const {
    const int chunk = chunks % 4 == 0 ? chunk_of(step) : lesser(chunk_of(step), chunks - 1);
    if (has(step)) EACH(half, 2)
    weights[half].template load<config.weights_are_fixed>(p, config.is_gated ? half : 0, rows[half], chunk * chunk_k);
  }

  /// Calls `visit(token, column in the tile)` for this thread's share of the block's outputs.
  template <typename Visit>
  INLINE void for_each_output(Visit visit) const {
#pragma unroll 1
    for (int slot = threadIdx.x; slot < tokens * tile_n; slot += config.threads()) {
      if (first_row + slot / tile_n < p.m() && first_column + slot % tile_n < p.n())
        visit(slot / tile_n, slot % tile_n);
    }
  }

  INLINE void epilogue(const Mma& mma) const {
    Partials& partials = *shared_pointer<Partials>(config.shared_storage().partials);
    mma.for_each_sum(
        [&](int token, int half, f32 sum) { partials[warp_k][token][16 * warp_n + 8 * half + lane / 4] = sum; });
    __syncthreads();
    for_each_output([&](int token, int own) {
      const auto total = [&](int place) {
        Pack<f32, 1> sum = {};
        EACH(warp, config.warps_k) sum[0] += partials[warp][token][place];
        return sum;
      };
      const Index row = first_row + token, column = first_column + own;
      if constexpr (config.is_gated) {
        p.write(row * p.n() + column, p.finish(row, column, total(own / 8 * 8 + own), total(own / 8 * 8 + own + 8)));
      } else {
        p.write(row * p.n() + column, apply_epilogue(p, row, column, total(own), splat<1>(1.0f), p.bias(column)));
      }
    });
  }

  INLINE void compute() const {
    if (!config.weights_are_fixed) wait_for_prerequisite_grids();
    Index rows[2];
    EACH(half, 2) {
      const Index column = first_column + warp_n * config.warp_columns() + (config.is_gated ? 0 : 8 * half) + lane / 4;
      rows[half] = p.first_weight_row(first_row) + lesser(column, p.n() - 1);
    }
    Weights ring[stages][2];
    EACH(step, stages) load(ring[step], rows, step);
    Input::prefetch_weights(p);
    if (config.weights_are_fixed) wait_for_prerequisite_grids();
    for_each_output([&](int token, int own) { p.prefetch_epilogue(first_row + token, first_column + own); });
    Input::template stage<Mma>(p, first_row);

    Mma mma;
#pragma unroll 1
    for (int first = 0; first < steps; first += stages) {
      EACH(stage, stages) {
        if (has(first + stage)) mma.accumulate(ring[stage], chunk_of(first + stage));
        if (steps > stages) load(ring[stage], rows, first + stage + stages);
      }
    }
    if (config.launches_dependents_late) launch_dependent_grids();
    epilogue(mma);
  }

  /// Blocks with the same weights are neighbours, so that further tokens find those in the L2 cache.
  static INLINE void run(const Problem& p) {
    if (!config.launches_dependents_late) launch_dependent_grids();
    Unravel<Index> block = {Index(blockIdx.x)};
    const Index first_row = block.take(ceil_div(p.m(), tokens)) * tokens;
    Gemv{p, first_row, block.rest * tile_n}.compute();
  }
};
