// Importers wrap each channels-last or batch-first op in transposes. Every rule here turns f(transpose(x)) into
// transpose(f(x)), so the transpose after one such op travels on until the one before the next cancels it.
#include <algorithm>
#include <utility>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"
#include "passes/rules/shuffle.hpp"

namespace ingot {
namespace {

constexpr size_t most_voters = 32;

/// From a list by axis of a transpose's result, the list by axis of its input.
template <typename T>
std::vector<T> untransposed(const std::vector<T>& items, const Ints& order) {
  std::vector<T> result(items.size());
  for (size_t axis = 0; axis < order.size(); ++axis) result[order[axis]] = items[axis];
  return result;
}

Values untransposed_inputs(Value result, const Ints& order) {
  Values inputs = result.node->inputs;
  for (Value& input : inputs) {
    if (input.rank() > 0) input = transpose(input, inverse(order));
  }
  return inputs;
}

const Ints* order_of(Value value) {
  const auto* op = value ? value.as<ops::Transpose>() : nullptr;
  return op ? &op->order : nullptr;
}

Value through_elementwise(Value result, const Uses& uses) {
  const Ints* order = result.node->op.role() == Role::elementwise ? order_of(leading_operand(result, uses)) : nullptr;
  return order ? transpose(redo(result, untransposed_inputs(result, *order)), *order) : Value();
}

/// The part whose layout most of the parts share; of equals, the leading one.
Value commonest_part(Value joined, const Uses& uses) {
  const auto votes = [&](Value part) {
    const Ints* order = order_of(part);
    return std::ranges::count_if(joined.node->inputs, [&](Value other) {
      const bool agrees = order && order_of(other) ? *order == *order_of(other) : order == order_of(other);
      return agrees && !uses.is_fixed(behind_views(other)) && unbroadcast(other) == other;
    });
  };
  Value best = leading_operand(joined, uses);
  if (!best || joined.node->inputs.size() > most_voters) return best;
  for (const Value part : joined.node->inputs) {
    if (votes(part) > votes(best)) best = part;
  }
  return best;
}

Value through_concat(Value result, const Uses& uses) {
  const auto* op = result.as<ops::Concat>();
  const Ints* order = op ? order_of(commonest_part(result, uses)) : nullptr;
  // What extends an input, as a cache of keys does, is wanted in that input's layout.
  const auto is_input = [](Value part) { return part.as<ops::Input>() != nullptr; };
  if (!order || std::ranges::any_of(result.node->inputs, is_input)) return {};
  return transpose(concat(untransposed_inputs(result, *order), (*order)[op->axis]), *order);
}

/// Slice, Broadcast or Pad, for an input that is not yet transposed.
std::optional<Op> untransposed_op(const Op& op, const Ints& order) {
  if (const auto* slice = op.as<ops::Slice>()) {
    return ops::Slice{untransposed(slice->starts, order), untransposed(slice->steps, order),
                      untransposed(slice->shape, order)};
  }
  if (const auto* pad = op.as<ops::Pad>()) {
    return ops::Pad{untransposed(pad->before, order), untransposed(pad->after, order)};
  }
  if (const auto* broadcast = op.as<ops::Broadcast>()) return ops::Broadcast{untransposed(broadcast->shape, order)};
  return std::nullopt;
}

Value through_movement(Value result, const Uses& uses) {
  Values inputs = result.node->inputs;
  const Ints* order = inputs.empty() || uses.is_fixed(inputs[0]) ? nullptr : order_of(inputs[0]);
  const std::optional<Op> op = order ? untransposed_op(result.node->op, *order) : std::nullopt;
  if (!op) return {};
  inputs[0] = inputs[0].input(0);
  return transpose(add_op(*op, inputs), *order);
}

/// A reshape after a transpose may merge axes so that strides cannot describe a slice of it. Of the slice they can.
Value through_slice(Value result, const Uses& uses) {
  const auto* op = result.as<ops::Slice>();
  const bool applies = op && result.input(0).as<ops::Reshape>() && !uses.is_fixed(result);
  const std::optional<Shuffle> shuffle = applies ? shuffle_of(result.input(0)) : std::nullopt;
  if (!shuffle) return {};
  ops::Slice early = {Shape(shuffle->inner.size(), 0), Ints(shuffle->inner.size(), 1), shuffle->inner};
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (op->steps[axis] == 1 && op->shape[axis] == result.input(0).size(axis)) continue;
    if (shuffle->sources[axis].size() > 1) return {};
    const int64_t source = shuffle->sources[axis].front();
    early.starts[source] = op->starts[axis];
    early.steps[source] = op->steps[axis];
    early.shape[source] = op->shape[axis];
  }
  return shuffle->finish(add_op(early, {shuffle->start()}), result.shape());
}

Value through_gather(Value result, const Uses& uses) {
  const auto* op = result.as<ops::Gather>();
  const Ints* order = op && !uses.is_fixed(result.input(0)) ? order_of(result.input(0)) : nullptr;
  if (!order) return {};
  const Value indices = result.input(1);
  // Indices with more axes than a batch of images read each row many times, so the rows should be contiguous.
  if (indices.rank() > 3 && op->axis == 0) return {};
  const int64_t picked = (*order)[op->axis];
  Ints grown;
  for (const int64_t axis : *order) {
    if (axis != picked) grown.push_back(axis < picked ? axis : axis + indices.rank() - 1);
    for (int64_t extra = 0; axis == picked && extra < indices.rank(); ++extra) grown.push_back(picked + extra);
  }
  return transpose(gather(result.input(0).input(0), indices, picked), grown);
}

/// A reduction, a norm or a softmax, over the axes of the shuffle's start that its own are made from.
std::optional<Op> unshuffled_op(const Op& op, const Shuffle& shuffle) {
  Op moved = op;
  for (const Field& field : moved.edit_fields()) {
    if (field.name == "axes") {
      Ints& axes = *std::get<Ints*>(field.value);
      for (const int64_t axis : std::exchange(axes, {})) {
        axes.insert(axes.end(), shuffle.sources[axis].begin(), shuffle.sources[axis].end());
      }
      std::ranges::sort(axes);
    } else if (field.name == "axis") {
      int64_t& axis = *std::get<int64_t*>(field.value);
      if (shuffle.sources[axis].size() > 1) return std::nullopt;
      axis = shuffle.sources[axis].front();
    }
  }
  return moved;
}

Value through_reduction(Value result, const Uses& /*uses*/) {
  const std::optional<Shuffle> shuffle = result.node->op.reduced_axes() ? shuffle_of(result.input(0)) : std::nullopt;
  const std::optional<Op> op = shuffle ? unshuffled_op(result.node->op, *shuffle) : std::nullopt;
  return op ? shuffle->finish(add_op(*op, {shuffle->start()}), result.shape()) : Value();
}

/// The weights for a left operand whose columns are in the order of memory. They are the shuffle's last `axes`.
Value unshuffled_weights(Value weights, const Shuffle& shuffle, const Ints& axes) {
  const int64_t first = std::ssize(shuffle.inner) - std::ssize(axes);
  Shape split = {weights.size(0)};
  Ints order = {0};
  for (const int64_t axis : axes) {
    split.push_back(shuffle.inner[axis]);
    order.push_back(axis - first + 1);
  }
  return reshape(transpose(reshape(weights, split), inverse(order)), weights.shape());
}

/// Shuffled rows can be shuffled afterwards, and shuffled columns can be matched by shuffling constant weights.
Value through_matmul(Value result, const Uses& uses) {
  if (!result.as<ops::MatMul>() || result.input(1).rank() != 2) return {};
  Values inputs = result.node->inputs;
  std::optional<Shuffle> shuffle = shuffle_of(inputs[0]);
  if (!shuffle || inputs[0].size(-1) != inputs[1].size(-1)) return {};
  const Ints columns = shuffle->sources.back();
  const int64_t row_axes = std::ssize(shuffle->inner) - std::ssize(columns);
  if (std::ranges::min(columns) != row_axes || (columns.size() > 1 && !uses.is_fixed(inputs[1]))) return {};

  // Rows that take a copy to gather are best copied once, and where they are narrowest.
  const bool rows_need_copy = row_axes != inputs[0].rank() - 1;
  if (rows_need_copy && (uses.count(inputs[0]) > 1 || !known_at_most(result.size(-1), inputs[0].size(-1)))) return {};

  Shape shape(shuffle->inner.begin(), shuffle->inner.begin() + row_axes);
  shape.push_back(inputs[0].size(-1));
  inputs[0] = reshape(shuffle->base, shape);
  inputs[1] = unshuffled_weights(inputs[1], *shuffle, columns);
  shuffle->sources.back() = {row_axes};
  return shuffle->finish(redo(result, inputs), result.shape());
}

}  // namespace

Rules layout_rules() {
  return {rule("transpose-after-elementwise", through_elementwise),
          rule("transpose-after-concat", through_concat),
          rule("transpose-after-movement", through_movement),
          rule("transpose-after-gather", through_gather),
          rule("transpose-after-reduction", through_reduction),
          rule("transpose-after-matmul", through_matmul),
          rule("transpose-after-slice", through_slice)};
}

}  // namespace ingot
