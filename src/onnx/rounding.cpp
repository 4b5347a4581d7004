#include "onnx/rounding.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "onnx/arithmetic.hpp"

namespace ingot::onnx {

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
