#pragma once

#include "graph/graph.hpp"

namespace ingot {

/// For a graph that release 0.1.0 stored: checks the indices that a gather takes straight from an input. Those that are
/// computed stay unchecked, since the graph does not tell the model's own from those that count on being clamped.
GraphPtr with_index_checks(const Graph& graph);

}  // namespace ingot
