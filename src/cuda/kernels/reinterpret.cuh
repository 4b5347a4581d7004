// The same bits as another type.
#pragma once
#include "prelude.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Index place = Index(blockIdx.x) * threads + threadIdx.x;
  if (place < p.count()) p.output[place] = bit_cast<Output>(p.input[place]);
}
