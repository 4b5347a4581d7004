#pragma once

#include "base/error.hpp"
#include "graph/op.hpp"

// Checks that several type rules share.
namespace ingot::ops {

inline void require_axis(int64_t axis, const Type& type) {
  require(axis >= 0 && axis < type.rank(), "{} has no axis {}", type, axis);
}

inline void require_rank(const Type& type, int rank, std::string_view what) {
  require(type.rank() == rank, "{} must have rank {}, but is {}", what, rank, type);
}

inline void require_same_dtype(const Type& a, const Type& b) {
  require(a.dtype == b.dtype, "the element types of {} and {} must be the same", a, b);
}

inline void require_float(const Type& type) {
  require(is_float(type.dtype), "expected floating-point elements, but found {}", type);
}

inline void require_sizes(const Operands& in, const Shape& shape) {
  for (const Dim& size : shape) in.require_at_most(0, size, "a size must not be negative");
}

inline void require_shape(const Operands& in, const Type& type, const Shape& shape, std::string_view what) {
  require_rank(type, static_cast<int>(shape.size()), what);
  if (type.shape == shape) return;
  const std::string meaning = text("{} must have the shape {}, not {}", what, shape, type.shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) in.require_equal(type.shape[axis], shape[axis], meaning);
}

}  // namespace ingot::ops
