#pragma once

#include <string>
#include <string_view>

#include "graph/graph.hpp"

namespace ingot {

/// The live nodes, one a line, with values numbered in order. Two graphs that compute the same thing in the same way
/// print the same, except that a large constant prints only its type. Origins are left out.
std::string to_string(const Graph& graph);

/// Reads what `to_string` prints. Values may have any names.
GraphPtr parse_graph(std::string_view text);

}  // namespace ingot
