#include "graph/quantized.hpp"

#include <cmath>
#include <utility>

#include "graph/ops/matrix.hpp"

namespace ingot {
namespace {

/// Of the types that saturate.
std::optional<std::pair<double, double>> range_of(DType dtype) {
  if (is_integer(dtype)) {
    const double count = std::ldexp(1.0, bits_of(dtype));
    const double lowest = is_unsigned(dtype) ? 0 : -count / 2;
    return std::pair(lowest, lowest + count - 1);
  }
  switch (dtype) {
    case DType::f8e4m3: return std::pair(-448.0, 448.0);
    case DType::f8e4m3fnuz: return std::pair(-240.0, 240.0);
    case DType::f8e5m2:
    case DType::f8e5m2fnuz: return std::pair(-57344.0, 57344.0);
    default: return std::nullopt;
  }
}

Value f32_or_wider(Value x) { return x.dtype() == DType::f64 ? x : cast(x, DType::f32); }

/// The first operand of `value`, if this function makes it.
Value first_operand(Function function, Value value) {
  const auto* op = value ? value.as<ops::Elementwise>() : nullptr;
  return op != nullptr && op->function == function && value.input(0).shape() == value.shape() ? value.input(0)
                                                                                              : Value();
}

Value without_limit(Function function, Value value, double bound) {
  const Value operand = first_operand(function, value);
  return operand && scalar_of(value.input(1)) == bound ? operand : Value();
}

bool is_whole(Value zero) {
  const std::optional<double> number = scalar_of(zero);
  return number ? *number == std::round(*number) : zero.as<ops::Cast>() && is_integer(zero.input(0).dtype());
}

}  // namespace

bool is_quantized(DType dtype) { return dtype == DType::u8 || dtype == DType::i8 || dtype == DType::f8e4m3; }

bool is_quantized_gemm(const Node& node) {
  return node.inputs.size() == 4 && (node.op.as<ops::MatMul>() || node.op.as<ops::Conv>());
}

bool is_rounding_cast(Value value) {
  return value.as<ops::Cast>() && is_float(value.dtype()) && bits_of(value.dtype()) == 16 &&
         !is_quantized_gemm(*value.input(0).node);
}

Value saturating_cast(Value x, DType dtype) {
  const auto range = range_of(dtype);
  if (!range) return cast(x, dtype);
  const Value wide = bits_of(dtype) > 16 ? cast(x, DType::f64) : f32_or_wider(x);
  return cast(minimum(maximum(wide, range->first), range->second), dtype);
}

Value Unrounded::as(DType dtype) const {
  Value y = f32_or_wider(count);
  if (is_integer(dtype)) y = apply(Function::round, {y});
  if (zero && scalar_of(zero) != 0) y = y + cast(zero, y.dtype());
  return saturating_cast(y, dtype);
}

std::optional<Unrounded> Unrounded::of(Value quantized) {
  if (!quantized.as<ops::Cast>() || !is_quantized(quantized.dtype()) || quantized.input(0).dtype() != DType::f32)
    return std::nullopt;
  const auto [lowest, highest] = range_of(quantized.dtype()).value();
  const Value moved = without_limit(Function::max, without_limit(Function::min, quantized.input(0), highest), lowest);
  if (!moved) return std::nullopt;
  if (is_float(quantized.dtype())) return Unrounded{moved};
  if (const Value count = first_operand(Function::round, moved)) return Unrounded{count};
  const Value count = first_operand(Function::round, first_operand(Function::add, moved));
  return count && is_whole(moved.input(1)) ? std::optional(Unrounded{count, moved.input(1)}) : std::nullopt;
}

Value quantize(Value x, Value scale, Value zero, DType dtype) {
  return Unrounded{cast(x, DType::f32) / scale, zero}.as(dtype);
}

Value dequantize(Value quantized, Value scale, Value zero) {
  return centered(quantized, zero, DType::f32) * cast(scale, DType::f32);
}

Value centered(Value x, Value zero, DType dtype) { return zero ? cast(x, dtype) - cast(zero, dtype) : cast(x, dtype); }

}  // namespace ingot
