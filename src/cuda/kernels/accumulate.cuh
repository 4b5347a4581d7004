// Running sums and products along rows. A block walks along one row, a thread's width of elements at a time.
#pragma once
#include "functions.cuh"

using Value = Wide<Element>;

INLINE Value combine(Value a, Value b) { return multiplies ? Exact::mul(a, b) : Exact::add(a, b); }

/// Each step of the butterfly joins two aligned runs of lanes, and puts the lower one's total before the upper one.
INLINE void accumulate_in_warp(Value& running, Value& total) {
  total = running;
  EACH(bit, 5) {
    const Value other = exchange(total, 1 << bit);
    if (threadIdx.x >> bit & 1) running = combine(other, running);
    total = combine(other, total);
  }
}

template <typename Problem>
INLINE void run(const Problem& p) {
  __shared__ Value warp_totals[threads / 32];
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Index start = Index(blockIdx.x) * p.length();
  const Value neutral = multiplies ? 1 : 0;
  Value carried = neutral;
  for (Index first = 0; first < p.length(); first += threads) {
    const Index position = first + threadIdx.x;
    Value running = position < p.length() ? p.element(start + position)[0] : neutral;
    Value total;
    accumulate_in_warp(running, total);
    __syncthreads();
    if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = total;
    __syncthreads();
    EACH(warp, threads / 32) {
      if (warp == threadIdx.x / 32) running = combine(carried, running);
      carried = combine(carried, warp_totals[warp]);
    }
    if (position < p.length()) p.output[start + position] = narrow<Element>(running);
  }
}
