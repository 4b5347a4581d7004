// Stores rows into slots of a tensor that otherwise stays as it is, as a step does with its KV cache.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "pointwise/config.hpp"

/// The Problem gives `slots()`, `rows()`, `length()`, `slot(row)`, `element(row, column)` and `write(index, results)`.
template <const PointwiseConfig& config, typename Problem>
struct WriteRows {
  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Index index = (Index(blockIdx.x) * config.threads + threadIdx.x) * config.width;
    if (index >= p.rows() * p.length()) return;
    const Index row = index / p.length(), column = index % p.length(), slot = p.slot(row)[0];
    const auto results = p.element(row, column);
    if (is_below(slot, p.slots())) p.write(slot * p.length() + column, results);
  }
};
