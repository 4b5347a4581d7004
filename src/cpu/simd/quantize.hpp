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
HWY_INLINE void store_saturated(Vector x, Byte* to) {
  const Vector number = hn::IfThenElseZero(x == x, x);  // NOLINT(misc-redundant-expression)
  store_bytes(clamp(number, splat(hwy::LimitsMin<Byte>()), splat(hwy::LimitsMax<Byte>())), 0, to);
}

HWY_INLINE Vector bounded(Vector x, const Requantize::Rounding& rounding) {
  return clamp(x, splat(rounding.low), splat(rounding.high));
}

HWY_INLINE Vector widened(Vector x, const Requantize::Widening& widening) {
  return (x - splat(widening.zero)) * splat(widening.factor);
}

template <typename Byte, int count>
HWY_INLINE void add_widened(Vector (&x)[count], const Byte* from, const Requantize::Widening& widening) {
  INGOT_UNROLL for (int v = 0; v < count; ++v) x[v] += widened(load_bytes(from + v * lanes), widening);
}

/// Stores whole vectors from `offset` in the result on. Several at once share the branches.
template <int count>
HWY_INLINE void store_requantized(Vector (&x)[count], const Requantize& how, int64_t offset) {
  using enum Requantize::Addend;
  if (how.passes_through_byte) {
    const Requantize::Widening back = {how.out_of_byte.zero - how.into_byte.zero, how.out_of_byte.factor};
    INGOT_UNROLL for (int v = 0; v < count; ++v) x[v] = widened(hn::Round(bounded(x[v], how.into_byte)), back);
  }
  if (how.addend_type == u8) add_widened(x, static_cast<const uint8_t*>(how.addend) + offset, how.of_addend);
  if (how.addend_type == i8) add_widened(x, static_cast<const int8_t*>(how.addend) + offset, how.of_addend);
  if (how.addend_type == f32) {
    const float* addend = static_cast<const float*>(how.addend) + offset;
    INGOT_UNROLL for (int v = 0; v < count; ++v) x[v] += widened(load(addend + v * lanes), how.of_addend);
  }
  INGOT_UNROLL for (int v = 0; v < count; ++v) {
    store_bytes(bounded(x[v], how.of_result), how.of_result.zero, how.result + offset + v * lanes);
  }
}

/// Asks for the memory that `store_requantized` will use for a few vectors.
HWY_INLINE void prefetch_requantized(const Requantize& how, int64_t offset, int vectors) {
  __builtin_prefetch(how.result + offset, 1);
  if (how.addend_type == Requantize::Addend::f32) {
    for (int v = 0; v < vectors; ++v) __builtin_prefetch(static_cast<const float*>(how.addend) + offset + v * lanes);
  } else if (how.addend != nullptr) {
    __builtin_prefetch(static_cast<const uint8_t*>(how.addend) + offset);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
