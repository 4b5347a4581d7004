// A vectorised pointwise kernel, for any graph of elementwise and movement ops.
#pragma once
#include "common/grid.cuh"
#include "pointwise/config.hpp"

/// The Problem gives `count`, `element(index)` and `write(index, results)`. A thread reads everything before it writes.
template <const PointwiseConfig& config, typename Problem>
struct Pointwise {
  static INLINE void run(const Problem& p) {
    constexpr int stride = config.threads * config.width;
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Index first = (Index(block_index(p)) * config.unroll * config.threads + threadIdx.x) * config.width;
    decltype(p.element(0)) results[config.unroll];
    EACH(i, config.unroll) results[i] = p.element(lesser(first + i * stride, p.count - config.width));
    EACH(i, config.unroll) {
      if (first + i * stride < p.count) p.write(first + i * stride, results[i]);
    }
  }
};
