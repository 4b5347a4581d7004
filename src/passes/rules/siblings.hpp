#pragma once

#include "graph/graph.hpp"

namespace ingot {

/// Products or convolutions of one value with several constant weights, as attention's queries, keys and values are,
/// become slices of one wider one. An activation that they have in common is applied before the slices.
GraphPtr merge_siblings(const Graph& graph);

}  // namespace ingot
