// Shared-memory addresses, prefetches, and the asynchronous copies of sm_80.
#pragma once
#include "types.cuh"

/// This is the block's dynamic shared memory.
extern __shared__ __align__(1024) char shared_memory[];

namespace ptx {

/// Turns a pointer into shared memory into the 32-bit address that instructions take.
INLINE u32 cvta_to_shared(const void* pointer) {
  u32 address;
  asm("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }" : "=r"(address) : "l"(pointer));
  return address;
}

INLINE void prefetch_global_l1(const void* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); }
INLINE void prefetch_global_l2(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// Reads 16 bytes that are wanted only once, so that they push little out of the caches. With `.nc`, ptxas would put
/// the load off until after `griddepcontrol.wait`.
INLINE Pack<u32, 4> ld_global_evict_first_v4(const void* address) {
  Pack<u32, 4> words;
  asm volatile(
      "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
      "ld.global.L1::no_allocate.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], policy; }"
      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
      : "l"(address)
      : "memory");
  return words;
}

/// Reads past the L1 cache, and may race with a write.
INLINE i32 ld_relaxed_gpu(const i32* address) {
  i32 value;
  asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(address));
  return value;
}

/// Starts to copy `source_bytes` past the L1 cache, and fills the rest of 16 bytes with zeros.
INLINE void cp_async_cg(u32 to, const void* from, int source_bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(source_bytes) : "memory");
}

/// Starts to copy `source_bytes` through the L1 cache, and fills the rest of `bytes` (4, 8 or 16) with zeros.
template <int bytes>
INLINE void cp_async_ca(u32 to, const void* from, int source_bytes) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(bytes), "r"(source_bytes)
               : "memory");
}

INLINE void cp_async_commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all of this thread's groups but the newest `pending`.
template <int pending>
INLINE void cp_async_wait_group() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

}  // namespace ptx
