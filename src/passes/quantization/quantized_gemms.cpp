#include "passes/quantization/quantized_gemms.hpp"

#include <algorithm>
#include <utility>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/quantization/dequantized.hpp"

namespace ingot {
namespace {

/// This many products of a u8 and an i8 cannot overflow an i32.
constexpr int64_t deepest_integer_product = 65536;

/// An operand of a product: `(quantized - zero) * scale`.
struct Factor {
  Value quantized;
  Value scale;
  Value zero;
};

/// An i8 with zero point -128 is a u8 with none, and a u8 with 128 an i8. That spares products the work of one.
Value drop_extreme_zero_point(Value result, const Uses& uses) {
  if (!is_a(Function::sub, result) || !result.input(0).as<ops::Cast>() || result.input(1).rank() > 0) return {};
  Values views = {result.input(0).input(0)};
  while (views.back() != behind_views(views.front())) views.push_back(views.back().input(0));
  const std::optional<Unrounded> steps = Unrounded::of(views.back());
  if (!steps || !steps->zero) return {};
  const bool is_signed = views.back().dtype() == DType::i8;
  const double extreme = is_signed ? -128 : 128;
  if (fixed_number(steps->zero, uses) != extreme || fixed_number(result.input(1), uses) != extreme) return {};

  merge_origins(views.back(), result);
  Value quantized = Unrounded{steps->count}.as(is_signed ? DType::u8 : DType::i8);
  for (auto view = views.rbegin() + 1; view != views.rend(); ++view) quantized = redo(*view, {quantized});
  return cast(quantized, result.dtype());
}

/// Exporters quantise again after each pool and reshape, with the same parameters.
Value drop_requantization(Value result, const Uses& uses) {
  const std::optional<Unrounded> steps = Unrounded::of(result);
  if (!steps || !is_a(Function::div, steps->count) || steps->count.input(0).shape() != result.shape()) return {};
  const std::optional<Dequantized> source = Dequantized::of(steps->count.input(0), uses);
  const auto parameters = source && source->dtype() == result.dtype() ? source->per_tensor() : std::nullopt;
  if (!parameters) return {};
  const auto number = [&](Value value) { return value ? fixed_number(value, uses) : 0.0; };
  const auto are_equal = [&](Value a, Value b) { return number(a) && number(a) == number(b); };
  const bool is_same = are_equal(parameters->scale, steps->count.input(1)) && are_equal(parameters->zero, steps->zero);
  return is_same && number(parameters->scale) > 0 ? source->quantized() : Value();
}

/// Whether every window has a tap inside the input. The max of none has no quantised value.
bool always_meets_input(const Window& window, Value input) {
  for (size_t axis = 0; axis < window.taps.size(); ++axis) {
    const Dim last_start = (window.output[axis] - 1) * window.strides[axis] - window.pads[axis];
    if (window.dilations[axis] != 1 || !known_at_most(window.pads[axis] + 1, window.taps[axis]) ||
        !known_at_most(last_start + 1, input.shape()[axis + 1])) {
      return false;
    }
  }
  return true;
}

Value pool_quantized(Value result, const Uses& uses) {
  const auto* pool = result.as<ops::Pool>();
  if (!pool || pool->reduction != Reduction::max || !is_float(result.dtype())) return {};
  const std::optional<Dequantized> source = Dequantized::of(result.input(0), uses);
  const auto parameters = source && is_integer(source->dtype()) ? source->per_tensor() : std::nullopt;
  if (!parameters || !(fixed_number(parameters->scale, uses) > 0)) return {};
  if (!always_meets_input(pool->window, result.input(0))) return {};
  const Value zero = parameters->zero ? cast(parameters->zero, source->dtype()) : Value();
  return cast(dequantize(redo(result, {source->quantized()}), parameters->scale, zero), result.dtype());
}

/// Unsigned weights are moved into the signed range.
Factor signed_weights(Factor b) {
  if (b.quantized.dtype() != DType::u8) return b;
  return {cast(cast(b.quantized, DType::i16) - 128, DType::i8), b.scale,
          (b.zero ? b.zero : scalar(*b.quantized.node->graph, DType::f32, 0)) - 128};
}

/// Padding stands for a real zero, so with a zero point it has to be written out.
ops::Conv pad_with_zero_point(ops::Conv conv, Factor& a) {
  Window& window = conv.window;
  Shape before(a.quantized.rank(), 0);
  Shape after = before;
  for (size_t axis = 0; axis < window.taps.size(); ++axis) {
    const Dim reach =
        (window.output[axis] - 1) * window.strides[axis] + (window.taps[axis] - 1) * window.dilations[axis] + 1;
    const Dim beyond = reach - window.pads[axis] - a.quantized.shape()[axis + 1];
    before[axis + 1] = std::exchange(window.pads[axis], 0);
    after[axis + 1] = known_at_most(beyond, 0) ? 0 : beyond;
  }
  if (before != Shape(before.size(), 0) || after != before) {
    a.quantized = add_op(ops::Pad{before, after}, {a.quantized, cast(a.zero, a.quantized.dtype())});
  }
  return conv;
}

/// (a - y) b = a b - y sum(b), and a bias takes the second term.
Value centered_product(const Op& op, const Factor& a, Value weights, Value scale, Value bias) {
  const Dim& columns = weights.size(op.as<ops::Conv>() ? 0 : -2);
  if (a.zero) {
    const Value rows = reshape(weights, {columns, floor_div(weights.type().count(), columns)});
    bias = bias - reshape(reduce(Reduction::sum, cast(rows, DType::f32), {1}), {columns}) * a.zero * scale;
  }
  return add_op(op, {a.quantized, weights, broadcast(bias, {columns}), broadcast(scale, {columns})});
}

Value multiply_factors(Op op, Factor a, const Factor& b, Value bias) {
  if (const auto* conv = op.as<ops::Conv>(); conv && a.zero) op = pad_with_zero_point(*conv, a);
  const Value scale = a.scale * b.scale;
  const Value result = centered_product(op, a, b.quantized, scale, bias);
  if (!b.zero) return result;
  // a (b - z) = a b - z sum(a), and a filter of ones gives that sum.
  Graph& graph = *result.node->graph;
  Shape filter = b.quantized.shape();
  filter.front() = 1;
  const Value sums = centered_product(op, a, broadcast(scalar(graph, DType::i8, 1), filter),
                                      scalar(graph, DType::f32, 1), scalar(graph, DType::f32, 0));
  return result - sums * (b.zero * scale);
}

/// `product` in f32, computed on the quantised form of its operands; null if it has none or they do not suit.
Value on_quantized(Value product, const Uses& uses) {
  const auto* conv = product.as<ops::Conv>();
  if ((!conv && !product.as<ops::MatMul>()) || is_quantized_gemm(*product.node)) return {};
  const Values& inputs = product.node->inputs;
  const std::optional<Dequantized> left = Dequantized::of(inputs[0], uses);
  const std::optional<Dequantized> right = left ? Dequantized::of(inputs[1], uses) : std::nullopt;
  if (!right || is_float(left->dtype()) != is_float(right->dtype())) return {};

  const Value weights = inputs[1];
  const Dim depth = weights.size(-1) * (conv ? ingot::product(conv->window.taps) : 1);
  const bool may_overflow = is_integer(left->dtype()) && !known_at_most(depth, deepest_integer_product);
  // A depthwise convolution has nothing to gain from tensor cores.
  if (may_overflow || (conv && conv->groups > 1 && weights.size(-1) == 1) || weights.type().count() == 0) return {};
  const auto of_left = left->per_tensor();
  const auto of_right = right->along(conv ? 0 : weights.rank() - 2);
  if (!of_left || !of_right) return {};

  const Factor a = {left->quantized(), of_left->scale, of_left->zero};
  Factor b = signed_weights({right->quantized(), of_right->scale, of_right->zero});
  if (b.zero && fixed_number(b.zero, uses) == 0) b.zero = {};
  const bool takes_zero_points = uses.is_fixed(weights) && (conv ? !conv->transposed : weights.rank() == 2);
  if (((a.zero || b.zero) && !takes_zero_points) || (b.zero && conv && conv->groups > 1)) return {};
  const Value bias = inputs.size() > 2 ? cast(inputs[2], DType::f32) : scalar(*product.node->graph, DType::f32, 0);
  return multiply_factors(product.node->op, a, b, bias);
}

Value multiply_quantized(Value result, const Uses& uses) {
  const Value made = is_float(result.dtype()) ? on_quantized(result, uses) : Value();
  return made ? cast(made, result.dtype()) : made;
}

/// The same as `on_quantized`, for a view of an i32 product.
Value on_quantized_behind_view(Value seen, Value replaced, const Uses& uses) {
  const Value product = seen.node->op.role() == Role::view ? seen.input(0) : seen;
  const Value made = on_quantized(product, uses);
  if (made) merge_origins(product, replaced);
  return made && seen != product ? redo(seen, {made}) : made;
}

/// Dynamic quantisation multiplies integers, may add a bias of integers, and then makes floats of them.
Value multiply_quantized_before_cast(Value result, const Uses& uses) {
  if (!result.as<ops::Cast>() || result.dtype() != DType::f32 || result.input(0).dtype() != DType::i32) return {};
  const Value sum = result.input(0);
  if (!is_a(Function::add, sum)) return on_quantized_behind_view(sum, result, uses);
  const Value made = on_quantized_behind_view(sum.input(0), result, uses);
  return made ? made + cast(sum.input(1), DType::f32) : made;
}

}  // namespace

bool may_be_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return node.op.role() == Role::control || (node.op.as<ops::Cast>() && is_quantized(node.inputs[0].dtype()));
  });
}

Rules quantized_gemm_rules() {
  return {rule("drop-extreme-zero-point", drop_extreme_zero_point), rule("drop-requantization", drop_requantization),
          rule("pool-quantized", pool_quantized), rule("multiply-quantized", multiply_quantized),
          rule("multiply-quantized-before-cast", multiply_quantized_before_cast)};
}

Value quantized_gemm_in_floats(Value result, const Uses& /*uses*/) {
  if (!is_quantized_gemm(*result.node)) return {};
  const Values& inputs = result.node->inputs;
  return redo(result, {cast(inputs[0], DType::f32), cast(inputs[1], DType::f32)}) * inputs[3] + inputs[2];
}

}  // namespace ingot
