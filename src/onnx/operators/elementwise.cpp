#include "graph/ops/ordering.hpp"
#include "onnx/rounding.hpp"
#include "onnx/strings.hpp"

namespace ingot::onnx {
namespace {

template <Function function>
Value unary(Call& in) {
  return apply(function, {in[0]});
}

template <Function function>
Value binary(Call& in) {
  return apply(function, in[0], in[1]);
}

template <Function function>
Value swapped(Call& in) {
  return apply(function, in[1], in[0]);
}

template <Function function>
Value chained(Call& in) {
  return chain(function, in.tensors());
}

Value mean(Call& in) { return chained<Function::add>(in) / static_cast<double>(in.input_count()); }

Value reciprocal(Call& in) { return 1 / in[0]; }

Value erf(Call& in) {
  const Value x = in[0];
  return cast(apply(Function::erf, {is_float(x.dtype()) ? x : at_least_f32(x)}), x.dtype());
}

Value power(Call& in) {
  const Value base = in[0];
  const Value exponent = in[1];
  const DType common = is_float(base.dtype()) || !is_float(exponent.dtype()) ? base.dtype() : DType::f64;
  const Value typed = constant_of(exponent) && scalar_of(exponent) && is_float(common)
                          ? raise_rank(scalar(in.graph(), common, *scalar_of(exponent)), exponent.rank())
                          : cast(exponent, common);
  return cast(apply(Function::pow, cast(base, common), typed), base.dtype());
}

Value mod(Call& in) { return in.flag("fmod") ? in[0] % in[1] : modulo(in[0], in[1]); }

Value bit_shift(Call& in) {
  const bool left = in.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return apply(left ? Function::shift_left : Function::shift_right, in[0], in[1]);
}

Value is_inf(Call& in) {
  const Value x = at_least_f32(in[0]);
  const bool positive = in.flag("detect_positive", true);
  const bool negative = in.flag("detect_negative", true);
  if (positive && negative) return equal(abs(x), infinity);
  if (positive || negative) return equal(x, positive ? infinity : -infinity);
  return filled(in.graph(), DType::boolean, x.shape());
}

Value where(Call& in) { return select(in[0], in[1], in[2]); }

Value clip(Call& in) {
  Value x = in[0];
  if (in.has("min")) x = maximum(x, in.number("min"));
  if (in.has("max")) x = minimum(x, in.number("max"));
  if (in.has(1)) x = maximum(x, as_scalar(in[1]));
  if (in.has(2)) x = minimum(x, as_scalar(in[2]));
  return x;
}

Value cast_as_told(Call& in, DType dtype) {
  if (holds_strings(in.any(0))) {
    return dtype == DType::string ? in.any(0) : add_text(in, {.work = TextWork::parse, .to = dtype}, {in.any(0)})[0];
  }
  if (dtype == DType::string) return add_text(in, {TextWork::print}, {in[0]})[0];
  const bool saturate = in.flag("saturate", true);
  if (dtype == DType::f8e8m0)
    return to_power_of_two(in[0], in.choice("round_mode", {"up", "down", "nearest"}), saturate);
  // The specification leaves a float that is too large for an integer open. ONNX's tests wrapped it, and now saturate.
  const bool is_narrow_integer = in.opset() >= 28 && bits_of(dtype) < 8 && is_float(in[0].dtype());
  return saturate && (is_float(dtype) || is_narrow_integer) ? saturating_cast(in[0], dtype) : cast(in[0], dtype);
}

Value cast_to(Call& in) { return cast_as_told(in, in.dtype("to")); }
Value cast_like(Call& in) { return cast_as_told(in, in.any(1).dtype()); }

Value bit_cast(Call& in) {
  const DType dtype = in.dtype("to");
  return dtype == in[0].dtype() ? in[0] : add_op(ops::Reinterpret{dtype}, {in[0]});
}

Value identity(Call& in) { return in.any(0); }

constexpr Operator elementwise_table[] = {
    {"Abs", unary<Function::abs>, 1},
    {"Acos", unary<Function::acos>, 1},
    {"Acosh", unary<Function::acosh>, 1},
    {"Add", binary<Function::add>, 2},
    {"And", binary<Function::bit_and>, 2},
    {"Asin", unary<Function::asin>, 1},
    {"Asinh", unary<Function::asinh>, 1},
    {"Atan", unary<Function::atan>, 1},
    {"Atanh", unary<Function::atanh>, 1},
    {"BitCast", bit_cast, 1, "to"},
    {"BitShift", bit_shift, 2, "direction"},
    {"BitwiseAnd", binary<Function::bit_and>, 2},
    {"BitwiseNot", unary<Function::invert>, 1},
    {"BitwiseOr", binary<Function::bit_or>, 2},
    {"BitwiseXor", binary<Function::bit_xor>, 2},
    {"Cast", cast_to, 1, "round_mode saturate to"},
    {"CastLike", cast_like, 2, "round_mode saturate"},
    {"Ceil", unary<Function::ceil>, 1},
    {"Clip", clip, 3, "max min"},
    {"Cos", unary<Function::cos>, 1},
    {"Cosh", unary<Function::cosh>, 1},
    {"Div", binary<Function::div>, 2},
    {"Equal", binary<Function::equal>, 2},
    {"Erf", erf, 1},
    {"Exp", unary<Function::exp>, 1},
    {"Expm1", unary<Function::expm1>, 1},
    {"Floor", unary<Function::floor>, 1},
    {"Greater", swapped<Function::less>, 2},
    {"GreaterOrEqual", swapped<Function::less_equal>, 2},
    {"Identity", identity, 1},
    {"IsInf", is_inf, 1, "detect_negative detect_positive"},
    {"IsNaN", unary<Function::is_nan>, 1},
    {"Less", binary<Function::less>, 2},
    {"LessOrEqual", binary<Function::less_equal>, 2},
    {"Log", unary<Function::log>, 1},
    {"Log1p", unary<Function::log1p>, 1},
    {"Max", chained<Function::max>, any_number},
    {"Mean", mean, any_number},
    {"Min", chained<Function::min>, any_number},
    {"Mod", mod, 2, "fmod"},
    {"Mul", binary<Function::mul>, 2},
    {"Neg", unary<Function::neg>, 1},
    {"Not", unary<Function::invert>, 1},
    {"Or", binary<Function::bit_or>, 2},
    {"Pow", power, 2},
    {"Reciprocal", reciprocal, 1},
    {"Round", unary<Function::round>, 1},
    {"Sigmoid", unary<Function::sigmoid>, 1},
    {"Sign", unary<Function::sign>, 1},
    {"Sin", unary<Function::sin>, 1},
    {"Sinh", unary<Function::sinh>, 1},
    {"Sqrt", unary<Function::sqrt>, 1},
    {"Sub", binary<Function::sub>, 2},
    {"Sum", chained<Function::add>, any_number},
    {"Tan", unary<Function::tan>, 1},
    {"Tanh", unary<Function::tanh>, 1},
    {"Where", where, 3},
    {"Xor", binary<Function::bit_xor>, 2},
};

}  // namespace

Operators elementwise_operators() { return elementwise_table; }

}  // namespace ingot::onnx
