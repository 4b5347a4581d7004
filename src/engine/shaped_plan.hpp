#pragma once

#include <optional>
#include <vector>

#include "plan/arena.hpp"

namespace ingot {

/// All that follows from one choice of input shapes, worked out once so that a run need evaluate nothing.
struct ShapedPlan {
  /// Which of the set's plans serves these shapes.
  size_t plan = 0;
  Bindings bindings;
  /// By buffer; 0 for those in the pool.
  Ints sizes;
  Layout arena;
  Ints input_bytes;
  /// A size that depends on data is -1, and so are that output's bytes.
  std::vector<Ints> output_shapes;
  Ints output_bytes;
};

/// Throws, naming the input, if the graph cannot take these shapes.
ShapedPlan shape_plan(const Graph& graph, const PlanSet& set, std::span<const std::optional<Ints>> input_shapes);

int64_t bytes_of(DType dtype, const Ints& shape);

}  // namespace ingot
