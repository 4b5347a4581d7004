#include "graph/view.hpp"

#include "graph/ops/movement.hpp"

namespace ingot {
namespace {

View without_unit_strides(View view) {
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) view.strides[axis] = 0;
  }
  return view;
}

/// The stride between neighbouring elements, if the axes [begin, end) of the view can be walked as one.
std::optional<Dim> merged_stride(const View& view, int begin, int end) {
  std::optional<Dim> innermost;
  Dim inner_count = 1;
  for (int axis = end - 1; axis >= begin; --axis) {
    if (view.shape[axis] == 1) continue;
    if (!innermost) innermost = view.strides[axis];
    if (view.strides[axis] != *innermost * inner_count) return std::nullopt;
    inner_count *= view.shape[axis];
  }
  return innermost.value_or(0);
}

/// The group that ends at these axes and has the fewest before them.
AxisGroup smallest_group(const Shape& from, const Shape& to, int from_end, int to_end) {
  if (from_end > 0 && to_end > 0 && from[from_end - 1] == to[to_end - 1])
    return {from_end - 1, from_end, to_end - 1, to_end};
  if (from_end > 0 && from[from_end - 1] == 1) return {from_end - 1, from_end, to_end, to_end};
  if (to_end > 0 && to[to_end - 1] == 1) return {from_end, from_end, to_end - 1, to_end};
  Dim from_count = 1;
  for (int from_begin = from_end - 1; from_begin >= 0; --from_begin) {
    from_count *= from[from_begin];
    Dim to_count = 1;
    for (int to_begin = to_end - 1; to_begin >= 0 && from_count != 0; --to_begin) {
      to_count *= to[to_begin];
      if (from_count == to_count) return {from_begin, from_end, to_begin, to_end};
    }
  }
  return {0, from_end, 0, to_end};
}

}  // namespace

View View::whole(Value base) {
  View view = {base, 0, base.shape(), Shape(base.rank())};
  Dim stride = 1;
  for (int axis = base.rank() - 1; axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride *= view.shape[axis];
  }
  return without_unit_strides(std::move(view));
}

bool View::is_contiguous() const {
  return product(shape) == 1 || merged_stride(*this, 0, static_cast<int>(shape.size())) == Dim(1);
}

std::optional<View> View::then(const Op& op) const {
  if (const auto* reshape = op.as<ops::Reshape>()) return reshaped(reshape->shape);
  View view = *this;
  if (const auto* transpose = op.as<ops::Transpose>()) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      view.shape[axis] = shape[transpose->order[axis]];
      view.strides[axis] = strides[transpose->order[axis]];
    }
  } else if (const auto* slice = op.as<ops::Slice>()) {
    view.shape = slice->shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      view.offset += slice->starts[axis] * strides[axis];
      view.strides[axis] *= slice->steps[axis];
    }
  } else if (const auto* broadcast = op.as<ops::Broadcast>()) {
    view.shape = broadcast->shape;
    view.strides.resize(view.shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      // The factor is 0 where the size turns out to be 1.
      if (shape[axis] != view.shape[axis]) view.strides[axis] *= min(shape[axis] - 1, 1);
    }
  } else {
    return std::nullopt;
  }
  return without_unit_strides(std::move(view));
}

std::optional<View> View::reshaped(const Shape& new_shape) const {
  View view = {base, offset, new_shape, Shape(new_shape.size())};
  for (const AxisGroup& group : reshape_groups(shape, new_shape)) {
    std::optional<Dim> stride = merged_stride(*this, group.from_begin, group.from_end);
    if (!stride) return std::nullopt;
    for (int axis = group.to_end - 1; axis >= group.to_begin; --axis) {
      view.strides[axis] = *stride;
      *stride *= new_shape[axis];
    }
  }
  return without_unit_strides(std::move(view));
}

std::optional<View> view_of(Value value) {
  std::vector<const Op*> chain;
  for (; value.node->op.role() == Role::view; value = value.input(0)) chain.push_back(&value.node->op);
  std::optional<View> view = View::whole(value);
  for (auto op = chain.rbegin(); view && op != chain.rend(); ++op) view = view->then(**op);
  return view;
}

std::vector<AxisGroup> reshape_groups(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  AxisGroup group = {static_cast<int>(from.size()), 0, static_cast<int>(to.size()), 0};
  while (group.from_begin > 0 || group.to_begin > 0) {
    group = smallest_group(from, to, group.from_begin, group.to_begin);
    groups.insert(groups.begin(), group);
  }
  return groups;
}

}  // namespace ingot
