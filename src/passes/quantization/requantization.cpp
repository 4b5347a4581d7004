// A quantised GEMM is soon done, so its epilogue takes much of its time. These rules leave that a multiply-add for
// each operand and one saturating conversion.
#include <algorithm>
#include <array>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/quantization/quantized_gemms.hpp"

namespace ingot {
namespace {

/// `value` times a positive factor, if constants can take all of that; else null.
Value with_factor_absorbed(Value value, double factor, const Uses& uses, int reach = 6) {
  using enum Function;
  if (uses.is_fixed(value)) return value * factor;
  if (const std::optional<Scaled> scaled = as_scaled(value)) return scaled->value * (scaled->factor * factor);
  if (reach == 0 || uses.count(value) > 1) return {};
  Values inputs = value.node->inputs;
  std::span<Value> scaled = inputs;
  if (is_quantized_gemm(*value.node)) {
    scaled = scaled.subspan(2);
  } else if (!value.as<ops::Reshape>() &&
             std::ranges::none_of(std::array{add, sub, min, max}, [&](Function one) { return is_a(one, value); })) {
    return {};
  }
  for (Value& input : scaled) {
    input = with_factor_absorbed(input, factor, uses, reach - 1);
    if (!input) return {};
  }
  return redo_as_its_layer(value, inputs);
}

Value scale_early(Value result, const Uses& uses) {
  const std::optional<Unrounded> steps = Unrounded::of(result);
  const std::optional<Scaled> scaled = steps && !uses.is_fixed(result) ? as_scaled(steps->count) : std::nullopt;
  if (!scaled || scaled->factor < 0) return {};
  const Value count = with_factor_absorbed(scaled->value, scaled->factor, uses);
  merge_origins(steps->count, result);
  if (count) return Unrounded{count, steps->zero}.as(result.dtype());
  // An input, such as a pixel, may lie exactly between two steps, and only a true division rounds that as models
  // expect.
  if (!is_a(Function::div, steps->count) || behind_views(scaled->value).as<ops::Input>()) return {};
  return Unrounded{scaled->value * scaled->factor, steps->zero}.as(result.dtype());
}

/// Saturating to u8 is a ReLU already.
Value drop_relu(Value result, const Uses& /*uses*/) {
  const std::optional<Unrounded> steps = result.dtype() == DType::u8 ? Unrounded::of(result) : std::nullopt;
  if (!steps || steps->zero || !is_a(Function::max, steps->count)) return {};
  const Value x = steps->count.input(0);
  if (scalar_of(steps->count.input(1)) != 0 || x.shape() != result.shape()) return {};
  merge_origins(steps->count, result);
  return Unrounded{x}.as(DType::u8);
}

/// The kernels that make the parts of a concatenation, or a max pool's operand, can then quantise them.
Value quantize_early(Value result, const Uses& uses) {
  const std::optional<Unrounded> steps = Unrounded::of(result);
  const std::optional<Scaled> scaled = steps && !uses.is_fixed(result) ? as_scaled(steps->count) : std::nullopt;
  if (!scaled || scaled->factor < 0 || (steps->zero && steps->zero.rank() > 0)) return {};
  const Value source = scaled->value;
  const auto* pool = source.as<ops::Pool>();
  // A float convolution does better to hand its results to the pool on the chip.
  const auto follows_quantized_gemm = [](Value x) {
    return is_quantized_gemm(*(is_a(Function::max, x) ? x.input(0) : x).node);
  };
  const bool pools = pool && pool->reduction == Reduction::max && is_integer(result.dtype()) &&
                     uses.count(source.input(0)) == 1 && follows_quantized_gemm(source.input(0));
  if ((!pools && !source.as<ops::Concat>()) || uses.count(source) > 1) return {};

  Values parts = source.node->inputs;
  for (Value& part : parts) part = Unrounded{part * scaled->factor, steps->zero}.as(result.dtype());
  merge_origins(source, result);
  return redo(source, parts);
}

}  // namespace

Rules requantization_rules() {
  return {rule("quantize-early", quantize_early), rule("scale-early", scale_early), rule("drop-relu", drop_relu)};
}

}  // namespace ingot
