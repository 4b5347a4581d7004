#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"

namespace ingot::cuda {

/// In a fused graph for one or two tokens, makes one GEMV of a gate's two products, and has each GEMV compute the norm
/// before it.
GraphPtr chain_gemvs(const Graph& fused, const Architecture& architecture, const Bindings& hint);

}  // namespace ingot::cuda
