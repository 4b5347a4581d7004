#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"

namespace ingot::cuda {

/// Makes one kernel of neighbouring ones in a fused graph, where a template can compute both and that is faster.
GraphPtr merge_kernels(const Graph& fused, const Architecture& architecture, const Bindings& hint);

}  // namespace ingot::cuda
