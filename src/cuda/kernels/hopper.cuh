// Barriers, clusters and the copy engine (TMA) of sm_90. Shared memory is named by 32-bit addresses.
#pragma once
#include "prelude.cuh"

INLINE void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

/// The same place in another block of the cluster.
INLINE u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

INLINE void sync_threads(int name, int count) { asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(count) : "memory"); }
INLINE void signal_threads(int name, int count) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(count) : "memory");
}

/// Makes this thread's writes to shared memory visible to the copy engine and the tensor cores.
INLINE void publish_to_async_units() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// A phase ends when all arrivals have been made and all expected bytes have landed.
struct Barrier {
  u32 address;

  INLINE Barrier operator[](int index) const { return {address + 8 * index}; }

  INLINE void initialize(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }
  static INLINE void publish_initialization() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    publish_to_async_units();
  }

  INLINE void arrive() const { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory"); }
  INLINE void arrive_in_block(u32 rank) const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(address, rank)) : "memory");
  }
  INLINE void arrive_expecting(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
  }

  /// Waits for the end of the latest phase of this parity.
  INLINE void wait(int parity) const {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(
            address),
        "r"(parity)
        : "memory");
  }
};

/// Writes 16 bytes into a block of the cluster, and counts them on its barrier.
INLINE void send(u32 rank, u32 to, Barrier barrier, u32 a, u32 b, u32 c, u32 d) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(
                   in_block(to, rank)),
               "r"(in_block(barrier.address, rank)), "r"(a), "r"(b), "r"(c), "r"(d)
               : "memory");
}

INLINE void prefetch_map(const TensorMap* map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map)); }

INLINE void prefetch_tile(const TensorMap* map, int x, int y) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(map), "r"(x), "r"(y));
}

/// It gives no eviction hint: letting operands leave the L2 cache first makes whole networks slower.
template <typename... Places>
INLINE void load_tile(u32 to, Barrier barrier, const TensorMap* map, Places... places) {
  constexpr int rank = sizeof...(places);
  const int at[5] = {int(places)...};
#define LOAD(name, list)                                                                                             \
  asm volatile("cp.async.bulk.tensor." name                                                                          \
               ".shared::cluster.global.mbarrier::complete_tx::bytes"                                                \
               " [%0], [%2, {" list "}], [%1];"                                                                      \
               :                                                                                                     \
               : "r"(to), "r"(barrier.address), "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]) \
               : "memory")
  if constexpr (rank == 2) LOAD("2d", "%3, %4");
  if constexpr (rank == 4) LOAD("4d", "%3, %4, %5, %6");
  if constexpr (rank == 5) LOAD("5d", "%3, %4, %5, %6, %7");
#undef LOAD
}

/// Loads into the same place of each block in the mask.
INLINE void multicast_tile(u32 to, Barrier barrier, const TensorMap* map, int x, int y, u16 blocks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%2, {%3, %4}], [%1], %5;" ::"r"(to),
      "r"(barrier.address), "l"(map), "r"(x), "r"(y), "h"(blocks)
      : "memory");
}

/// Loads one tap's pixels of consecutive windows, the first of which starts at `origin`. Axes are innermost first.
template <int axes>
INLINE void load_pixels(u32 to, Barrier barrier, const TensorMap* map, int channel, const int (&origin)[axes],
                        int image, const int (&reach)[axes]) {
#define IM2COL(rank) "cp.async.bulk.tensor." rank ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], "
#define COMMON "r"(to), "r"(barrier.address), "l"(map), "r"(channel), "r"(image), "r"(origin[0]), "h"(u16(reach[0]))
  if constexpr (axes == 1) {
    asm volatile(IM2COL("3d") "[%2, {%3, %5, %4}], [%1], {%6};" ::COMMON : "memory");
  } else if constexpr (axes == 2) {
    asm volatile(IM2COL("4d") "[%2, {%3, %5, %7, %4}], [%1], {%6, %8};" ::COMMON, "r"(origin[1]), "h"(u16(reach[1]))
                 : "memory");
  } else {
    asm volatile(IM2COL("5d") "[%2, {%3, %5, %7, %9, %4}], [%1], {%6, %8, %10};" ::COMMON, "r"(origin[1]),
                 "h"(u16(reach[1])), "r"(origin[2]), "h"(u16(reach[2]))
                 : "memory");
  }
#undef COMMON
#undef IM2COL
}

INLINE void store_tile(const TensorMap* map, int x, int y, u32 from) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];" ::"l"(map), "r"(from),
               "r"(x), "r"(y)
               : "memory");
}
INLINE void store_tile(const TensorMap* map, int x, int y, int z, int w, u32 from) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];"
               :
               : "l"(map), "r"(from), "r"(x), "r"(y), "r"(z), "r"(w)
               : "memory");
}
INLINE void end_store_group() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
/// Waits until this thread's stores have read their shared memory.
INLINE void wait_for_store_reads() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

/// Where a byte lies in a tile whose rows are `row_bytes` (16 to 128) long and swizzled as the copy engine does it.
template <int row_bytes>
INLINE u32 swizzled(u32 offset) {
  return offset ^ (offset >> 7 & (row_bytes / 16 - 1)) << 4;
}

/// The reverse of `load_fragment`.
INLINE void store_fragment(u32 address, const Pack<u32, 4>& f) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(f[0]), "r"(f[1]),
               "r"(f[2]), "r"(f[3])
               : "memory");
}
