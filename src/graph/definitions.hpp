#pragma once

#include "graph/graph.hpp"

// The ops for language models are defined in terms of simpler ones. The reference computes them so, and so does a
// device that has no kernel for one.
namespace ingot {

/// Adds nodes that compute the same as `node`, and returns their result. It is null if the op has no definition.
Value definition_of(const Node& node);

}  // namespace ingot
