// Named barriers, and the cluster barriers, mbarriers and fences of sm_90. An mbarrier is named by its 32-bit address
// in shared memory. Its phase completes when all its arrivals have been made and all the bytes that it expects have
// landed.
#pragma once
#include "types.cuh"

namespace ptx {

INLINE void bar_sync(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/// Counts as an arrival at `bar_sync`, but does not wait.
INLINE void bar_arrive(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

INLINE void barrier_cluster_arrive_and_wait() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/// Gives the address of the same place in the shared memory of another block of the cluster.
INLINE u32 mapa_shared_cluster(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// Makes this thread's writes to shared memory visible to TMA and `wgmma`.
INLINE void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Makes this thread's `mbarrier_init` visible to the other blocks of the cluster.
INLINE void fence_mbarrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

INLINE void mbarrier_init(u32 mbarrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(mbarrier), "r"(arrivals) : "memory");
}

INLINE void mbarrier_arrive(u32 mbarrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(mbarrier) : "memory");
}

/// The address comes from `mapa_shared_cluster`.
INLINE void mbarrier_arrive_cluster(u32 mbarrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(mbarrier) : "memory");
}

INLINE void mbarrier_arrive_expect_tx(u32 mbarrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(mbarrier), "r"(bytes) : "memory");
}

/// Repeats `mbarrier.try_wait` until the latest phase of this parity has completed.
INLINE void mbarrier_wait_parity(u32 mbarrier, int parity) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
               :
               : "r"(mbarrier), "r"(parity)
               : "memory");
}

/// Starts to write 16 bytes into a block of the cluster, and counts them on an mbarrier of that block.
INLINE void st_async_v4(u32 to, u32 mbarrier, u32 a, u32 b, u32 c, u32 d) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, [%1];"
               :
               : "r"(to), "r"(mbarrier), "r"(a), "r"(b), "r"(c), "r"(d)
               : "memory");
}

}  // namespace ptx
