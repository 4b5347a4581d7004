// Light ops that gather along the last axis, as a resize of a channels-first image does. Each element then has indices
// and weights of its own, so a thread takes the same places of several planes, and the compiler finds those only once.
#pragma once
#include "prelude.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const u32 blocks_each = ceil_div(p.area(), threads * width);
  const Index first_plane = block_number(p) / blocks_each * planes;
  const Index place = (block_number(p) % blocks_each * threads + threadIdx.x) * width;
  if (place >= p.area()) return;
  decltype(p.element(0, 0)) packs[planes];
  EACH(i, planes) packs[i] = p.element(first_plane + i, place);
  EACH(i, planes) store(p.output + (first_plane + i) * p.area() + place, packs[i]);
}
