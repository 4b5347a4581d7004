#pragma once

#include "cpu/simd/quantize.hpp"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

inline constexpr int tile_rows = HWY_TARGET == HWY_AVX3 ? 8 : 6;
inline constexpr int panel_vectors = HWY_TARGET == HWY_NEON ? 4 : 2;
inline constexpr int64_t panel = panel_vectors * lanes;
/// With 32 registers a tile can span two panels, and then loads less for each product.
inline constexpr int most_panels = HWY_TARGET == HWY_AVX3 ? 2 : 1;
inline constexpr int wide_tile_rows = 6;

/// Walks through the panel that is needed next, so that it comes from memory while this one is in use.
struct Lookahead {
  uintptr_t address = 0;
  int64_t step = 0;

  template <int panels>
  HWY_INLINE void advance(int64_t panel_pitch) {
    INGOT_UNROLL for (int i = 0; i < panels; ++i) {
      __builtin_prefetch(reinterpret_cast<const void*>(address + i * panel_pitch * sizeof(float)), 0, 2);
    }
    address += step;
  }
};

/// What `multiply` does with the lanes. For the others, see quantized.hpp.
struct Floats {
  static constexpr bool has_scale = false;

  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sums) { return hn::MulAdd(a, b, sums); }
  static HWY_INLINE Vector add(Vector a, Vector b) { return a + b; }
};

HWY_INLINE Vector correction_at(const Multiply& m, int64_t column) {
  return load(m.corrections + column / panel * m.panel_pitch + column % panel);
}

/// Integer sums for the vector of columns from `column` on, as floats.
template <typename Lanes>
HWY_INLINE Vector scaled(Vector sums, const Multiply& m, int64_t column, int64_t room = lanes) {
  return Lanes::to_float(Lanes::add(sums, correction_at(m, column))) * load(m.scale + column, room);
}

/// The sums of a few rows and columns of the result. More than `panel_vectors` vectors span several panels.
template <typename Lanes, int rows, int vectors>
struct Tile {
  Vector sums[rows][vectors];

  HWY_INLINE void add_products(const float* const (&a)[rows], int64_t k, const float* b, int64_t panel_pitch) {
    Vector weights[vectors];
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
      weights[v] = load(b + v / panel_vectors * panel_pitch + v % panel_vectors * lanes);
    }
    INGOT_UNROLL for (int r = 0; r < rows; ++r) {
      const Vector factor = splat(a[r][k]);
      INGOT_UNROLL for (int v = 0; v < vectors; ++v) sums[r][v] = Lanes::multiply_add(factor, weights[v], sums[r][v]);
    }
  }

  HWY_INLINE void compute(const Multiply& m, int64_t row, const float* b, Lookahead& lookahead) {
    const float* a[rows];
    INGOT_UNROLL for (int r = 0; r < rows; ++r) {
      a[r] = m.a + m.a_rows[row + r];
      INGOT_UNROLL for (int v = 0; v < vectors; ++v) sums[r][v] = splat(0);
    }
    Lookahead ahead = lookahead;
    for (int64_t segment = 0; segment < m.segments; ++segment) {
      int64_t k = m.segment_offsets[segment];
      const int64_t last = k + m.depth - 1;
      for (; k < last; k += 2, b += 2 * m.b_pitch) {
        ahead.advance<std::clamp(vectors / panel_vectors, 1, most_panels)>(m.panel_pitch);
        add_products(a, k, b, m.panel_pitch);
        add_products(a, k + 1, b + m.b_pitch, m.panel_pitch);
      }
      if (k == last) {
        add_products(a, k, b, m.panel_pitch);
        b += m.b_pitch;
      }
    }
    lookahead = ahead;
  }

  template <typename As = Floats>
  HWY_INLINE void add(const float* values, const int64_t* row_offsets) {
    INGOT_UNROLL for (int r = 0; r < rows; ++r) {
      INGOT_UNROLL for (int v = 0; v < vectors; ++v) sums[r][v] =
          As::add(sums[r][v], load(values + row_offsets[r] + v * lanes));
    }
  }

  HWY_INLINE void store_unfinished(float* c, const int64_t* row_offsets) const {
    INGOT_UNROLL for (int r = 0; r < rows; ++r) {
      INGOT_UNROLL for (int v = 0; v < vectors; ++v) store(sums[r][v], c + row_offsets[r] + v * lanes);
    }
  }

  HWY_INLINE void store_whole(const Multiply& m, int64_t row, int64_t column) {
    constexpr int64_t same_row[rows] = {};
    const int64_t* offsets = m.c_rows + row;
    float* c = m.c + column;
    if (m.accumulate) add<Lanes>(c, offsets);
    if constexpr (Lanes::has_scale) {
      if (m.scale == nullptr) return store_unfinished(c, offsets);
      INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
        INGOT_UNROLL for (int r = 0; r < rows; ++r) sums[r][v] = scaled<Lanes>(sums[r][v], m, column + v * lanes);
      }
    }
    if (m.finish.bias != nullptr) add(m.finish.bias + column, same_row);
    if (m.finish.addend != nullptr) add(m.finish.addend + column, offsets);
    const Vector low = splat(m.finish.low);
    const Vector high = splat(m.finish.high);
    INGOT_UNROLL for (int r = 0; r < rows; ++r) {
      float* out = c + offsets[r];
      INGOT_UNROLL for (int v = 0; v < vectors; ++v) store(clamp(sums[r][v], low, high), out + v * lanes);
    }
  }
};

