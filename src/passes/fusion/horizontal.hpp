#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace ingot {

/// Whether one kernel can compute two bodies that do not depend on each other.
using MergeRule = std::function<bool(const Graph& first, const Graph& second)>;

/// Horizontal fusion. In a fused graph, a Fused op whose results nothing has read yet joins a later one wherever the
/// rule allows. The body has the results of both.
GraphPtr fuse_horizontally(const Graph& fused, const MergeRule& can_merge);

}  // namespace ingot
