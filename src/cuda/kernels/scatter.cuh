// Scatter. A warp owns a range of the result: it copies that, then goes through all the indices and applies in order
// the updates that land there. So repeated indices need no atomics, and give the same bits on every run.
#pragma once
#include "functions.cuh"

template <typename T>
INLINE T updated(T old, T update) {
  enum class Update { replace, add, mul, min, max };
  switch (Update::UPDATE) {
    case Update::add: return Exact::add(old, update);
    case Update::mul: return Exact::mul(old, update);
    case Update::min: return Exact::min(old, update);
    case Update::max: return Exact::max(old, update);
    default: return update;
  }
}

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const int lane = threadIdx.x % 32;
  const Index begin = (Index(blockIdx.x) * (threads / 32) + threadIdx.x / 32) * p.range();
  const Index end = lesser(begin + p.range(), p.rows() * p.length());
  if (begin >= end) return;
#pragma unroll 8
  for (Index place = begin + lane; place < end; place += 32) store(p.output + place, p.data(place));

  const Index first_row = begin / p.length(), last_row = (end - 1) / p.length();
  for (Index first = 0; first < p.count(); first += 32) {
    const i64 own_row = first + lane < p.count() ? p.index(first + lane)[0] : -1;
    for (u32 hits = __ballot_sync(~0u, own_row >= first_row && own_row <= last_row); hits != 0; hits &= hits - 1) {
      const int hit = __ffs(hits) - 1;
      const Index start = __shfl_sync(~0u, Index(own_row), hit) * p.length();
      __syncwarp();
      for (Index place = Exact::max(start, begin) + lane; place < lesser(start + p.length(), end); place += 32) {
        const auto update = p.update((first + hit) * p.length() + place - start)[0];
        p.output[place] = narrow<Element>(updated(widen(p.output[place]), update));
      }
    }
  }
}
