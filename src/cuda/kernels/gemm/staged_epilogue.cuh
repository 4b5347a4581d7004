// Brings the accumulators of `MultistageGemm` to the epilogue through shared memory, 16 rows of each warp at a time.
// That adds up the slices of K and makes the stores wide.
#pragma once
#include "gemm/tile_scheduler.cuh"
#include "gemm/warp_mma.cuh"

/// The Problem gives `prefetch_bias(column)` and `prefetch_epilogue(row, column)`.
template <const GemmConfig& config>
struct StagedEpilogue {
  using Staging = f32[config.warps_k][config.warps_m * 16][config.staging_pitch()];
  static constexpr int width = config.store_width, threads = config.threads();
  static constexpr int vectors_per_row = config.tile_n / width, vectors = config.warps_m * 16 * vectors_per_row;
  /// A thread finishes this many vectors at a time, so that their loads are in flight together.
  static constexpr int unroll = vectors % (4 * threads) == 0   ? 4
                                : vectors % (3 * threads) == 0 ? 3
                                : vectors % (2 * threads) == 0 ? 2
                                                               : 1;

  template <typename Problem>
  static INLINE void prefetch_bias(const Problem& p, const WorkTile& tile) {
    if (threadIdx.x * 16 < config.tile_n) p.prefetch_bias(tile.locate<width>(0, threadIdx.x * 16).column);
  }

  template <typename Problem>
  static INLINE void prefetch_operands(const Problem& p, const WorkTile& tile) {
    constexpr int per_row = ceil_div(config.tile_n, 32);
    for (u32 slot = threadIdx.x; slot < config.tile_m * per_row; slot += threads) {
      const OutputVector at = tile.locate<width>(slot / per_row, slot % per_row * 32);
      p.prefetch_epilogue(at.row, at.column);
    }
  }

  /// Sums the slices of K.
  static INLINE Pack<f32, width> load_staged(const Staging& staging, int row, int column) {
    auto total = load<width>(&staging[0][row][column]);
    EACH(slice, config.warps_k - 1) {
      const auto part = load<width>(&staging[slice + 1][row][column]);
      EACH(e, width) total[e] += part[e];
    }
    return total;
  }

  template <typename Mma, typename Problem>
  static INLINE void run(const Problem& p, const WorkTile& tile, const typename Mma::Accumulators& d,
                         const WarpCoordinates<config>& warp) {
    Staging& staging = *shared_pointer<Staging>(config.shared_storage().staging);
    EACH(i, config.warp_m() / 16) {
      __syncthreads();
      EACH(j, config.warp_n() / 8) EACH(half, 2) {
        f32* to = &staging[warp.k][warp.m * 16 + half * 8 + warp.lane / 4][warp.n * config.warp_n() + j * 8];
        store(to + warp.lane % 4 * 2, pair_of(Mma::scale * d[i][j][2 * half], Mma::scale * d[i][j][2 * half + 1]));
      }
      __syncthreads();
#pragma unroll 1
      for (u32 first = threadIdx.x; first < vectors; first += unroll * threads) {
        const auto row_of = [&](int v) { return (first + v * threads) / vectors_per_row; };
        const auto column_of = [&](int v) { return (first + v * threads) % vectors_per_row * width; };
        store_accumulators<unroll>(
            p,
            [&](int v) {
              return tile.locate<width>(row_of(v) / 16 * config.warp_m() + i * 16 + row_of(v) % 16, column_of(v));
            },
            [&](int v) { return load_staged(staging, row_of(v), column_of(v)); });
      }
    }
  }
};
