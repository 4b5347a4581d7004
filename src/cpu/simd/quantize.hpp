#pragma once

#include "cpu/simd/vector.hpp"

// Between floats and bytes.
HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

inline constexpr hn::RebindToSigned<decltype(floats)> integers;

template <typename Byte>
HWY_INLINE Vector load_bytes(const Byte* from) {
  return hn::ConvertTo(floats, hn::PromoteTo(integers, hn::LoadU(hn::Rebind<Byte, decltype(floats)>(), from)));
}

/// Stores round(x) + zero, which is within the range of a byte of either sign.
HWY_INLINE void store_bytes(Vector x, int32_t zero, void* to) {
  const hn::RebindToUnsigned<decltype(floats)> words;
  const hn::Rebind<uint8_t, decltype(floats)> bytes;
  // Adding this leaves the rounded number in the lowest bits.
  const auto rounded = hn::BitCast(words, x + splat(0x1.8p23F)) + hn::Set(words, zero);
  hn::StoreU(hn::TruncateTo(bytes, rounded), bytes, static_cast<uint8_t*>(to));
}

template <typename Byte>
HWY_INLINE void widen_bytes(const Byte* from, float* to) {
  store(load_bytes(from), to);
}

/// Rounds and saturates. NaN becomes 0.
template <typename Byte>
HWY_INLINE void quantize_to_bytes(const float* from, Byte* to) {
  const Vector x = load(from);
  const Vector number = hn::IfThenElseZero(x == x, x);  // NOLINT(misc-redundant-expression)
  store_bytes(clamp(number, splat(hwy::LimitsMin<Byte>()), splat(hwy::LimitsMax<Byte>())), 0, to);
}

HWY_INLINE Vector bounded(Vector x, const Requantize::Rounding& rounding) {
  return clamp(x, splat(rounding.low), splat(rounding.high));
}

HWY_INLINE Vector widened(Vector x, const Requantize::Widening& widening) {
  return (x - splat(widening.zero)) * splat(widening.factor);
}

HWY_INLINE Vector load_addend(const Requantize& how, int64_t offset) {
  using enum Requantize::Addend;
  if (how.addend_type == u8) return load_bytes(static_cast<const uint8_t*>(how.addend) + offset);
  if (how.addend_type == i8) return load_bytes(static_cast<const int8_t*>(how.addend) + offset);
  return load(static_cast<const float*>(how.addend) + offset);
}

/// Stores a whole vector at `offset` in the result.
HWY_INLINE void store_requantized(Vector x, const Requantize& how, int64_t offset) {
  if (how.passes_through_byte) {
    x = widened(hn::Round(bounded(x, how.into_byte)) + splat(static_cast<float>(how.into_byte.zero)), how.out_of_byte);
  }
  if (how.addend != nullptr) x += widened(load_addend(how, offset), how.of_addend);
  store_bytes(bounded(x, how.of_result), how.of_result.zero, how.result + offset);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
