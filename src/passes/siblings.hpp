#pragma once

#include "graph/graph.hpp"

namespace ingot {

/// Products of one value with several constant matrices, as attention's queries, keys and values are, become slices of
/// one wider product.
GraphPtr merge_sibling_matmuls(const Graph& graph);

}  // namespace ingot
