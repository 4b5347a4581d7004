#pragma once

#include <optional>

#include "graph/graph.hpp"

// The elements of small integer tensors are tracked as Dims, so the Shape, Gather, Concat and Reshape chains that
// exporters write never become nodes.
namespace ingot {

/// The elements of a small integer or boolean Constant, or of Sizes.
std::optional<Shape> known_sizes(Value value);

/// The result of `op` as a Constant or Sizes, if its inputs' elements are known and Dims can express it. Else null.
Value fold_sizes(const Op& op, const Values& inputs);

}  // namespace ingot