/// For a tile that reaches past the last column.
template <typename Lanes>
HWY_NOINLINE void store_edge(const Multiply& m, int64_t row, int64_t rows, int64_t column, const float* sums,
                             int64_t pitch) {
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t at = column; at < m.columns; at += lanes) {
      const int64_t offset = m.c_rows[row + r] + at;
      Vector sum = load(sums + r * pitch + at - column);
      if (m.accumulate) sum = Lanes::add(sum, load(m.c + offset, m.columns - at));
      if constexpr (Lanes::has_scale) {
        if (m.scale == nullptr) {
          store(sum, m.c + offset, m.columns - at);
          continue;
        }
        sum = scaled<Lanes>(sum, m, at, m.columns - at);
      }
      store_finished(sum, m.finish, m.c, offset, at, m.columns - at);
    }
  }
}

/// For `Multiply::requantize`, whose columns are whole vectors.
template <typename Lanes, int vectors>
HWY_NOINLINE void store_as_bytes(const Multiply& m, int64_t row, int64_t rows, int64_t column, const float* sums,
                                 int64_t pitch) {
  const Requantize how = *m.requantize;  // A copy, which the stores cannot change.
  const int64_t* offsets = m.c_rows + row;
  const float* earlier = m.accumulate ? m.c + column : nullptr;
  Vector corrections[vectors];
  Vector scales[vectors];
  Vector biases[vectors];
  INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
    corrections[v] = correction_at(m, column + v * lanes);
    scales[v] = load(m.scale + column + v * lanes);
    biases[v] = load(m.finish.bias + column + v * lanes);
  }
  for (int64_t r = 0; r < rows; ++r, sums += pitch) {
    Vector x[vectors];
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) x[v] = Lanes::add(load(sums + v * lanes), corrections[v]);
    if (earlier != nullptr) {
      INGOT_UNROLL for (int v = 0; v < vectors; ++v) x[v] = Lanes::add(x[v], load(earlier + offsets[r] + v * lanes));
    }
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) x[v] = hn::MulAdd(Lanes::to_float(x[v]), scales[v], biases[v]);
    store_requantized(x, how, offsets[r] + column);
  }
}

