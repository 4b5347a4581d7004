// A mixed-input GEMM, for more tokens than the GEMV takes. Packed weights go from memory into registers, are decoded
// there once, and are the A of `mma.sync` for up to 64 tokens, which stream through shared memory.
#pragma once
#include "gemm/epilogue.cuh"
#include "gemv/row_schedulers.cuh"
#include "gemv/weights.cuh"
#include "mma/mma_sync.cuh"
#include "mma/swizzled_tile.cuh"

/// The Problem gives the pointer `input`, each of whose rows serves `rows_per_input()` of the result; `m()` and `n()`;
/// `finish(row, column, values)` and `write(index, results)`.
template <const MixedInputConfig& config, typename Problem, typename Scheduler>
struct MixedInputGemm {
  using Weights = PackedWeights<config, Problem>;
  static constexpr int tile_m = config.tile_m, tile_n = config.tile_n(), tile_k = config.tile_k();
  static constexpr int chunk_k = config.packing.chunk_k(), vectors_per_chunk = chunk_k / 8, threads = config.threads();
  using Stage = f16[tile_m][config.input_pitch()];
  using Partials = f32[config.warps_k][tile_m][config.partial_pitch()];
  using Accumulators = f32[2][tile_m / 8][4];

  const Problem& p;
  Index first_column;
  Stage* stages = shared_pointer<Stage>(config.shared_storage().stages);
  int lane = threadIdx.x % 32;
  int warp_k = threadIdx.x / 32 % config.warps_k;
  int warp_column = threadIdx.x / 32 / config.warps_k * 32;

  /// The ith vectors of a warp's four chunks lie together, so that it reads them with no bank conflict.
  static INLINE int place_of(int chunk, int i) { return 8 * ((chunk / 4 * vectors_per_chunk + i) * 4 + chunk % 4); }

  template <typename RowOf>
  INLINE void copy_input(int step, int count, RowOf row_of) const {
    constexpr int per_row = tile_k / 8;
    const int vector = threadIdx.x % per_row, k = step * tile_k + 8 * vector;
    const int place = place_of(vector / vectors_per_chunk, vector % vectors_per_chunk);
#pragma unroll 4
    for (int token = threadIdx.x / per_row; token < count; token += threads / per_row) {
      const f16* row = p.input + row_of(token) / p.rows_per_input() * config.k;
      copy_async<8>(&stages[step % 2][token][place], row + lesser(k, config.k - 8), k < config.k);
    }
    commit_copies();
  }

  /// Past the end of a row it loads the last chunk again, which meets zeros.
  INLINE void load_weights(Weights (&weights)[4], Index expert, int step) const {
    const int k = lesser(step * tile_k + (4 * warp_k + lane % 4) * chunk_k, config.k - chunk_k);
    EACH(i, 4)
    weights[i].template load<false>(
        p, 0, expert * p.n() + lesser(first_column + warp_column + 8 * i + lane / 4, p.n() - 1), k);
  }

  INLINE void multiply(Accumulators& d, const Weights (&weights)[4], int step, int count) const {
    decltype(weights[0].decode()) a[4];
    EACH(i, 4) a[i] = weights[i].decode_in_order();
    EACH(n, tile_m / 8) {
      if (8 * n >= count) continue;
      EACH(i, vectors_per_chunk) {
        const f16* tokens = &stages[step % 2][8 * n + lane / 4][place_of(4 * warp_k + lane % 4, i)];
        const auto b = bit_cast<Pack<u32, 4>>(load_raw<8>(tokens));
        EACH(half, 2) EACH(m, 2) {
          const auto &upper = a[2 * m], &lower = a[2 * m + 1];
          const int j = 4 * i + 2 * half;
          mma_sync<f16>(d[m][n], {upper[j], lower[j], upper[j + 1], lower[j + 1]}, b[2 * half], b[2 * half + 1]);
        }
      }
    }
  }

  template <typename RowOf>
  INLINE void epilogue(const Accumulators& d, int count, RowOf row_of) const {
    constexpr int width = config.store_width, per_row = tile_n / width;
    Partials& partials = *shared_pointer<Partials>(config.shared_storage().stages);
    __syncthreads();
    EACH(m, 2) EACH(n, tile_m / 8) EACH(i, 4) {
      partials[warp_k][8 * n + lane % 4 * 2 + i % 2][warp_column + 16 * m + i / 2 * 8 + lane / 4] = d[m][n][i];
    }
    __syncthreads();
    for (int slot = threadIdx.x; slot < count * per_row; slot += threads) {
      const int token = slot / per_row, own = slot % per_row * width;
      auto sums = splat<width>(0.0f);
      EACH(warp, config.warps_k) {
        const auto partial = load<width>(&partials[warp][token][own]);
        EACH(e, width) sums[e] += partial[e];
      }
      const Index row = row_of(token), column = first_column + own;
      if (column < p.n()) p.write(row * p.n() + column, p.finish(row, column, sums));
    }
    __syncthreads();
  }

  template <typename RowOf>
  INLINE void compute_tile(Index expert, int count, RowOf row_of) const {
    Accumulators d = {};
    Weights current[4], next[4];
    load_weights(next, expert, 0);
    copy_input(0, count, row_of);
#pragma unroll 1
    for (int step = 0; step < config.steps(); ++step) {
      EACH(i, 4) current[i] = next[i];
      if (step + 1 < config.steps()) load_weights(next, expert, step + 1);
      wait_for_copies<0>();
      __syncthreads();
      if (step + 1 < config.steps()) copy_input(step + 1, count, row_of);
      multiply(d, current, step, count);
    }
    epilogue(d, count, row_of);
  }

  /// Blocks with the same weights are neighbours, so that further tokens find those in the L2 cache.
  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    Unravel<Index> block = {Index(blockIdx.x)};
    const Index rows = block.take(Scheduler::count(p));
    const MixedInputGemm thread = {p, block.rest * tile_n};
    wait_for_prerequisite_grids();
    Scheduler::for_each_tile(p, rows,
                             [&](Index expert, int count, auto row_of) { thread.compute_tile(expert, count, row_of); });
  }
};
