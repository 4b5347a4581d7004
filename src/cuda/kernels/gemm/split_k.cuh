// Split-K within a cluster. The other blocks send their accumulators to the first through distributed shared memory,
// and it adds them in a fixed order.
#pragma once
#include "common/grid.cuh"
#include "common/mbarrier.cuh"
#include "gemm/config.hpp"
#include "mma/wgmma.cuh"

template <const TmaGemmConfig& config>
struct ClusterSplitK {
  static constexpr auto storage = config.shared_storage();
  static constexpr int quads = config.tile_n / 8;

  static INLINE Mbarrier full() { return {shared_address(storage.partials_full)}; }

  /// Gives the offset of four of this thread's accumulators from the block of that rank.
  static INLINE int offset_of(int rank, int m, int quad) {
    const int slot = (m * quads + quad) * 128 * config.warpgroups + threadIdx.x;
    return storage.partials + (rank - 1) * config.partial_bytes() + 16 * slot;
  }

  static INLINE void expect_partials() { full().arrive_expect_tx((config.split_k - 1) * config.partial_bytes()); }

  template <typename T>
  static INLINE void send(const T (&d)[config.mmas_m][config.tile_n / 2], int rank) {
    EACH(m, config.mmas_m) EACH(quad, quads) {
      Pack<u32, 4> words;
      EACH(e, 4) words[e] = accumulator_bits(d[m][4 * quad + e]);
      store_remote(0, shared_address(offset_of(rank, m, quad)), full(), words);
    }
  }

  template <typename T>
  static INLINE void reduce(T (&d)[config.mmas_m][config.tile_n / 2]) {
    full().wait(0);
    EACH(other, config.split_k - 1) EACH(m, config.mmas_m) EACH(quad, quads) {
      const auto partial = load<4>(shared_pointer<T>(offset_of(other + 1, m, quad)));
      EACH(e, 4) d[m][4 * quad + e] += partial[e];
    }
  }
};
