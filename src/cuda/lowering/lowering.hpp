#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {

/// Says what the kernels can take in, before and after their anchors.
FusionRules fusion_rules(const Bindings& hint = {});

/// Rewrites what the kernels cannot take, or would take slowly, and fuses the graph for them.
GraphPtr lower(const Graph& portable, const Architecture& architecture, const Bindings& hint);

}  // namespace ingot::cuda
