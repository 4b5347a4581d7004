#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"
#include "passes/fusion/fusion.hpp"
#include "passes/rules/token_packing.hpp"

namespace ingot::cuda {

/// Says what the kernels can take in, before and after their anchors.
FusionRules fusion_rules(const Architecture& architecture, const Bindings& hint = {});

/// Says when skipping padding pays. The result refers to the argument.
PackingOptions packing_options(const Architecture& architecture);

/// Rewrites what the kernels cannot take, or would take slowly, and fuses the graph for them.
GraphPtr lower(const Graph& portable, const Architecture& architecture, Bindings hint);

}  // namespace ingot::cuda
