#pragma once

#include <optional>
#include <string>

#include "graph/graph.hpp"

namespace ingot {

/// The symbol that counts the items of a batch, if it is certain that each item's results follow from that item alone.
/// Every output, and every input that has the symbol, then holds its items end to end, so that any stretch of them can
/// be run by itself.
std::optional<std::string> find_batch_symbol(const Graph& graph);

}  // namespace ingot
