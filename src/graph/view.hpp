#pragma once

#include <optional>

#include "graph/graph.hpp"

namespace ingot {

/// Evenly spaced elements of a dense tensor. The offset and the strides count elements; an axis of size 1 has stride 0.
struct View {
  Value base;
  Dim offset;
  Shape shape;
  Shape strides;

  bool operator==(const View&) const = default;

  /// All of `base`, as it lies.
  static View whole(Value base);

  /// Whether the elements lie one after another, in order.
  bool is_contiguous() const;
  /// This view after an op whose role is `view`; nothing if strides cannot express the result.
  std::optional<View> then(const Op& op) const;
  std::optional<View> reshaped(const Shape& new_shape) const;
};

/// `value` as a view of the nearest value before it that is not made by a view op, if strides can express that.
std::optional<View> view_of(Value value);

/// Runs of axes that hold the same elements on the two sides of a reshape: [from_begin, from_end) and [to_begin,
/// to_end).
struct AxisGroup {
  int from_begin = 0;
  int from_end = 0;
  int to_begin = 0;
  int to_end = 0;
};

/// As many groups as can be told apart, in order and covering every axis. A side of a group may have no axes.
std::vector<AxisGroup> reshape_groups(const Shape& from, const Shape& to);

}  // namespace ingot
