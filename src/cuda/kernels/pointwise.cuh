// Any graph of light ops. A thread computes `repeats` packs of `width` elements, and reads them all before it writes.
#pragma once
#include "prelude.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Index first = (Index(block_number(p)) * repeats * threads + threadIdx.x) * width;
  decltype(p.element(0)) packs[repeats];
  EACH(i, repeats) packs[i] = p.element(lesser(first + i * threads * width, p.count - width));
  EACH(i, repeats) {
    const Index place = first + i * threads * width;
    if (place < p.count) store(p.output + place, packs[i]);
  }
}
