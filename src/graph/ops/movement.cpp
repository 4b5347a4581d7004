#include "graph/ops/movement.hpp"

#include "graph/dim_atoms.hpp"
#include "graph/ops/checks.hpp"

namespace ingot::ops {

Types Reshape::infer(const Operands& in) const {
  in.require_count(1, 1);
  require_sizes(in, shape);
  if (product(shape) != in[0].count()) {
    in.require_equal(
        in[0].count(), product(shape),
        text("reshaping {} to {} must keep the number of elements", brief_text(in[0].shape), brief_text(shape)));
  }
  return {{in[0].dtype, shape}};
}

Types Transpose::infer(const Operands& in) const {
  in.require_count(1, 1);
  require(std::ssize(order) == in[0].rank(), "the order {} does not fit {}", order, in[0]);
  std::vector<bool> seen(order.size());
  Shape shape;
  for (const int64_t axis : order) {
    require_axis(axis, in[0]);
    require(!seen[axis], "the order {} repeats an axis", order);
    seen[axis] = true;
    shape.push_back(in[0].shape[axis]);
  }
  return {{in[0].dtype, shape}};
}

Types Slice::infer(const Operands& in) const {
  in.require_count(1, 1);
  const size_t rank = in[0].shape.size();
  require(starts.size() == rank && steps.size() == rank && shape.size() == rank, "a slice must cover each axis of {}",
          in[0]);
  require_sizes(in, shape);
  for (size_t axis = 0; axis < rank; ++axis) {
    // An empty slice may start anywhere.
    const Dim filled = min(shape[axis], 1);
    const Dim last = starts[axis] + (shape[axis] - 1) * steps[axis];
    const Dim& lowest = steps[axis] > 0 ? starts[axis] : last;
    const Dim& highest = steps[axis] > 0 ? last : starts[axis];
    constexpr std::string_view meaning = "a slice must lie inside its tensor";
    if (!known_at_most(0, lowest)) in.require_at_most(0, lowest * filled, meaning);
    if (!known_at_most(highest + 1, in[0].shape[axis]))
      in.require_at_most((highest + 1) * filled, in[0].shape[axis], meaning);
  }
  return {{in[0].dtype, shape}};
}

Types Broadcast::infer(const Operands& in) const {
  in.require_count(1, 1);
  require(in[0].rank() == 0 || in[0].shape.size() == shape.size(), "cannot broadcast {} to {}", in[0], shape);
  require_sizes(in, shape);
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const Dim& size = in[0].shape[axis];
    if (size == 1 || size == shape[axis]) continue;
    const std::string meaning =
        text("to broadcast {} to {}, each size must be the same or 1", brief_text(in[0].shape), brief_text(shape));
    if (size.is_constant()) {
      in.require_equal(size, shape[axis], meaning);
    } else {
      in.require_equal((size - 1) * (size - shape[axis]), 0, meaning);
    }
  }
  return {{in[0].dtype, shape}};
}

Types Concat::infer(const Operands& in) const {
  require_axis(axis, in[0]);
  Shape shape = in[0].shape;
  for (size_t i = 1; i < in.size(); ++i) {
    require_same_dtype(in[0], in[i]);
    require_rank(in[i], in[0].rank(), "each part");
    for (int other = 0; other < in[0].rank(); ++other) {
      if (other == axis) continue;
      in.require_equal(in[0].shape[other], in[i].shape[other], "parts must have the same sizes on the other axes");
    }
    shape[axis] += in[i].shape[axis];
  }
  return {{in[0].dtype, shape}};
}

Types Pad::infer(const Operands& in) const {
  in.require_count(2, 2);
  require_same_dtype(in[0], in[1]);
  require_rank(in[1], 0, "the value to pad with");
  Shape shape = in[0].shape;
  require(before.size() == shape.size() && after.size() == shape.size(), "padding must cover each axis of {}", in[0]);
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] += before[axis] + after[axis];
  require_sizes(in, shape);
  return {{in[0].dtype, shape}};
}

Types Gather::infer(const Operands& in) const {
  in.require_count(2, 2);
  require_axis(axis, in[0]);
  require(is_integer(in[1].dtype), "indices must be integers, but are {}", in[1]);
  Shape shape = in[0].shape;
  shape.insert(shape.erase(shape.begin() + axis), in[1].shape.begin(), in[1].shape.end());
  return {{in[0].dtype, shape}};
}

}  // namespace ingot::ops
