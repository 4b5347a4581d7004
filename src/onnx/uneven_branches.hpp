#pragma once

#include "onnx/scope.hpp"

namespace ingot::onnx {

/// Thrown by `choose`, since no core op has results whose ranks vary.
struct RanksDiffer : std::exception {
  /// Whether the first result that differs has fewer axes where the condition is true.
  bool lower_if_true;

  explicit RanksDiffer(bool lower) : lower_if_true(lower) {}
};

/// Adds an If whose branches differ in rank, and defines what it makes.
///
/// The nodes that follow it in `around` go into both branches, as far as it takes for the ranks to agree again. If they
/// never do, or `around` is null, only one branch is built, and each run is held to it.
void add_uneven_if(Scope& scope, const NodeDef& node, const GraphDef* around, const RanksDiffer& ranks);

}  // namespace ingot::onnx
