// A SIMT GEMM with register double buffering, for any element type and any GPU.
#pragma once
#include "gemm/operand_iterator.cuh"

/// The threads form a square of 16 by 16. Each accumulates runs of up to 4 rows by runs of up to 4 columns, and its
/// runs lie 16 runs apart, so shared memory has no bank conflicts.
template <const GemmConfig& config, typename Scheduler, typename Iterator>
struct SimtGemm {
  using Element = typename Iterator::Element;
  using Value = Wide<Element>;
  using Loaded = Raw<Element, config.load_width>;
  static constexpr int thread_m = config.tile_m / 16, thread_n = config.tile_n / 16;
  static constexpr int run_m = lesser(thread_m, 4), run_n = lesser(thread_n, 4);

  static INLINE int row_of(int i) { return (i / run_m * 16 + threadIdx.x / 16) * run_m + i % run_m; }
  static INLINE int column_of(int j) { return (j / run_n * 16 + threadIdx.x % 16) * run_n + j % run_n; }

  template <typename Problem>
  static INLINE void run(const Problem& p) {
    // The tiles are transposed, so that a run is one load.
    __shared__ __align__(16) Value a_tile[config.tile_k][config.tile_m + 4];
    __shared__ __align__(16) Value b_tile[config.tile_k][config.tile_n + 4];

    launch_dependent_grids();
    const WorkTile tile = Scheduler::tile(p);
    const Iterator operands(p, tile);
    wait_for_prerequisite_grids();

    // The next K tile travels in registers while this one is multiplied.
    Loaded next_a[Iterator::a_accesses], next_b[Iterator::b_accesses];
    const auto load_k_tile = [&](Index k_tile) {
      const auto into = [](Loaded* to) {
        return [to](int i, int, const Element* from, bool exists) {
          to[i] = exists ? load_raw<config.load_width>(from) : Loaded{};
        };
      };
      operands.read_a(k_tile, into(next_a));
      operands.read_b(k_tile, into(next_b));
    };
    const auto stage = [&](auto& to, int rows, int i, const Loaded& loaded) {
      const int row = operands.first_row + i * Iterator::rows_per_access;
      if (row < rows) EACH(e, config.load_width) to[operands.k_in_tile + e][row] = widen(loaded)[e];
    };

    Value accumulators[thread_m][thread_n] = {};
    const Index k_tiles = ceil_div(p.k(), config.tile_k);
    if (k_tiles > 0) load_k_tile(0);
    for (Index k_tile = 0; k_tile < k_tiles; ++k_tile) {
      __syncthreads();
      EACH(i, Iterator::a_accesses) stage(a_tile, config.tile_m, i, next_a[i]);
      EACH(i, Iterator::b_accesses) stage(b_tile, config.tile_n, i, next_b[i]);
      __syncthreads();
      if (k_tile + 1 < k_tiles) load_k_tile(k_tile + 1);
#pragma unroll 8
      for (int k = 0; k < config.tile_k; ++k) {
        Pack<Value, run_m> a[thread_m / run_m];
        Pack<Value, run_n> b[thread_n / run_n];
        EACH(i, thread_m / run_m) a[i] = load<run_m>(&a_tile[k][row_of(i * run_m)]);
        EACH(j, thread_n / run_n) b[j] = load<run_n>(&b_tile[k][column_of(j * run_n)]);
        EACH(i, thread_m) EACH(j, thread_n) accumulators[i][j] += a[i / run_m][i % run_m] * b[j / run_n][j % run_n];
      }
    }

    constexpr int width = config.store_width;
    EACH(i, thread_m) {
      store_accumulators<thread_n / width>(
          p, [&](int j) { return tile.locate<width>(row_of(i), column_of(j * width)); },
          [&](int j) {
            Pack<Value, width> pack;
            EACH(e, width) pack[e] = accumulators[i][j * width + e];
            return pack;
          });
    }
  }
};
