#include "cpu/quantized_gemms.hpp"

#include <algorithm>

#include "cpu/kernels/quantized.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/quantization/quantized_gemms.hpp"

namespace ingot::cpu {
namespace {

/// This many products of at most 255 * 255 sum to less than 2^24, so f32 holds every partial sum exactly.
constexpr int64_t exact_depth = 256;
constexpr int64_t most_runs = 256;
/// This many bytes also sum to less than 2^24.
constexpr int64_t largest_exact_window = 65536;
/// Winograd's transforms would round, and a convolution of this many channels does not use them.
constexpr int64_t too_few_for_winograd = 12;

/// The least and the greatest element of an i32 that is a constant or was a byte.
std::optional<Bounds> byte_bounds(Value value) {
  value = behind_views(value);
  if (const Tensor* tensor = constant_of(value); tensor && tensor->count() > 0) {
    const auto [low, high] = std::ranges::minmax(tensor->elements<int32_t>());
    return Bounds{low, high};
  }
  if (!value.as<ops::Cast>() || bits_of(value.input(0).dtype()) != 8) return std::nullopt;
  if (value.input(0).dtype() == DType::u8) return Bounds{0, 255};
  return value.input(0).dtype() == DType::i8 ? std::optional(Bounds{-128, 127}) : std::nullopt;
}

/// Whether no element is further than 255 from zero, as with a byte less its zero point.
bool is_centered_byte(Value value) {
  value = behind_views(value);
  const bool has_zero_point = is_a(Function::sub, value);
  const std::optional<Bounds> bytes = byte_bounds(has_zero_point ? value.input(0) : value);
  const std::optional<Bounds> zero = has_zero_point ? byte_bounds(value.input(1)) : Bounds{0, 0};
  return bytes && zero && bytes->low - zero->high >= -255 && bytes->high - zero->low <= 255;
}

/// As f32, the same stretch of each group of the last axis.
Value run_of_each_group(Value x, int64_t groups, int64_t start, const Dim& length) {
  Shape shape = x.shape();
  shape.back() = groups * length;
  if (groups > 1)
    x = reshape(x, {product(std::span(shape).first(x.rank() - 1)), groups, floor_div(x.size(-1), groups)});
  return reshape(slice(cast(x, DType::f32), -1, start, length), shape);
}

/// A MatMul or a Conv of integers, as a sum of exact ones in floats that each take some of the last axis.
Value multiply_quantized_as_floats(Value result, const Uses& /*uses*/) {
  const auto* conv = result.as<ops::Conv>();
  if ((!conv && !result.as<ops::MatMul>()) || result.dtype() != DType::i32) return {};
  const Values& operands = result.node->inputs;
  const Dim& depth = operands[1].size(-1);
  const int64_t taps = conv ? product(conv->window.taps) : 1;
  const int64_t longest = taps == 9 ? too_few_for_winograd : exact_depth / taps;
  if (operands.size() != 2 || !depth.is_constant() || !known_at_most(depth, most_runs * longest)) return {};
  if (!std::ranges::all_of(operands, is_centered_byte)) return {};

  Value sum;
  for (int64_t start = 0; start < depth.constant(); start += longest) {
    const Dim length = min(depth - start, longest);
    const Value a = run_of_each_group(operands[0], conv ? conv->groups : 1, start, length);
    const Value part = cast(redo(result, {a, run_of_each_group(operands[1], 1, start, length)}), DType::i32);
    sum = sum ? sum + part : part;
  }
  return sum;
}

Value multiply_odd_shapes_as_floats(Value result, const Uses& uses) {
  return is_quantized_gemm(*result.node) && !has_integer_kernel(*result.node) ? quantized_gemm_in_floats(result, uses)
                                                                              : Value();
}

/// The integer kernel takes whole words, so zeros fill the last. It pays for a stem's three channels too.
Value pad_depth_to_words(Value result, const Uses& uses) {
  if (!is_quantized_gemm(*result.node)) return {};
  Values inputs = result.node->inputs;
  const auto* conv = result.as<ops::Conv>();
  const Dim& depth = inputs[1].size(-1);
  const bool lacks_part = depth.is_constant() && !depth.is_multiple_of(bytes_per_word);
  if (!lacks_part || !is_integer(inputs[1].dtype()) || !uses.is_fixed(inputs[1]) || (conv && conv->groups > 1))
    return {};
  const int64_t missing = bytes_per_word - depth.constant() % bytes_per_word;
  for (Value& operand : std::span(inputs).first(2)) {
    const Shape before(operand.rank(), 0);
    Shape after = before;
    after.back() = missing;
    operand = add_op(ops::Pad{before, after}, {operand, scalar(*result.node->graph, operand.dtype(), 0)});
  }
  return redo(result, inputs);
}

/// A zero point of the weights calls for the sum of each window, which a filter of ones gives. Summing each pixel's
/// channels first reads them once, and not once for each tap.
Value sum_pixels_before_windows(Value result, const Uses& /*uses*/) {
  const auto* conv = result.as<ops::Conv>();
  if (!conv || !is_quantized_gemm(*result.node) || conv->transposed || result.size(-1) != 1) return {};
  const Values& inputs = result.node->inputs;
  const int64_t taps = product(conv->window.taps);
  const bool is_exact = is_integer(inputs[0].dtype()) && known_at_most(inputs[1].type().count(), largest_exact_window);
  if (taps == 1 || !is_exact || uniform_value(inputs[1]) != 1) return {};

  Graph& graph = *result.node->graph;
  const auto one_column = [&](double number) { return broadcast(scalar(graph, DType::f32, number), {1}); };
  const Value ones = broadcast(scalar(graph, DType::i8, 1), {1, inputs[0].size(-1)});
  const Value pixels = add_op(ops::MatMul{}, {inputs[0], ones, one_column(0), one_column(1)});
  return add_op(ops::Pool{conv->window, Reduction::sum}, {pixels}) * inputs[3] + inputs[2];
}

/// The quantised GEMM that `narrow` is an f16 copy of, for its one reader; else null.
Value product_behind(Value narrow, const Uses& uses) {
  const bool is_copy = narrow.as<ops::Cast>() && narrow.dtype() == DType::f16 && uses.count(narrow) == 1;
  return is_copy && is_quantized_gemm(*narrow.input(0).node) ? narrow.input(0) : Value();
}

/// A GPU keeps the branches of a residual sum in 16 bits. Here the conversions would cost more than they save.
Value keep_sums_wide(Value result, const Uses& uses) {
  if (!result.as<ops::Cast>() || result.dtype() != DType::f32) return {};
  const Value narrow = result.input(0);
  if (!is_a(Function::add, narrow) || uses.count(narrow) > 1) return product_behind(narrow, uses);
  const Value left = product_behind(narrow.input(0), uses);
  const Value right = product_behind(narrow.input(1), uses);
  if (!left || !right) return {};
  merge_origins(narrow, result);
  return left + right;
}

bool is_quantized_max_pool(const Node& node) {
  const auto* pool = node.op.as<ops::Pool>();
  return pool && pool->reduction == Reduction::max && is_quantized(node.types[0].dtype) &&
         is_integer(node.types[0].dtype);
}

/// Rounding keeps the order, so the kernel before a max pool can store bytes. A GPU pools those floats on the chip.
Value quantize_before_pool(Value result, const Uses& uses) {
  const std::optional<Unrounded> steps = is_integer(result.dtype()) ? Unrounded::of(result) : std::nullopt;
  const std::optional<Scaled> scaled =
      steps && is_a(Function::mul, steps->count) ? as_scaled(steps->count) : std::nullopt;
  if (!scaled || scaled->factor < 0 || (steps->zero && steps->zero.rank() > 0)) return {};
  const Value pooled = scaled->value.as<ops::Cast>() ? scaled->value.input(0) : scaled->value;
  const auto* pool = pooled.as<ops::Pool>();
  if (!pool || pool->reduction != Reduction::max || !pooled.size(-1).is_multiple_of(bytes_per_word)) return {};
  const auto has_one_reader = [&](Value value) { return uses.count(value) == 1; };
  if (!std::ranges::all_of(Values{steps->count, scaled->value, pooled, pooled.input(0)}, has_one_reader)) return {};
  merge_origins(pooled, result);
  const Value count = cast(pooled.input(0), DType::f32) * scaled->factor;
  return redo(pooled, {Unrounded{count, steps->zero}.as(result.dtype())});
}

Value pool_quantized_as_floats(Value result, const Uses& /*uses*/) {
  if (!is_quantized_max_pool(*result.node) || pools_whole_words(*result.node)) return {};
  return Unrounded{redo(result, {cast(result.input(0), DType::f32)})}.as(result.dtype());
}

}  // namespace

bool has_integer_kernel(const Node& product) {
  const Value weights = product.inputs[1];
  const auto* conv = product.op.as<ops::Conv>();
  // The correction for signed inputs is a sum over all the taps, but a phase of a transposed window meets only some.
  if (conv && conv->transposed && product.inputs[0].dtype() == DType::i8) return false;
  return is_integer(weights.dtype()) && weights.size(-1).is_multiple_of(bytes_per_word) &&
         (conv || weights.rank() == 2);
}

bool pools_whole_words(const Node& node) {
  return is_quantized_max_pool(node) && node.inputs[0].size(-1).is_multiple_of(bytes_per_word);
}

std::vector<Rule> quantized_rules() {
  return {rule("multiply-quantized-as-floats", multiply_quantized_as_floats),
          rule("keep-sums-wide", keep_sums_wide),
          rule("quantize-before-pool", quantize_before_pool),
          rule("pool-quantized-as-floats", pool_quantized_as_floats),
          rule("sum-pixels-before-windows", sum_pixels_before_windows),
          rule("pad-depth-to-words", pad_depth_to_words),
          rule("quantized-gemm-in-floats", multiply_odd_shapes_as_floats)};
}

}  // namespace ingot::cpu
