#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"

namespace ingot::cuda {

/// Rewrites what the kernels cannot take, or would take slowly, and fuses the graph for them.
GraphPtr lower(const Graph& portable, const Architecture& architecture, const Bindings& hint);

}  // namespace ingot::cuda
