// Split-K within a cluster, as a reduce-scatter through distributed shared memory. The blocks own the warps' rows in
// turn. Each warp sends its accumulators to the same warp of the owner, which adds them in the order of K.
#pragma once
#include "common/grid.cuh"
#include "common/mbarrier.cuh"
#include "gemm/config.hpp"
#include "mma/wgmma.cuh"

template <const TmaGemmConfig& config>
struct ClusterSplitK {
  static constexpr auto storage = config.shared_storage();
  static constexpr int splits = config.split_k, warps = 4 * config.warpgroups, quads = config.tile_n / 8;

  static INLINE Mbarrier full() { return {shared_address(storage.partials_full)}; }

  /// Gives the rank of the block that finishes this warp's rows.
  static INLINE int owner() { return threadIdx.x / 32 % splits; }

  /// Gives the offset, in the owner, of four of this thread's accumulators from the block of that rank.
  static INLINE int offset_of(int rank, int quad) {
    const int partial = threadIdx.x / 32 / splits * (splits - 1) + rank - (rank > owner());
    return storage.partials + partial * config.warp_partial_bytes() + 16 * (quad * 32 + threadIdx.x % 32);
  }

  static INLINE void expect_partials(int rank) {
    full().arrive_expect_tx(ceil_div(warps - rank, splits) * (splits - 1) * config.warp_partial_bytes());
  }

  template <typename T>
  static INLINE void send(const T (&d)[config.tile_n / 2], int rank) {
    EACH(quad, quads) {
      Pack<u32, 4> words;
      EACH(e, 4) words[e] = accumulator_bits(d[4 * quad + e]);
      store_remote(owner(), shared_address(offset_of(rank, quad)), full(), words);
    }
  }

  template <typename T>
  static INLINE void reduce(T (&d)[config.tile_n / 2]) {
    full().wait(0);
    EACH(quad, quads) {
      Pack<T, 4> sum;
      EACH(rank, splits) {
        Pack<T, 4> partial = {d[4 * quad], d[4 * quad + 1], d[4 * quad + 2], d[4 * quad + 3]};
        if (rank != owner()) partial = load<4>(shared_pointer<T>(offset_of(rank, quad)));
        EACH(e, 4) sum[e] = rank == 0 ? partial[e] : sum[e] + partial[e];
      }
      EACH(e, 4) d[4 * quad + e] = sum[e];
    }
  }
};
