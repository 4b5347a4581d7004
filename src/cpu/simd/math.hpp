#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/simd/vector.hpp"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

/// The coefficients start with the constant one.
template <typename... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

/// e^x = 2 half_power (1 + rest). Halving the power of two keeps it finite for as long as e^x is.
struct Exponential {
  Vector half_power;
  Vector rest;
};

HWY_INLINE Exponential split_exponential(Vector x) {
  // Adding this rounds to an integer n, and leaves the exponent field of 2^(n - 1) in the low bits.
  const Vector rounder = splat(0x1.8p23F + 126);
  constexpr float ln2_high = 0x1.63p-1F;
  constexpr auto ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);

  x = clamp(x, splat(-87.3F), splat(89));
  const Vector shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
  const Vector n = shifted - rounder;
  const Vector r = hn::NegMulAdd(n, splat(ln2_low), hn::NegMulAdd(n, splat(ln2_high), x));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(floats)>(), shifted));
  const Vector series = polynomial(r, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040);
  return {hn::BitCast(floats, exponent), hn::MulAdd(r * r, series, r)};
}

/// Results below 2e-38 become zero.
HWY_INLINE Vector exp(Vector x) {
  const Exponential e = split_exponential(x);
  return e.half_power * hn::MulAdd(e.rest, splat(2), splat(2));
}

HWY_INLINE Vector expm1(Vector x) {
  const Exponential e = split_exponential(x);
  return hn::CopySign(hn::MulAdd(e.half_power, e.rest, e.half_power - splat(0.5F)) * splat(2), x);
}

/// For x = 2^n m with m between the square roots of 1/2 and 2, this is n ln 2 + 2 atanh((m - 1) / (m + 1)).
HWY_INLINE Vector log(Vector x) {
  const hn::RebindToSigned<decltype(floats)> words;
  const auto is_subnormal = x < splat(std::numeric_limits<float>::min());
  const auto bits = hn::BitCast(words, hn::IfThenElse(is_subnormal, x * splat(0x1p23F), x));
  const auto exponent = hn::ShiftRight<23>(bits - hn::BitCast(words, splat(std::numbers::sqrt2_v<float> / 2)));
  const Vector m = hn::BitCast(floats, bits - hn::ShiftLeft<23>(exponent));
  const Vector n = hn::ConvertTo(floats, exponent) - hn::IfThenElseZero(is_subnormal, splat(23));
  const Vector s = (m - splat(1)) / (m + splat(1));
  const Vector of_m = s * polynomial(s * s, 2.F, 2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9);
  const Vector at_the_ends =
      hn::IfThenElse(x == splat(0), splat(-infinity), hn::IfThenElse(x < splat(0), splat(NAN), x));
  return hn::IfThenElse(hn::And(splat(0) < x, x < splat(infinity)),
                        hn::MulAdd(n, splat(std::numbers::ln2_v<float>), of_m), at_the_ends);
}

/// The quotient makes up for what 1 + x rounds away, as in theorem 4 of Goldberg's survey of floating point.
HWY_INLINE Vector log1p(Vector x) {
  const Vector sum = splat(1) + x;
  return hn::IfThenElse(hn::Or(sum == splat(1), x == splat(infinity)), x, log(sum) * (x / (sum - splat(1))));
}

/// A quicker e^x, for x up to 0. The polynomial is a minimax one for 2^f, within 1e-7.
HWY_INLINE Vector exp_of_negative(Vector x) {
  // Adding this rounds to an integer n, and leaves the exponent field of 2^n in the low bits.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector log2e = splat(std::numbers::log2e_v<float>);
  x = at_least(x, splat(-88));
  const Vector shifted = hn::MulAdd(x, log2e, rounder);
  const Vector f = hn::MulAdd(x, log2e, rounder - shifted);
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(floats)>(), shifted));
  return hn::BitCast(floats, exponent) *
         polynomial(f, 1.F, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151281F, 0.00132647272F);
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = exp_of_negative(hn::Or(x, splat(-0.F)));
  return hn::IfThenElse(x < splat(0), small, splat(1)) / (splat(1) + small);
}

/// By way of e^2x - 1, which does not cancel near zero.
HWY_INLINE Vector tanh(Vector x) {
  const Exponential e = split_exponential(hn::Abs(x) * splat(-2));
  const Vector half_expm1 = hn::MulAdd(e.half_power, e.rest, e.half_power - splat(0.5F));
  return hn::CopySign(half_expm1 / (half_expm1 + splat(1)), x);
}

