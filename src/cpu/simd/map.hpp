#pragma once

#include "cpu/simd/math.hpp"
#include "cpu/simd/quantized.hpp"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

HWY_INLINE Vector truth(hn::Mask<decltype(floats)> mask) { return hn::IfThenElseZero(mask, splat(1)); }

HWY_INLINE Vector neg(Vector x) { return hn::Neg(x); }
HWY_INLINE Vector abs(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector sign(Vector x) { return hn::IfThenElse(splat(0) < hn::Abs(x), hn::CopySign(splat(1), x), x); }
HWY_INLINE Vector floor(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector ceil(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector round(Vector x) { return hn::Round(x); }
HWY_INLINE Vector sqrt(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector is_nan(Vector x) { return truth(hn::IsNaN(x)); }
HWY_INLINE Vector is_zero(Vector x) { return truth(x == splat(0)); }
HWY_INLINE Vector sub(Vector a, Vector b) { return a - b; }
HWY_INLINE Vector div(Vector a, Vector b) { return a / b; }
HWY_INLINE Vector mul_add(Vector a, Vector b, Vector c) { return hn::MulAdd(a, b, c); }
HWY_INLINE Vector equal(Vector a, Vector b) { return truth(a == b); }
HWY_INLINE Vector unequal(Vector a, Vector b) { return truth(hn::Not(a == b)); }
HWY_INLINE Vector less(Vector a, Vector b) { return truth(a < b); }
HWY_INLINE Vector less_equal(Vector a, Vector b) { return truth(a <= b); }
HWY_INLINE Vector select(Vector condition, Vector a, Vector b) { return hn::IfThenElse(condition == splat(0), b, a); }

/// Applies `function` to the listed operands.
template <auto function, int... operand>
void map(const Map& block) {
  const Map m = block;  // A copy, which the stores cannot change.
  for (int64_t row = 0; row < m.rows; ++row) {
    const float* const in[] = {m.in[operand].row<float>(row)...};
    float* out = static_cast<float*>(m.out) + row * m.out_pitch;
    int64_t at = 0;
    for (; at + lanes <= m.columns; at += lanes) {
      store(function(load(in[operand] + (at & m.in[operand].mask))...), out + at);
    }
    if (const int64_t left = m.columns - at; left > 0) {
      store(function(load(in[operand] + (at & m.in[operand].mask), left)...), out + at, left);
    }
  }
}

template <typename From, typename To>
HWY_INLINE void convert_vector(const From* from, To* to) {
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  if constexpr (sizeof(From) == 1) {
    widen_bytes(from, to);
  } else if constexpr (sizeof(To) == 1) {
    store_saturated(load(from), to);
  } else if constexpr (sizeof(From) < sizeof(To)) {
    store(hn::PromoteTo(floats, hn::LoadU(halves, from)), to);
  } else {
    hn::StoreU(hn::DemoteTo(halves, load(from)), halves, to);
  }
}

template <typename From, typename To>
void convert(const Map& block) {
  const Map m = block;
  for (int64_t row = 0; row < m.rows; ++row) {
    const From* in = m.in[0].row<From>(row);
    To* out = static_cast<To*>(m.out) + row * m.out_pitch;
    int64_t at = 0;
    for (; at + lanes <= m.columns; at += lanes) convert_vector(in + (at & m.in[0].mask), out + at);
    if (at == m.columns) continue;
    From last_in[lanes] = {};
    To last_out[lanes];
    std::memcpy(last_in, in + (at & m.in[0].mask), (m.columns - at) * sizeof(From));
    convert_vector(last_in, last_out);
    std::memcpy(out + at, last_out, (m.columns - at) * sizeof(To));
  }
}

inline void quantize_to_u8(const Map& block) {
  const Map m = block;
  for (int64_t row = 0; row < m.rows; ++row) {
    const float* const in[] = {m.in[0].row<float>(row), m.in[1].row<float>(row), m.in[2].row<float>(row)};
    uint8_t* out = static_cast<uint8_t*>(m.out) + row * m.out_pitch;
    int64_t at = 0;
    for (; at + lanes <= m.columns; at += lanes) {
      const Vector steps = hn::Round(load(in[0] + (at & m.in[0].mask)) / load(in[1] + (at & m.in[1].mask)));
      store_saturated(hn::Floor(steps + load(in[2] + (at & m.in[2].mask))), out + at);
    }
    if (const int64_t left = m.columns - at; left > 0) {
      const Vector steps = hn::Round(load(in[0] + (at & m.in[0].mask), left) / load(in[1] + (at & m.in[1].mask), left));
      uint8_t last[lanes];
      store_saturated(hn::Floor(steps + load(in[2] + (at & m.in[2].mask), left)), last);
      std::memcpy(out + at, last, left);
    }
  }
}

inline constexpr VectorFunctions vector_functions = {
    .neg = map<neg, 0>,
    .abs = map<abs, 0>,
    .sign = map<sign, 0>,
    .floor = map<floor, 0>,
    .ceil = map<ceil, 0>,
    .round = map<round, 0>,
    .sqrt = map<sqrt, 0>,
    .exp = map<exp, 0>,
    .expm1 = map<expm1, 0>,
    .log = map<log, 0>,
    .log1p = map<log1p, 0>,
    .erf = map<erf, 0>,
    .tanh = map<tanh, 0>,
    .sigmoid = map<sigmoid, 0>,
    .gelu = map<gelu, 0>,
    .gelu_tanh = map<gelu_tanh, 0>,
    .sin = map<sin, 0>,
    .cos = map<cos, 0>,
    .is_nan = map<is_nan, 0>,
    .is_zero = map<is_zero, 0>,
    .add = map<add, 0, 1>,
    .sub = map<sub, 0, 1>,
    .mul = map<mul, 0, 1>,
    .div = map<div, 0, 1>,
    .min = map<minimum, 0, 1>,
    .max = map<maximum, 0, 1>,
    .equal = map<equal, 0, 1>,
    .unequal = map<unequal, 0, 1>,
    .less = map<less, 0, 1>,
    .less_equal = map<less_equal, 0, 1>,
    .select = map<select, 0, 1, 2>,
#if HWY_TARGET != HWY_SSE4
    .from_half = convert<hwy::float16_t, float>,
    .to_half = convert<float, hwy::float16_t>,
#endif
    .from_u8 = convert<uint8_t, float>,
    .from_i8 = convert<int8_t, float>,
    .to_u8 = convert<float, uint8_t>,
    .to_i8 = convert<float, int8_t>,
    .quantize_to_u8 = quantize_to_u8,
    .mul_add = map<mul_add, 0, 1, 2>,
    .flip_signs = map<flip_signs, 0>,
};

/// Four floats from every fourth row, as many as fill a vector.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* from, int64_t pitch) {
  constexpr int64_t count = hn::MaxLanes(Tag());
  if constexpr (count == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, from + count / 2 * pitch, pitch), load_quads(half, from, pitch));
  }
}

/// Fills one vector's columns of `to`, four rows at a time.
template <typename Tag>
HWY_INLINE void transpose_quads(Tag tag, const float* from, int64_t from_pitch, float* to, int64_t to_pitch,
                                int64_t rows) {
  for (int64_t row = 0; row < rows; row += 4, from += 4, to += 4 * to_pitch) {
    const auto a = load_quads(tag, from, from_pitch);
    const auto b = load_quads(tag, from + from_pitch, from_pitch);
    const auto c = load_quads(tag, from + 2 * from_pitch, from_pitch);
    const auto d = load_quads(tag, from + 3 * from_pitch, from_pitch);
    const auto ac_low = hn::InterleaveLower(tag, a, c);
    const auto bd_low = hn::InterleaveLower(tag, b, d);
    const auto ac_high = hn::InterleaveUpper(tag, a, c);
    const auto bd_high = hn::InterleaveUpper(tag, b, d);
    hn::StoreU(hn::InterleaveLower(tag, ac_low, bd_low), tag, to);
    hn::StoreU(hn::InterleaveUpper(tag, ac_low, bd_low), tag, to + to_pitch);
    hn::StoreU(hn::InterleaveLower(tag, ac_high, bd_high), tag, to + 2 * to_pitch);
    hn::StoreU(hn::InterleaveUpper(tag, ac_high, bd_high), tag, to + 3 * to_pitch);
  }
}

inline void transpose(const float* from, int64_t from_pitch, float* to, int64_t to_pitch, int64_t rows,
                      int64_t columns) {
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / 4 * 4;
  int64_t done = 0;
  for (; done + lanes <= columns; done += lanes) {
    transpose_quads(floats, from + done * from_pitch, from_pitch, to + done, to_pitch, whole_rows);
  }
  for (; done < whole_columns; done += 4) {
    transpose_quads(hn::Full128<float>(), from + done * from_pitch, from_pitch, to + done, to_pitch, whole_rows);
  }
  for (int64_t column = whole_rows == rows ? whole_columns : 0; column < columns; ++column) {
    for (int64_t row = column < whole_columns ? whole_rows : 0; row < rows; ++row) {
      std::memcpy(to + row * to_pitch + column, from + column * from_pitch + row, sizeof(float));
    }
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
