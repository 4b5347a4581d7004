#pragma once

#include <string>
#include <string_view>

#include "graph/graph.hpp"

// A graph as text, for tests, cache keys and people:
//
//   v0 = input("x", f32[batch, 2, 3])
//   v1 = transpose(v0, order=[0, 2, 1])      # A comment.
//   v2 = constant(f32[1, 1, 2] {1, 0.5})
//   v3 = add(v1, v2)
//   v4 = max(v3, 0)
//   output("y", v4)
//
// After an op's inputs come its fields, by name, except those that have their default values. A bare number is a scalar
// of the element type of the last named input. A nested graph stands between braces.
namespace ingot {

/// The live nodes, one a line, with values numbered in order. Two graphs that compute the same thing in the same way
/// print the same, except that a constant of more than 8 elements prints only its type. Origins are left out.
std::string to_string(const Graph& graph);

/// Reads what `to_string` prints. Values may have any names. A constant with no elements listed gets arbitrary small
/// ones, the same on every run.
GraphPtr parse_graph(std::string_view source);

}  // namespace ingot
