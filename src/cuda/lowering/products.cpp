// Rules that spare a product the pass over memory before or after it.
#include <algorithm>
#include <utility>

#include "cuda/lowering/rules.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"

namespace ingot::cuda {
namespace {

constexpr int longest_gate = 6;
/// A smaller product waits for its weights or its launch, and gains nothing from storing less.
constexpr int64_t least_gated_rows = 256;
constexpr int64_t least_gated_count = int64_t{1} << 20;

/// The Slice that elementwise work turns into `value`; null if there is none.
Value slice_behind(Value value) {
  for (int step = 0; step < longest_gate && value.node->op.role() == Role::elementwise; ++step) {
    const auto whole = std::ranges::find(value.node->inputs, value.shape(), &Value::shape);
    if (whole == value.node->inputs.end()) return {};
    value = *whole;
  }
  return value.as<ops::Slice>() ? value : Value();
}

bool is_half_of_columns(Value half) {
  const auto& op = *half.as<ops::Slice>();
  Shape doubled = op.shape;
  doubled.back() *= 2;
  return doubled == half.input(0).shape() && op.steps == Ints(half.rank(), 1) &&
         op.starts.back().is_multiple_of(channel_multiple(half));
}

/// `value` again, with a product of its own in place of `half`.
Value with_own_product(Value value, Value half, int reach = longest_gate) {
  if (value == half) {
    Values inputs = half.input(0).node->inputs;
    for (Value& input : std::span(inputs).subspan(1))
      input = slice(input, 0, half.as<ops::Slice>()->starts.back(), half.size(-1));
    merge_origins(half.input(0), half);
    return redo(half.input(0), inputs);
  }
  if (reach == 0 || value.node->op.role() != Role::elementwise) return value;
  Values inputs = value.node->inputs;
  for (Value& input : inputs) input = with_own_product(input, half, reach - 1);
  return redo(value, inputs);
}

/// Whether all that reads `value` lies on the way to `gate`.
bool is_read_only_by(Value gate, Value value, const Uses& uses) {
  std::unordered_set<Value> seen;
  Values level = {gate};
  int readers = gate == value ? 1 : 0;
  for (int step = 0; step < longest_gate; ++step) {
    for (const Value reader : std::exchange(level, {})) {
      if (reader.node->op.role() != Role::elementwise || !seen.insert(reader).second) continue;
      readers += static_cast<int>(std::ranges::count(reader.node->inputs, value));
      level.insert(level.end(), reader.node->inputs.begin(), reader.node->inputs.end());
    }
  }
  return readers == uses.count(value);
}

bool is_readable_in_place(Value operand) {
  const std::optional<View> view = view_of(operand);
  return view && view->strides.back() == 1;
}

}  // namespace

Value split_gated_product(Value result, const Uses& uses, const Bindings& hint) {
  if (!is_a(Function::mul, result) || result.rank() < 2) return {};
  const Values halves = {slice_behind(result.input(0)), slice_behind(result.input(1))};
  if (!halves[0] || !halves[1] || halves[0] == halves[1] || halves[0].input(0) != halves[1].input(0)) return {};
  const Value product = halves[0].input(0);
  if (!product.as<ops::MatMul>() || product.input(1).rank() != 2 || uses.count(product) != 2) return {};
  const int64_t count = likely(product.type().count(), hint);
  if (count < std::max(least_gated_count, least_gated_rows * likely(product.size(-1), hint))) return {};
  for (const size_t side : {0, 1}) {
    if (!is_half_of_columns(halves[side]) || !is_read_only_by(result.input(side), halves[side], uses)) return {};
  }
  const Value first = with_own_product(result.input(0), halves[0]);
  return redo(result, {first, with_own_product(result.input(1), halves[1])});
}

Value split_batch_axes(Value result, const Uses& /*uses*/) {
  if (!result.as<ops::MatMul>() || result.input(1).rank() != 3 || result.input(0).size(0) != result.input(1).size(0))
    return {};
  for (const size_t side : {0, 1}) {
    const Value merged = result.input(side);
    if (!merged.as<ops::Reshape>() || merged.input(0).rank() < 4 || is_readable_in_place(merged)) continue;
    const Shape batch(merged.input(0).shape().begin(), merged.input(0).shape().end() - 2);
    if (product(batch) != merged.size(0)) continue;
    Values inputs = result.node->inputs;
    for (Value& input : std::span(inputs).first(2)) {
      Shape shape = batch;
      shape.insert(shape.end(), {input.size(1), input.size(2)});
      input = reshape(input, shape);
    }
    if (is_readable_in_place(inputs[0]) && is_readable_in_place(inputs[1]))
      return reshape(redo(result, inputs), result.shape());
  }
  return {};
}

Value split_row_axes(Value result, const Uses& /*uses*/) {
  if (!result.as<ops::MatMul>() || result.input(1).rank() != 3) return {};
  Values inputs = result.node->inputs;
  const Value merged = inputs[0];
  if (!merged.as<ops::Reshape>() || is_readable_in_place(merged)) return {};
  inputs[0] = merged.input(0);
  if (inputs[0].rank() < 4 || inputs[0].size(0) != merged.size(0) || inputs[0].size(-1) != merged.size(-1) ||
      !is_readable_in_place(inputs[0])) {
    return {};
  }
  Shape shape = inputs[1].shape();
  shape.insert(shape.begin() + 1, inputs[0].rank() - 3, 1);
  inputs[1] = reshape(inputs[1], shape);
  return reshape(redo(result, inputs), result.shape());
}

}  // namespace ingot::cuda
