// The transaction barriers of sm_90, and the asynchronous copies that complete on them. Shared memory is named by
// 32-bit addresses.
#pragma once
#include "ptx/barrier.cuh"
#include "ptx/tma.cuh"

/// A phase ends when all arrivals have been made and all expected bytes have landed.
struct Mbarrier {
  u32 address;

  INLINE Mbarrier operator[](int index) const { return {address + mbarrier_bytes * index}; }

  INLINE void init(int arrivals) const { ptx::mbarrier_init(address, arrivals); }
  /// Makes this thread's `init` calls visible to TMA and to the other blocks of the cluster.
  static INLINE void fence_init() {
    ptx::fence_mbarrier_init();
    ptx::fence_proxy_async();
  }

  INLINE void arrive() const { ptx::mbarrier_arrive(address); }
  INLINE void arrive_in_block(u32 rank) const { ptx::mbarrier_arrive_cluster(ptx::mapa_shared_cluster(address, rank)); }
  INLINE void arrive_expect_tx(int bytes) const { ptx::mbarrier_arrive_expect_tx(address, bytes); }

  /// Waits for the end of the latest phase of this parity.
  INLINE void wait(int parity) const { ptx::mbarrier_wait_parity(address, parity); }
};

/// Writes 16 bytes into the shared memory of a block of the cluster, and counts them on that block's barrier.
INLINE void store_remote(u32 rank, u32 to, Mbarrier barrier, const Pack<u32, 4>& words) {
  ptx::st_async_v4(ptx::mapa_shared_cluster(to, rank), ptx::mapa_shared_cluster(barrier.address, rank), words[0],
                   words[1], words[2], words[3]);
}

template <typename... Coordinates>
INLINE void tma_load(u32 to, Mbarrier barrier, const TensorMap* map, Coordinates... coordinates) {
  ptx::cp_async_bulk_tensor_load(to, barrier.address, map, coordinates...);
}

/// Applies TMA's swizzle to a byte offset in a tile whose rows are `row_bytes` (16 to 128) long.
template <int row_bytes>
INLINE u32 tma_swizzle(u32 offset) {
  return offset ^ (offset >> 7 & (row_bytes / 16 - 1)) << 4;
}
