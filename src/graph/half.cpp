#include "graph/half.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"

namespace ingot {
namespace {

constexpr int absent = -1;

struct Format {
  int mantissa_bits;
  int bias;
  int sign;
  /// Codes of magnitudes.
  int largest;
  int infinity;
  /// Where this equals `sign`, NaN has taken the place of negative zero.
  int nan;
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::f8e4m3: return {3, 7, 0x80, 0x7e, absent, 0x7f};
    case DType::f8e4m3fnuz: return {3, 8, 0x80, 0x7f, absent, 0x80};
    case DType::f8e5m2: return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::f8e5m2fnuz: return {2, 16, 0x80, 0x7f, absent, 0x80};
    case DType::f4e2m1: return {1, 1, 0x8, 0x7, absent, absent};
    default: fail(Fault::internal, "{} is not a small float", dtype);
  }
}

/// For the exponents of normal doubles. The C library's functions are many times slower.
double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }
int exponent_of(double magnitude) { return static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023; }

}  // namespace

float from_small_float(DType dtype, uint8_t bits) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  if (dtype == DType::f8e8m0) return bits == 0xff ? nan : std::ldexp(1.0F, bits - 127);
  const Format format = format_of(dtype);
  const int code = bits & (format.sign - 1);
  const float sign = (bits & format.sign) != 0 ? -1 : 1;
  if (code == format.infinity) return sign * std::numeric_limits<float>::infinity();
  if (bits == format.nan || code > format.largest) return nan;
  const int exponent = std::max(code >> format.mantissa_bits, 1);
  const int mantissa = code - ((exponent - 1) << format.mantissa_bits);
  return sign * static_cast<float>(mantissa * power_of_two(exponent - format.bias - format.mantissa_bits));
}

uint8_t to_small_float(DType dtype, double value) {
  const double magnitude = std::abs(value);
  if (dtype == DType::f8e8m0) {
    if (!std::isfinite(value)) return 0xff;
    return magnitude == 0 ? 0 : std::clamp(std::ilogb(magnitude * (4.0 / 3)) + 127, 0, 0xff);
  }
  const Format format = format_of(dtype);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan == absent ? format.sign : sign | format.nan;

  const double finite = std::min(magnitude, 0x1p30);
  const int exponent = std::max(exponent_of(finite) + format.bias, 1);
  // Adding 2^52 lets the processor round to a whole number.
  const double scaled = finite * power_of_two(format.mantissa_bits + format.bias - exponent);
  const auto mantissa = static_cast<int>(scaled + 0x1p52 - 0x1p52);
  const int code = ((exponent - 1) << format.mantissa_bits) + mantissa;
  if (code == 0 && format.nan == format.sign) return 0;
  if (code <= format.largest) return sign | code;
  if (format.infinity != absent) return sign | format.infinity;
  return sign | (format.nan == absent ? format.largest : format.nan);
}

}  // namespace ingot
