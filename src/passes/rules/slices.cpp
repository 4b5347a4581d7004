// A classifier reads one token of a sequence, and a generator the last. Everything between that slice and the last
// attention's keys treats tokens one by one, so it need only be done for those.
#include <algorithm>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"

namespace ingot {
namespace {

/// A slice of one axis.
struct Cut {
  int64_t axis = 0;
  Dim start;
  Dim size;
  int64_t step = 1;

  Value of(Value x) const { return slice(x, axis, start, size, step); }
  /// Leaves an operand that is broadcast along the axis as it is.
  Value of_operand(Value x) const { return x.rank() == 0 || x.size(axis) == 1 ? x : of(x); }
  Cut along(int64_t other) const { return {other, start, size, step}; }
};

std::optional<Cut> cut_of(Value result) {
  const auto* op = result.as<ops::Slice>();
  std::optional<Cut> cut;
  for (int axis = 0; op && axis < result.rank(); ++axis) {
    if (op->steps[axis] == 1 && op->shape[axis] == result.input(0).size(axis)) continue;
    if (cut || result.input(0).size(axis) == 1) return std::nullopt;
    cut = {axis, op->starts[axis], op->shape[axis], op->steps[axis]};
  }
  return cut;
}

/// The axis of a Reshape's input that is this axis of its result.
std::optional<int64_t> axis_before(Value reshaped, int64_t axis) {
  for (const AxisGroup& group : reshape_groups(reshaped.input(0).shape(), reshaped.shape())) {
    const bool is_kept = group.from_end - group.from_begin == 1 && group.to_end - group.to_begin == 1;
    if (is_kept && group.to_begin == axis && reshaped.input(0).size(group.from_begin) == reshaped.size(axis)) {
      return group.from_begin;
    }
  }
  return std::nullopt;
}

/// Whether a kernel makes `value`, and each place along the axis from that place alone of its first input.
bool is_independent_along(Value value, int64_t axis) {
  if (const auto* norm = value.as<ops::Normalize>()) return std::ranges::count(norm->axes, axis) == 0;
  if (const auto* softmax = value.as<ops::Softmax>()) return softmax->axis != axis;
  if (const auto* attention = value.as<ops::Attention>()) return axis == 1 && !attention->causal;
  return (value.as<ops::MatMul>() || value.as<ops::PackedMatMul>()) && value.input(1).rank() == 2 &&
         axis < value.rank() - 1;
}

/// Whether the slice can go on to such a kernel. If it stopped short, it would only part a kernel from its epilogue.
bool reaches_kernel(Value value, std::optional<int64_t> axis, const Uses& uses) {
  constexpr int farthest = 8;
  for (int step = 0; step < farthest && value && axis && uses.count(value) == 1; ++step) {
    if (value.as<ops::Reshape>()) {
      axis = axis_before(value, *axis);
      value = value.input(0);
    } else if (value.node->op.role() == Role::elementwise) {
      value = leading_operand(value, uses);
    } else {
      return is_independent_along(value, *axis);
    }
  }
  return false;
}

Value slice_first(Value result, const Uses& uses) {
  const std::optional<Cut> cut = cut_of(result);
  if (!cut || !reaches_kernel(result.input(0), cut->axis, uses)) return {};
  const Value whole = result.input(0);
  Values inputs = whole.node->inputs;
  if (whole.as<ops::Reshape>()) {
    const std::optional<int64_t> axis = axis_before(whole, cut->axis);
    return axis ? reshape(cut->along(*axis).of(inputs[0]), result.shape()) : Value();
  }
  if (whole.node->op.role() == Role::elementwise) {
    for (Value& input : inputs) input = cut->of_operand(input);
  } else {
    inputs[0] = cut->of(inputs[0]);
    for (size_t mask = 3; whole.as<ops::Attention>() && mask < inputs.size(); ++mask) {
      inputs[mask] = cut->along(2).of_operand(inputs[mask]);
    }
  }
  return redo_as_its_layer(whole, inputs);
}

/// A matrix kernel reads the parts of a Concat where they lie, but only if no slice comes between.
Value slice_each_part(Value result, const Uses& uses) {
  const std::optional<Cut> cut = cut_of(result);
  const auto* joined = cut ? result.input(0).as<ops::Concat>() : nullptr;
  if (!joined || joined->axis != result.rank() - 1 || cut->axis == joined->axis) return {};
  if (uses.count(result.input(0)) > 1) return {};
  Values parts = result.input(0).node->inputs;
  for (Value& part : parts) part = cut->of(part);
  return concat(parts, joined->axis);
}

}  // namespace

Rules slice_rules() { return {rule("slice-first", slice_first), rule("slice-each-part", slice_each_part)}; }

}  // namespace ingot
