// The host twin of src/cuda/kernels/ptx/barrier.cuh.
#pragma once
#include "interface.hpp"
#include "types.cuh"

namespace ptx {

void bar_sync(int barrier, int threads);
void bar_arrive(int barrier, int threads);
void barrier_cluster_arrive_and_wait();
u32 mapa_shared_cluster(u32 address, u32 rank);

// Here every write is visible at once.
inline void fence_proxy_async() {}
inline void fence_mbarrier_init() {}

void mbarrier_init(u32 mbarrier, int arrivals);
void mbarrier_arrive(u32 mbarrier);
void mbarrier_arrive_cluster(u32 mbarrier);
void mbarrier_arrive_expect_tx(u32 mbarrier, int bytes);
void mbarrier_wait_parity(u32 mbarrier, int parity);
void st_async_v4(u32 to, u32 mbarrier, u32 a, u32 b, u32 c, u32 d);

}  // namespace ptx
