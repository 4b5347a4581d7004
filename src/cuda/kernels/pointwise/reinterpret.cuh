// A copy that gives the same bits another type.
#pragma once
#include "common/grid.cuh"
#include "common/pack.cuh"
#include "pointwise/config.hpp"

/// The Problem gives the type `Output`, the pointers `input` and `output`, and `count()`.
template <const PointwiseConfig& config, typename Problem>
struct Reinterpret {
  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Index index = Index(blockIdx.x) * config.threads + threadIdx.x;
    if (index < p.count()) p.output[index] = bit_cast<typename Problem::Output>(p.input[index]);
  }
};
