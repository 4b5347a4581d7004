#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace ingot {

/// Whether one kernel can compute two bodies, the first of which gives the second its `input`.
using ChainRule = std::function<bool(const Graph& first, const Graph& second, Value input)>;

/// In a fused graph, merges each Fused op into its only reader wherever the rule allows. Such a body may have several
/// anchors.
GraphPtr chain(const Graph& fused, const ChainRule& can_chain);

/// The same for a Fused op that has further readers, with the first of them. The body then holds the two Fused ops
/// themselves, and has both their results.
GraphPtr pair_up(const Graph& fused, const ChainRule& can_chain);

}  // namespace ingot
