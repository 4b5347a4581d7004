// Barriers, clusters and the copy engine (TMA) of sm_90. Shared memory is named by 32-bit addresses.
#pragma once
#include "prelude.cuh"
#include "ptx/barrier.cuh"
#include "ptx/mma.cuh"
#include "ptx/tma.cuh"

/// A phase ends when all arrivals have been made and all expected bytes have landed.
struct Barrier {
  u32 address;

  INLINE Barrier operator[](int index) const { return {address + 8 * index}; }

  INLINE void initialize(int arrivals) const { ptx::mbarrier_init(address, arrivals); }
  static INLINE void publish_initialization() {
    ptx::fence_mbarrier_init();
    ptx::fence_proxy_async();
  }

  INLINE void arrive() const { ptx::mbarrier_arrive(address); }
  INLINE void arrive_in_block(u32 rank) const { ptx::mbarrier_arrive_cluster(ptx::mapa_shared_cluster(address, rank)); }
  INLINE void arrive_expecting(int bytes) const { ptx::mbarrier_arrive_expect_tx(address, bytes); }

  /// Waits for the end of the latest phase of this parity.
  INLINE void wait(int parity) const { ptx::mbarrier_wait_parity(address, parity); }
};

/// Writes 16 bytes into a block of the cluster, and counts them on its barrier.
INLINE void send(u32 rank, u32 to, Barrier barrier, u32 a, u32 b, u32 c, u32 d) {
  ptx::st_async_v4(ptx::mapa_shared_cluster(to, rank), ptx::mapa_shared_cluster(barrier.address, rank), a, b, c, d);
}

template <typename... Places>
INLINE void load_tile(u32 to, Barrier barrier, const TensorMap* map, Places... places) {
  ptx::cp_async_bulk_tensor_load(to, barrier.address, map, places...);
}

/// Where a byte lies in a tile whose rows are `row_bytes` (16 to 128) long and swizzled as the copy engine does it.
template <int row_bytes>
INLINE u32 swizzled(u32 offset) {
  return offset ^ (offset >> 7 & (row_bytes / 16 - 1)) << 4;
}
