#pragma once

#include "cpu/simd/vector.hpp"

// Products for so few rows of `a` that their time is that of reading `b`, which is therefore read where it lies.
HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

inline constexpr int floats_of_line = 16;
inline constexpr int most_few_rows = 3;

/// Stores the sum of each vector's lanes, as far as there is room.
HWY_INLINE void store_four_sums(const Vector (&x)[4], float* to, int64_t room) {
  const Vector even = hn::InterleaveLower(floats, x[0], x[2]) + hn::InterleaveUpper(floats, x[0], x[2]);
  const Vector odd = hn::InterleaveLower(floats, x[1], x[3]) + hn::InterleaveUpper(floats, x[1], x[3]);
  float parts[lanes];
  store(hn::InterleaveLower(floats, even, odd) + hn::InterleaveUpper(floats, even, odd), parts);
  const hn::Full128<float> quad;
  auto sums = hn::LoadU(quad, parts);
  INGOT_UNROLL for (int at = 4; at < lanes; at += 4) sums += hn::LoadU(quad, parts + at);
  if (HWY_LIKELY(room >= 4)) return hn::StoreU(sums, quad, to);
  hn::StoreU(sums, quad, parts);
  std::memcpy(to, parts, room * sizeof(float));
}

template <int rows>
HWY_INLINE void add_dots(Vector (&sums)[rows][4], const float* const (&a)[rows], const float* const (&b)[4], int64_t k,
                         int64_t available) {
  Vector factors[rows];
  INGOT_UNROLL for (int r = 0; r < rows; ++r) factors[r] = load(a[r] + k, available);
  INGOT_UNROLL for (int j = 0; j < 4; ++j) {
    const Vector weights = load(b[j] + k, available);
    INGOT_UNROLL for (int r = 0; r < rows; ++r) sums[r][j] = hn::MulAdd(factors[r], weights, sums[r][j]);
  }
}

template <int rows>
HWY_NOINLINE void dot_rows_tile(const Multiply& m, int64_t row) {
  const float* a[rows];
  INGOT_UNROLL for (int r = 0; r < rows; ++r) a[r] = m.a + m.a_rows[row + r];
  const float* next = m.next_b;
  for (int64_t column = 0; column < m.columns; column += 4) {
    const float* b[4];
    Vector sums[rows][4];
    INGOT_UNROLL for (int j = 0; j < 4; ++j) {
      b[j] = m.b + std::min(column + j, m.columns - 1) * m.b_pitch;
      INGOT_UNROLL for (int r = 0; r < rows; ++r) sums[r][j] = splat(0);
    }
    int64_t k = 0;
    for (; k + floats_of_line <= m.depth; k += floats_of_line) {
      INGOT_UNROLL for (int j = 0; j < 4; ++j) __builtin_prefetch(next + j * floats_of_line, 0, 2);
      next += 4 * floats_of_line;
      INGOT_UNROLL for (int at = 0; at < floats_of_line; at += lanes) add_dots(sums, a, b, k + at, lanes);
    }
    for (; k < m.depth; k += lanes) add_dots(sums, a, b, k, m.depth - k);
    INGOT_UNROLL for (int r = 0; r < rows; ++r)
        store_four_sums(sums[r], m.c + m.c_rows[row + r] + column, m.columns - column);
  }
}

template <int rows, int vectors>
HWY_INLINE void mix_columns(const Multiply& m, int64_t row, int64_t column) {
  const float* a[rows];
  Vector sums[rows][vectors];
  INGOT_UNROLL for (int r = 0; r < rows; ++r) {
    a[r] = m.a + m.a_rows[row + r];
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) sums[r][v] =
        m.accumulate ? load(m.c + m.c_rows[row + r] + column + v * lanes) : splat(0);
  }
  const float* next = m.next_b + column * m.depth;
  const float* b = m.b + column;
  for (int64_t k = 0; k < m.depth; ++k, b += m.b_pitch, next += vectors * lanes) {
    INGOT_UNROLL for (int at = 0; at < vectors * lanes; at += floats_of_line) __builtin_prefetch(next + at, 0, 2);
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
      const Vector values = load(b + v * lanes);
      INGOT_UNROLL for (int r = 0; r < rows; ++r) sums[r][v] = hn::MulAdd(splat(a[r][k]), values, sums[r][v]);
    }
  }
  INGOT_UNROLL for (int r = 0; r < rows; ++r) {
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) store(sums[r][v], m.c + m.c_rows[row + r] + column + v * lanes);
  }
}

template <int rows>
HWY_NOINLINE void mix_rows_tile(const Multiply& m, int64_t row) {
  int64_t column = 0;
  for (; column + 4 * lanes <= m.columns; column += 4 * lanes) mix_columns<rows, 4>(m, row, column);
  if (column < m.columns) mix_columns<rows, 2>(m, row, column);
}

/// Takes the tiles for one, two and three rows.
template <auto... tiles>
void by_few_rows(const Multiply& m) {
  constexpr void (*tile[])(const Multiply&, int64_t) = {tiles...};
  for (int64_t row = 0; row < m.rows;) {
    const int64_t left = m.rows - row;
    const int64_t rows = left == most_few_rows + 1 ? 2 : std::min<int64_t>(left, most_few_rows);
    tile[rows - 1](m, row);
    row += rows;
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
