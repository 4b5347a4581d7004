// The tensor memory accelerator (TMA) of sm_90, which copies boxes of a tensor between global and shared memory. A load
// counts its bytes on an mbarrier, and a store joins a bulk group. Coordinates are listed innermost first.
#pragma once
#include "types.cuh"

namespace ptx {

INLINE void prefetch_tensormap(const TensorMap* map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map)); }

INLINE void cp_async_bulk_prefetch_tensor(const TensorMap* map, int x, int y) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(map), "r"(x), "r"(y));
}

/// It gives no eviction hint, since letting operands leave the L2 cache first makes whole networks slower.
template <typename... Coordinates>
INLINE void cp_async_bulk_tensor_load(u32 to, u32 mbarrier, const TensorMap* map, Coordinates... coordinates) {
  constexpr int rank = sizeof...(coordinates);
  static_assert(rank == 2 || rank == 4 || rank == 5, "the other ranks are not spelled out below");
  const int at[5] = {int(coordinates)...};
#define LOAD(name, list)                                                                                      \
  asm volatile("cp.async.bulk.tensor." name                                                                   \
               ".shared::cluster.global.mbarrier::complete_tx::bytes"                                         \
               " [%0], [%2, {" list "}], [%1];"                                                               \
               :                                                                                              \
               : "r"(to), "r"(mbarrier), "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]) \
               : "memory")
  if constexpr (rank == 2) LOAD("2d", "%3, %4");
  if constexpr (rank == 4) LOAD("4d", "%3, %4, %5, %6");
  if constexpr (rank == 5) LOAD("5d", "%3, %4, %5, %6, %7");
#undef LOAD
}

/// Loads into the same place, and signals the same mbarrier, in each block of the cluster whose bit is set in `blocks`.
INLINE void cp_async_bulk_tensor_load_multicast(u32 to, u32 mbarrier, const TensorMap* map, int x, int y, u16 blocks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%2, {%3, %4}], [%1], %5;" ::"r"(to),
      "r"(mbarrier), "l"(map), "r"(x), "r"(y), "h"(blocks)
      : "memory");
}

/// Loads the pixel at `offsets` in each of a run of consecutive windows, the first of which starts at `origin`.
template <int axes>
INLINE void cp_async_bulk_tensor_load_im2col(u32 to, u32 mbarrier, const TensorMap* map, int channel,
                                             const int (&origin)[axes], int image, const int (&offsets)[axes]) {
#define IM2COL(rank) "cp.async.bulk.tensor." rank ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], "
#define COMMON "r"(to), "r"(mbarrier), "l"(map), "r"(channel), "r"(image), "r"(origin[0]), "h"(u16(offsets[0]))
  if constexpr (axes == 1) {
    asm volatile(IM2COL("3d") "[%2, {%3, %5, %4}], [%1], {%6};" ::COMMON : "memory");
  } else if constexpr (axes == 2) {
    asm volatile(IM2COL("4d") "[%2, {%3, %5, %7, %4}], [%1], {%6, %8};" ::COMMON, "r"(origin[1]), "h"(u16(offsets[1]))
                 : "memory");
  } else {
    asm volatile(IM2COL("5d") "[%2, {%3, %5, %7, %9, %4}], [%1], {%6, %8, %10};" ::COMMON, "r"(origin[1]),
                 "h"(u16(offsets[1])), "r"(origin[2]), "h"(u16(offsets[2]))
                 : "memory");
  }
#undef COMMON
#undef IM2COL
}

INLINE void cp_async_bulk_tensor_store(const TensorMap* map, int x, int y, u32 from) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];"
               :
               : "l"(map), "r"(from), "r"(x), "r"(y)
               : "memory");
}

INLINE void cp_async_bulk_tensor_store(const TensorMap* map, int x, int y, int z, int w, u32 from) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];"
               :
               : "l"(map), "r"(from), "r"(x), "r"(y), "r"(z), "r"(w)
               : "memory");
}

INLINE void cp_async_bulk_commit_group() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until all of this thread's committed stores have read their shared memory.
INLINE void cp_async_bulk_wait_group_read() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

}  // namespace ptx
