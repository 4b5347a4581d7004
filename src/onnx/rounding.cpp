#include "onnx/rounding.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "onnx/arithmetic.hpp"

namespace ingot::onnx {

Value saturating_cast(Value x, DType dtype) {
  if (is_integer(dtype)) {
    const double count = std::ldexp(1.0, bits_of(dtype));
    const double lowest = is_unsigned(dtype) ? 0 : -count / 2;
    return cast(clamp(bits_of(dtype) > 16 ? cast(x, DType::f64) : at_least_f32(x), lowest, lowest + count - 1), dtype);
  }
  double largest = 0;
  switch (dtype) {
    case DType::f8e4m3: largest = 448; break;
    case DType::f8e4m3fnuz: largest = 240; break;
    case DType::f8e5m2:
    case DType::f8e5m2fnuz: largest = 57344; break;
    default: return cast(x, dtype);
  }
  return cast(clamp(at_least_f32(x), -largest, largest), dtype);
}

Value to_power_of_two(Value x, std::string_view mode, bool saturate) {
  // The logarithm of an f32 that is not a power of two is much further than this from a whole number.
  constexpr double slack = 1e-10;
  const Value magnitude = abs(cast(x, DType::f64));
  const auto log2 = [](Value y) { return log(y) / std::numbers::ln2; };
  Value exponent = mode == "up" ? ceil(log2(magnitude) - slack)
                                : floor(log2(mode == "down" ? magnitude : magnitude * (4.0 / 3)) + slack);
  exponent = maximum(exponent, -127);
  exponent = saturate ? minimum(exponent, 127)
                      : select(less(127, exponent), std::numeric_limits<double>::quiet_NaN(), exponent);
  return cast(apply(Function::pow, 2, exponent), DType::f8e8m0);
}

}  // namespace ingot::onnx
