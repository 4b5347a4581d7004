#pragma once

#include "onnx/scope.hpp"

// Nodes whose results have a rank that is known only while running, which no core op's have.
//
// The nodes that follow such a node in `around` go into a branch for each case, as far as it takes for the ranks to
// agree again. If they never do, or `around` is null, only one case is built, and each run is held to it.
namespace ingot::onnx {

/// Thrown by `choose`.
struct RanksDiffer : std::exception {
  /// Whether the first result that differs has fewer axes where the condition is true.
  bool lower_if_true;

  explicit RanksDiffer(bool lower) : lower_if_true(lower) {}
};

/// Adds an If whose branches differ in rank, and defines what it makes.
void add_uneven_if(Scope& scope, const NodeDef& node, const GraphDef* around, const RanksDiffer& ranks);

/// If the node is a Squeeze that names no axes, of sizes that may or may not be 1, adds it and returns true.
bool add_uneven_squeeze(Scope& scope, const NodeDef& node, const Values& inputs, const GraphDef* around);

}  // namespace ingot::onnx
