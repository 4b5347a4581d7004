// Greedy non-maximum suppression. A block takes one group, and each box that is kept strikes out later ones.
#pragma once
#include "functions.cuh"

/// The low corner, then the high one.
using Box = Pack<f32, 4>;

// Products are rounded on their own, since a fused one would move ties with the threshold.
INLINE f32 area_of(const Box& box) { return __fmul_rn(box[2] - box[0], box[3] - box[1]); }

INLINE bool overlaps(const Box& a, const Box& b, f32 threshold) {
  const Box both = {fmaxf(a[0], b[0]), fmaxf(a[1], b[1]), fminf(a[2], b[2]), fminf(a[3], b[3])};
  if (both[2] <= both[0] || both[3] <= both[1]) return false;
  return area_of(both) / (area_of(a) + area_of(b) - area_of(both)) > threshold;
}

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Index begin = Index(blockIdx.x) * p.length(), end = begin + p.length();
  const f32 threshold = *p.threshold;
  for (Index box = begin + threadIdx.x; box < end; box += threads) p.output[box] = p.labels[box] >= 0;
  __syncthreads();

  for (Index best = begin; best < end; ++best) {
    if (!p.output[best]) continue;
    const Box corners = load<4>(p.boxes + 4 * best);
    for (Index box = best + 1 + threadIdx.x; box < end; box += threads) {
      if (p.labels[box] == p.labels[best] && overlaps(corners, load<4>(p.boxes + 4 * box), threshold))
        p.output[box] = false;
    }
    __syncthreads();
  }
}