/// For x >= 0, within 1.5e-7 before rounding: formula 7.1.26 of the Handbook of Mathematical Functions.
HWY_INLINE Vector erfc(Vector x) {
  const Vector t = splat(1) / hn::MulAdd(x, splat(0.3275911F), splat(1));
  return t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F) *
         exp_of_negative(hn::Neg(x * x));
}

HWY_INLINE Vector erf(Vector x) {
  const Vector series = polynomial(x * x, 1.F, -1.F / 3, 1.F / 10, -1.F / 42, 1.F / 216, -1.F / 1320);
  const Vector near_zero = x * splat(2 * std::numbers::inv_sqrtpi_v<float>) * series;
  return hn::IfThenElse(hn::Abs(x) < splat(0.5F), near_zero, hn::CopySign(splat(1) - erfc(hn::Abs(x)), x));
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = splat(0.5F) * erfc(hn::Abs(x) * splat(std::numbers::sqrt2_v<float> / 2));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

/// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr auto slope = static_cast<float>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * sigmoid(x * polynomial(x * x, slope, slope * 0.044715F));
}

/// Takes the library's result in the lanes where `x` is not below `limit`.
HWY_NOINLINE inline Vector with_far_angles(Vector near, Vector x, float limit, bool is_cosine) {
  float results[lanes];
  float angles[lanes];
  store(near, results);
  store(x, angles);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    if (!(std::abs(angles[lane]) < limit)) results[lane] = is_cosine ? std::cos(angles[lane]) : std::sin(angles[lane]);
  }
  return load(results);
}

/// sin(r + n pi) is sin(r), negated if n is odd. So is cos(r + (n - 1/2) pi).
template <bool is_cosine>
HWY_INLINE Vector sine_or_cosine(Vector x) {
  // Below the limit the turns have 13 bits, so their products with the first three parts of pi, which have 11, are
  // exact.
  constexpr float limit = is_cosine ? 8192 : 16384;
  constexpr std::array<float, 4> parts_of_pi = {0x1.92p1F, 0x1.fb4p-11F, 0x1.444p-23F, 0x1.68c234p-38F};
  const Vector rounder = splat(0x1.8p23F);
  const Vector phase = splat(is_cosine ? 0.5F : 0.F);
  const Vector shifted = hn::MulAdd(hn::Abs(x), splat(std::numbers::inv_pi_v<float>), phase) + rounder;
  const Vector turns = shifted - rounder - phase;
  Vector r = hn::Abs(x);
  for (const float part : parts_of_pi) r = hn::NegMulAdd(turns, splat(part), r);
  const Vector series =
      polynomial(r * r, -1.F / 6, 1.F / 120, -1.F / 5040, 1.F / 362880, -1.F / 39916800.F, 1.F / 6227020800.F);
  const Vector of_rest = clamp(hn::MulAdd(r * r * r, series, r), splat(-1), splat(1));
  const auto odd = hn::ShiftLeft<31>(hn::BitCast(hn::RebindToUnsigned<decltype(floats)>(), shifted));
  const Vector near = hn::Xor(of_rest, hn::Xor(hn::BitCast(floats, odd), hn::And(x, splat(is_cosine ? 0.F : -0.F))));
  return hn::AllTrue(floats, hn::Abs(x) < splat(limit)) ? near : with_far_angles(near, x, limit, is_cosine);
}

HWY_INLINE Vector sin(Vector x) { return sine_or_cosine<false>(x); }
HWY_INLINE Vector cos(Vector x) { return sine_or_cosine<true>(x); }

// NaN wins in both. On x86, Min and Max give their second operand if either is NaN.
HWY_INLINE Vector minimum(Vector a, Vector b) {
  if constexpr (HWY_ARCH_X86) return hn::IfThenElse(hn::IsNaN(a), a, hn::Min(a, b));
  return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b);
}

HWY_INLINE Vector maximum(Vector a, Vector b) {
  if constexpr (HWY_ARCH_X86) return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b));
  return hn::IfThenElse(hn::Or(b < a, hn::IsNaN(a)), a, b);
}

HWY_INLINE Vector add(Vector a, Vector b) { return a + b; }
HWY_INLINE Vector mul(Vector a, Vector b) { return a * b; }

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
