#pragma once

#include "onnx/arithmetic.hpp"

// Boxes, as the four numbers along a tensor's last axis.
namespace ingot::onnx {

inline Value front_half(Value boxes) { return slice(boxes, -1, 0, 2); }
inline Value back_half(Value boxes) { return slice(boxes, -1, 2, 2); }

/// From any two opposite corners to the low one and then the high one.
inline Value ordered_corners(Value boxes) {
  return concat({minimum(front_half(boxes), back_half(boxes)), maximum(front_half(boxes), back_half(boxes))}, -1);
}

inline Value corners_about(Value center, Value extent) {
  return concat({center - extent * 0.5, center + extent * 0.5}, -1);
}

/// Row places[n, ...] of each rows[n].
inline Value rows_at(Value rows, Value places) {
  const Value all = reshape(rows, joined({rows.size(0) * rows.size(1)}, sizes_from(rows, 2)));
  return gather(all, positions(places, 0) * size_like(places, rows.size(1)) + places, 0);
}

}  // namespace ingot::onnx
