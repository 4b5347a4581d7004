#include "graph/ops/movement.hpp"

#include <algorithm>

#include "graph/known_sizes.hpp"
#include "graph/ops/sources.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"
#include "passes/rules/shuffle.hpp"

namespace ingot {
namespace {

bool all_equal(const Shape& sizes, const Dim& wanted) { return sizes == Shape(sizes.size(), wanted); }

/// Whether the result holds the elements of the first input, in their order.
bool moves_nothing(Value result) {
  if (result.as<ops::Reshape>()) return true;
  if (result.as<ops::Concat>()) return result.node->inputs.size() == 1;
  if (const auto* pad = result.as<ops::Pad>()) return all_equal(pad->before, 0) && all_equal(pad->after, 0);
  if (const auto* slice = result.as<ops::Slice>()) {
    return slice->shape == result.input(0).shape() && slice->steps == Ints(result.rank(), 1);
  }
  // Sizes that are equal only at run time may be 1 or 0 in different places, so their product proves nothing.
  return result.as<ops::Broadcast>() &&
         (result.shape() == result.input(0).shape() || (result.input(0).rank() == 0 && all_equal(result.shape(), 1)));
}

Value as_reshape(Value result, const Uses& /*uses*/) {
  return moves_nothing(result) ? reshape(result.input(0), result.shape()) : Value();
}

/// A slice that takes one of each repeat undoes a broadcast.
Value drop_repeats(Value result, const Uses& /*uses*/) {
  const Value base = result.as<ops::Slice>() ? behind_views(result) : Value();
  if (!base || base.type().count() != result.type().count()) return {};
  const std::optional<View> view = view_of(result);
  return view && view->base == base && view->offset == 0 && view->is_contiguous() ? reshape(base, result.shape())
                                                                                  : Value();
}

Value merge_transposes(Value result, const Uses& /*uses*/) {
  const auto* second = result.as<ops::Transpose>();
  const auto* first = second ? result.input(0).as<ops::Transpose>() : nullptr;
  if (!first) return {};
  Ints order;
  for (const int64_t axis : second->order) order.push_back(first->order[axis]);
  return transpose(result.input(0).input(0), order);
}

/// A chain of reshapes and transposes needs at most one transpose, which comes last if it can.
Value shorten_shuffle(Value result, const Uses& /*uses*/) {
  const std::optional<Shuffle> shuffle = shuffle_of(result);
  if (!shuffle) return {};
  if (shuffle->is_reshape()) return reshape(shuffle->base, result.shape());
  const bool improves = shuffle->transposes > 1 || (shuffle->is_plain() && !result.as<ops::Transpose>());
  return improves ? shuffle->finish(shuffle->start(), result.shape()) : Value();
}

Value merge_slices(Value result, const Uses& /*uses*/) {
  const auto* second = result.as<ops::Slice>();
  const auto* first = second ? result.input(0).as<ops::Slice>() : nullptr;
  if (!first) return {};
  ops::Slice both = *second;
  for (int axis = 0; axis < result.rank(); ++axis) {
    both.starts[axis] = first->starts[axis] + second->starts[axis] * first->steps[axis];
    if (__builtin_mul_overflow(first->steps[axis], second->steps[axis], &both.steps[axis])) return {};
  }
  return add_op(both, {result.input(0).input(0)});
}

/// Any view of a repeated scalar is a repeated scalar, and broadcasts merge.
Value view_of_broadcast(Value result, const Uses& /*uses*/) {
  if (result.node->op.role() != Role::view || !result.input(0).as<ops::Broadcast>()) return {};
  if (result.as<ops::Broadcast>()) return broadcast(result.input(0).input(0), result.shape());
  const Value small = unbroadcast(result.input(0));
  if (small == result.input(0)) return {};
  return all_equal(small.shape(), 1) ? broadcast(reshape(small, {}), result.shape()) : Value();
}

Value drop_empty_parts(Value result, const Uses& /*uses*/) {
  const auto* op = result.as<ops::Concat>();
  if (!op) return {};
  Values parts = result.node->inputs;
  if (std::erase_if(parts, [&](Value part) { return part.size(op->axis) == 0; }) == 0 || parts.empty()) return {};
  return reshape(concat(parts, op->axis), result.shape());
}

/// A slice that lies within one part of a Concat reads that part.
Value slice_of_concat(Value result, const Uses& /*uses*/) {
  const auto* op = result.as<ops::Slice>();
  const auto* joined = op ? result.input(0).as<ops::Concat>() : nullptr;
  if (!joined || op->steps[joined->axis] != 1) return {};
  ops::Slice within = *op;
  Dim& start = within.starts[joined->axis];
  for (const Value part : result.input(0).node->inputs) {
    if (!known_at_most(0, start)) break;
    if (known_at_most(start + result.size(joined->axis), part.size(joined->axis))) return add_op(within, {part});
    start = start - part.size(joined->axis);
  }
  return {};
}

/// One slice for two that lie side by side in one value; else null.
Value rejoined(Value first, Value second, int64_t axis) {
  const auto* a = first.as<ops::Slice>();
  const auto* b = second.as<ops::Slice>();
  if (!a || !b || first.input(0) != second.input(0) || a->steps != b->steps) return {};
  ops::Slice both = *a;
  both.starts[axis] += a->shape[axis] * a->steps[axis];
  both.shape[axis] = b->shape[axis];
  if (both.starts != b->starts || both.shape != b->shape) return {};
  both.starts = a->starts;
  both.shape[axis] += a->shape[axis];
  return add_op(both, {first.input(0)});
}

/// What was split and is then concatenated was never apart.
Value rejoin_slices(Value result, const Uses& /*uses*/) {
  const auto* op = result.as<ops::Concat>();
  if (!op) return {};
  Values parts;
  for (const Value part : result.node->inputs) {
    if (const Value both = parts.empty() ? Value() : rejoined(parts.back(), part, op->axis)) {
      parts.back() = both;
    } else {
      parts.push_back(part);
    }
  }
  return parts.size() < result.node->inputs.size() ? reshape(concat(parts, op->axis), result.shape()) : Value();
}

/// The first of `indices`, if they count up by one and lie within an axis of this size.
std::optional<Dim> start_of_range(Value indices, const Dim& size) {
  while (indices.as<ops::Reshape>()) indices = indices.input(0);
  if (const auto* iota = indices.as<ops::Iota>()) {
    return known_at_most(iota->size, size) ? std::optional<Dim>(0) : std::nullopt;
  }
  const std::optional<Shape> places = known_sizes(indices);
  if (!places || places->empty() || !std::ranges::all_of(*places, &Dim::is_constant)) return std::nullopt;
  const int64_t first = places->front().constant();
  const int64_t count = std::ssize(*places);
  if (first < -largest_symbol || first > largest_symbol || (first < 0 && first + count > 0)) return std::nullopt;
  for (int64_t i = 1; i < count; ++i) {
    if ((*places)[i] != first + i) return std::nullopt;
  }
  const Dim start = first < 0 ? size + first : first;
  return known_at_most(0, start) && known_at_most(start + count, size) ? std::optional(start) : std::nullopt;
}

Value gather_as_slice(Value result, const Uses& /*uses*/) {
  const auto* op = result.as<ops::Gather>();
  if (!op) return {};
  const Value data = result.input(0);
  const std::optional<Dim> start = start_of_range(result.input(1), data.size(op->axis));
  return start ? reshape(slice(data, op->axis, *start, result.input(1).type().count()), result.shape()) : Value();
}

}  // namespace

Rules movement_rules() {
  return {rule("as-reshape", as_reshape),
          rule("view-of-broadcast", view_of_broadcast),
          rule("drop-repeats", drop_repeats),
          rule("merge-transposes", merge_transposes),
          rule("shorten-shuffle", shorten_shuffle),
          rule("merge-slices", merge_slices),
          rule("drop-empty-parts", drop_empty_parts),
          rule("slice-of-concat", slice_of_concat),
          rule("rejoin-slices", rejoin_slices),
          rule("gather-as-slice", gather_as_slice)};
}

}  // namespace ingot
