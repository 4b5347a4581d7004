// A pointwise kernel for ops that gather along the last axis, as a resize of a channels-first image does. Each element
// then has indices and weights of its own, so a thread takes the same pixels of several planes, and the compiler finds
// those once.
#pragma once
#include "common/grid.cuh"
#include "pointwise/config.hpp"

/// The Problem gives `area()`, `element(plane, pixel)` and `write(index, results)`.
template <const PointwiseConfig& config, typename Problem>
struct PlanarPointwise {
  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const u32 blocks_per_plane = ceil_div(p.area(), config.threads * config.width);
    const Index first_plane = block_index(p) / blocks_per_plane * config.unroll;
    const Index pixel = (block_index(p) % blocks_per_plane * config.threads + threadIdx.x) * config.width;
    if (pixel >= p.area()) return;
    decltype(p.element(0, 0)) results[config.unroll];
    EACH(i, config.unroll) results[i] = p.element(first_plane + i, pixel);
    EACH(i, config.unroll) p.write((first_plane + i) * p.area() + pixel, results[i]);
  }
};