template <typename Lanes, int rows, int vectors>
HWY_NOINLINE void multiply_tile(const Multiply& m, int64_t row, int64_t column, Lookahead& lookahead) {
  const bool ends_in_bytes = Lanes::has_scale && m.requantize != nullptr;
  INGOT_UNROLL for (int r = 0; r < rows; ++r) {
    const int64_t offset = m.c_rows[row + r] + column;
    if (ends_in_bytes) {
      prefetch_requantized(*m.requantize, offset, vectors);
    } else {
      __builtin_prefetch(m.c + offset, 1);
      if (m.finish.addend != nullptr) __builtin_prefetch(m.finish.addend + offset);
    }
  }
  // With no braces GCC would make a constructor, outside this instruction set's target, which NEON refuses.
  Tile<Lanes, rows, vectors> tile{};
  tile.compute(m, row, m.b + column / panel * m.panel_pitch, lookahead);
  if (!ends_in_bytes && column + vectors * lanes <= m.columns) return tile.store_whole(m, row, column);

  float sums[rows * vectors * lanes];
  INGOT_UNROLL for (int r = 0; r < rows; ++r) {
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) store(tile.sums[r][v], sums + (r * vectors + v) * lanes);
  }
  if constexpr (Lanes::has_scale) {
    if (ends_in_bytes) {
      constexpr int64_t pitch = vectors * lanes;
      if (column + pitch <= m.columns) return store_as_bytes<Lanes, vectors>(m, row, rows, column, sums, pitch);
      for (int64_t at = column; at < m.columns; at += lanes) {
        store_as_bytes<Lanes, 1>(m, row, rows, at, sums + (at - column), pitch);
      }
      return;
    }
  }
  store_edge<Lanes>(m, row, rows, column, sums, vectors * lanes);
}

template <typename Lanes, int most, int vectors>
HWY_INLINE void multiply_rows(int64_t rows, const Multiply& m, int64_t row, int64_t column, Lookahead& lookahead) {
  if (rows == most) return multiply_tile<Lanes, most, vectors>(m, row, column, lookahead);
  if constexpr (most > 1) multiply_rows<Lanes, most - 1, vectors>(rows, m, row, column, lookahead);
}

template <typename Lanes, int panels>
void multiply_panels(const Multiply& m, int64_t column) {
  constexpr int most_rows = panels == 1 ? tile_rows : wide_tile_rows;
  const int64_t tiles = (m.rows + most_rows - 1) / most_rows;
  const float* next = column + panels * panel < m.columns ? m.b + (column / panel + panels) * m.panel_pitch : m.next_b;
  Lookahead lookahead{reinterpret_cast<uintptr_t>(m.b), 0};
  if (next != nullptr && m.b_pitch == panel) {
    constexpr int64_t bytes_per_advance = 2 * panel * sizeof(float);
    lookahead = {reinterpret_cast<uintptr_t>(next), std::min<int64_t>((bytes_per_advance + tiles - 1) / tiles, 64)};
  }
  const bool half_is_enough = m.columns - column <= panel / 2;
  for (int64_t row = 0; row < m.rows;) {
    // The last two tiles share their rows, since a tile with few sums waits for each in turn.
    const int64_t left = m.rows - row;
    const int64_t rows = left >= 2 * most_rows ? most_rows : (left > most_rows ? (left + 1) / 2 : left);
    if (half_is_enough && rows == tile_rows) {
      multiply_tile<Lanes, tile_rows, panel_vectors / 2>(m, row, column, lookahead);
    } else {
      multiply_rows<Lanes, most_rows, panels * panel_vectors>(rows, m, row, column, lookahead);
    }
    row += rows;
  }
}

/// One or two rows take several panels at once, to have eight sums under way. Returns the columns done.
template <typename Lanes, int rows>
int64_t multiply_few_rows(const Multiply& m) {
  constexpr int vectors = 8 / rows;
  Lookahead none{reinterpret_cast<uintptr_t>(m.a), 0};
  int64_t column = 0;
  for (; column + vectors * lanes <= m.columns; column += vectors * lanes) {
    multiply_tile<Lanes, rows, vectors>(m, 0, column, none);
  }
  return column;
}

template <typename Lanes>
void multiply(const Multiply& m) {
  if (m.rows == 0) return;
  int64_t column = 0;
  if (m.rows == 1) column = multiply_few_rows<Lanes, 1>(m);
  if (m.rows == 2) column = multiply_few_rows<Lanes, 2>(m);
  for (; column + most_panels * panel <= m.columns; column += most_panels * panel) {
    multiply_panels<Lanes, most_panels>(m, column);
  }
  for (; column < m.columns; column += panel) multiply_panels<Lanes, 1>(m, column);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
