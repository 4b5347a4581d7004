// Greedy non-maximum suppression. A block takes one group of boxes, and each box that is kept strikes out later ones.
#pragma once
#include "common/grid.cuh"
#include "common/pack.cuh"
#include "ordering/config.hpp"

/// The Problem gives `length()`, and the pointers `boxes`, `labels`, `threshold` and `output`.
template <const OrderingConfig& config, typename Problem>
struct NonMaxSuppression {
  /// A box is its low corner and then its high one.
  using Box = Pack<f32, 4>;

  /// The product is rounded on its own, since a fused one would move ties with the threshold.
  static INLINE f32 area_of(const Box& box) { return __fmul_rn(box[2] - box[0], box[3] - box[1]); }

  static INLINE bool overlaps(const Box& a, const Box& b, f32 threshold) {
    const Box both = {fmaxf(a[0], b[0]), fmaxf(a[1], b[1]), fminf(a[2], b[2]), fminf(a[3], b[3])};
    if (both[2] <= both[0] || both[3] <= both[1]) return false;
    return area_of(both) / (area_of(a) + area_of(b) - area_of(both)) > threshold;
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Index begin = Index(blockIdx.x) * p.length(), end = begin + p.length();
    const f32 threshold = *p.threshold;
    for (Index box = begin + threadIdx.x; box < end; box += config.threads) p.output[box] = p.labels[box] >= 0;
    __syncthreads();

    for (Index best = begin; best < end; ++best) {
      if (!p.output[best]) continue;
      const Box corners = load<4>(p.boxes + 4 * best);
      for (Index box = best + 1 + threadIdx.x; box < end; box += config.threads) {
        if (p.labels[box] == p.labels[best] && overlaps(corners, load<4>(p.boxes + 4 * box), threshold))
          p.output[box] = false;
      }
      __syncthreads();
    }
  }
};
