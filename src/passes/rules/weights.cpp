#include <algorithm>
#include <cmath>

#include "graph/checks.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "graph/weights.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"
#include "passes/rules/rules.hpp"

namespace ingot {
namespace {

/// A MatMul or a Conv, and the constant with one number for each of its channels that meets its result.
struct PerChannel {
  Value product;
  Value numbers;
};

/// Reads `result` as f(product, numbers), with the numbers on this side.
std::optional<PerChannel> per_channel(Value result, int side, const Uses& uses) {
  const Value numbers = result.input(side);
  const Value other = result.input(1 - side);
  const Value product = other.as<ops::Reshape>() ? other.input(0) : other;
  if (!product.as<ops::MatMul>() && !product.as<ops::Conv>()) return std::nullopt;
  if (!is_float(result.dtype()) || !uses.is_fixed(numbers) || other.shape() != result.shape()) return std::nullopt;
  if (uses.count(other) > 1 || uses.count(product) > 1 || !product.size(-1).is_constant()) return std::nullopt;

  const Value aligned = reshape_operand(numbers, result.shape(), product.shape());
  const Shape channels = {product.size(-1)};
  if (aligned.rank() == 0) return PerChannel{product, broadcast(aligned, channels)};
  if (aligned.type().count() != aligned.size(-1)) return std::nullopt;
  return PerChannel{product, broadcast(reshape(aligned, {aligned.size(-1)}), channels)};
}

Value with_inputs(const PerChannel& found, Value result, const Values& inputs) {
  merge_origins(found.product, result);
  return reshape(redo(found.product, inputs), result.shape());
}

/// A folded bias may be too large for 16 bits, though every value of the model fits.
Value as_wide_bias(Value x) { return bits_of(x.dtype()) < 32 ? cast(x, DType::f32) : x; }

/// (x w + b) + c = x w + (b + c)
Value fold_bias(Value result, const Uses& uses) {
  const bool subtracts = is_a(Function::sub, result);
  if (!subtracts && !is_a(Function::add, result)) return {};
  for (int side = subtracts ? 1 : 0; side < 2; ++side) {
    const std::optional<PerChannel> found = per_channel(result, side, uses);
    if (!found) continue;
    Values inputs = found->product.node->inputs;
    const Value shift = subtracts ? -found->numbers : found->numbers;
    if (inputs.size() == 2) {
      inputs.push_back(shift);
    } else if (uses.is_fixed(inputs[2])) {
      inputs[2] = as_wide_bias(inputs[2]) + as_wide_bias(shift);
    } else {
      continue;
    }
    return with_inputs(*found, result, inputs);
  }
  return {};
}

/// Whether weights that suit FP16 still will after this scaling. If not, an epilogue applies it at no cost.
bool is_mild(Value factors, bool divides) {
  constexpr double limit = 1000;
  factors = behind_views(factors);
  if (!constant_of(factors) && !depends_on_weights(factors)) return false;
  const Tensor elements = evaluate_present(factors);
  double largest = 0;
  for (int64_t index = 0; index < elements.count(); ++index) {
    const double factor = std::abs(divides ? 1 / elements.number(index) : elements.number(index));
    if (std::isnan(factor)) return false;
    largest = std::max(largest, factor);
  }
  return largest >= 1 / limit && largest <= limit;
}

/// Whether no row of f16 weights would overflow after this scaling, or sink to where f16 has fewer digits.
bool stays_within_f16(Value weights, Value factors, bool divides) {
  constexpr double least_full_row = 0x1p-11;
  const std::optional<std::vector<double>> rows = largest_of_each_row(weights);
  const std::optional<Tensor> numbers = evaluate_constant(factors);
  for (size_t row = 0; rows && numbers && row < rows->size(); ++row) {
    const double before = (*rows)[row], number = std::abs(numbers->number(static_cast<int64_t>(row)));
    const double after = divides ? before / number : before * number;
    if (!(after <= largest_f16) || (after > 0 && after < std::min(before, least_full_row))) return false;
  }
  return rows && numbers;
}

/// (x w + b) c = x (w c) + b c, which with `fold_bias` folds a batch norm.
Value fold_scale(Value result, const Uses& uses) {
  const bool divides = is_a(Function::div, result);
  if (!divides && !is_a(Function::mul, result)) return {};
  for (int side = divides ? 1 : 0; side < 2; ++side) {
    const std::optional<PerChannel> found = per_channel(result, side, uses);
    if (!found) continue;
    Values inputs = found->product.node->inputs;
    if (is_quantized_gemm(*found->product.node)) {
      for (Value& input : std::span(inputs).subspan(2)) input = redo(result, {input, found->numbers});
      return with_inputs(*found, result, inputs);
    }
    if (!is_mild(found->numbers, divides)) continue;
    const bool is_batched = found->product.as<ops::MatMul>() && inputs[1].rank() > 2;
    const auto is_fixed = [&](Value input) { return uses.is_fixed(input); };
    // Scaling weights that others share would store them twice.
    if (is_batched || uses.count(inputs[1]) > 1 || !std::all_of(inputs.begin() + 1, inputs.end(), is_fixed)) continue;
    if (inputs[1].dtype() == DType::f16 && !stays_within_f16(inputs[1], found->numbers, divides)) continue;
    if (inputs.size() > 2) inputs[2] = as_wide_bias(inputs[2]);
    for (Value& input : std::span(inputs).subspan(1)) {
      Shape by_row(input.rank(), 1);
      by_row.front() = input.size(0);
      input = redo(result, {input, reshape(cast(found->numbers, input.dtype()), by_row)});
    }
    return with_inputs(*found, result, inputs);
  }
  return {};
}

/// The window that sees the input of `padded` as `window` sees `padded`, if that adds only zeros to spatial axes.
std::optional<Window> widened(Window window, Value padded) {
  const auto* pad = padded.as<ops::Pad>();
  if (!pad || scalar_of(padded.input(1)) != 0) return std::nullopt;
  for (int axis = 0; axis < padded.rank(); ++axis) {
    const bool is_spatial = axis > 0 && axis < padded.rank() - 1;
    for (const Dim& amount : {pad->before[axis], pad->after[axis]}) {
      if (is_spatial ? !known_at_most(0, amount) : amount != 0) return std::nullopt;
    }
    if (is_spatial) window.pads[axis - 1] += pad->before[axis];
  }
  return window;
}

Value fold_padding(Value result, const Uses& /*uses*/) {
  const auto* conv = result.as<ops::Conv>();
  const auto* pool = result.as<ops::Pool>();
  if ((!conv || conv->transposed) && (!pool || pool->reduction != Reduction::sum)) return {};
  Values inputs = result.node->inputs;
  const std::optional<Window> window = widened(conv ? conv->window : pool->window, inputs[0]);
  if (!window) return {};
  merge_origins(result, inputs[0]);
  inputs[0] = inputs[0].input(0);
  return conv ? add_op(ops::Conv{*window, conv->groups}, inputs) : add_op(ops::Pool{*window, pool->reduction}, inputs);
}

}  // namespace

Rules weight_rules() {
  return {rule("fold-bias", fold_bias), rule("fold-scale", fold_scale), rule("fold-padding", fold_padding)};
}

}  // namespace ingot
