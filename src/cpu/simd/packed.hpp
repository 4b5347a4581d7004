#pragma once

#include "cpu/simd/quantized.hpp"

// Products with packed weights. A lane holds one word of a column's codes, as `PackedPanel` says.
HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

inline constexpr hn::RebindToUnsigned<decltype(floats)> unsigned_lanes;
using Words = hn::Vec<decltype(unsigned_lanes)>;

HWY_INLINE Words splat_word(uint32_t word) { return hn::Set(unsigned_lanes, word); }
HWY_INLINE Words load_words(const float* from) { return hn::BitCast(unsigned_lanes, load(from)); }
HWY_INLINE Vector from_integer_codes(Words codes) { return hn::ConvertTo(floats, hn::BitCast(integers, codes)); }

/// E4M3 or E2M1. Only the first has a NaN, and neither has an infinity.
template <int exponent_bits, int mantissa_bits>
HWY_INLINE Vector from_float_codes(Words codes) {
  constexpr int bits = exponent_bits + mantissa_bits;
  constexpr int bias = (1 << (exponent_bits - 1)) - 1;
  const Words magnitude = codes & splat_word((1 << bits) - 1);
  const Vector count = from_integer_codes(magnitude);
  const Vector normal =
      hn::BitCast(floats, hn::ShiftLeft<23 - mantissa_bits>(magnitude) + splat_word((127 - bias) << 23));
  const Vector subnormal = count * splat(1.F / (1 << (bias - 1 + mantissa_bits)));
  Vector value = hn::IfThenElse(count < splat(1 << mantissa_bits), subnormal, normal);
  if constexpr (bits == 7) value = hn::IfThenElse(count == splat(127), splat(NAN), value);
  return hn::Or(value, hn::BitCast(floats, hn::ShiftLeft<31>(hn::ShiftRight<bits>(codes))));
}

template <int bits, auto decode>
void unpack(const PackedPanel& b, int64_t first, int64_t depth, float* to) {
  constexpr int per_word = 32 / bits;
  const int64_t words_of_block = b.block / per_word;
  const int64_t end = (first + depth) / per_word;
  for (int64_t word = first / per_word; word < end;) {
    const int64_t block = word / words_of_block;
    for (const int64_t stop = std::min(end, (block + 1) * words_of_block); word < stop;
         ++word, to += per_word * panel) {
      for (int64_t column = 0; column < panel; column += lanes) {
        const Vector scale = load(b.scales + block * panel + column);
        const Vector zero = load(b.zeros + block * b.zeros_pitch + column);
        Words codes = load_words(b.codes + word * panel + column);
        INGOT_UNROLL for (int i = 0; i < per_word; ++i) {
          store((decode(codes & splat_word((1 << bits) - 1)) - zero) * scale, to + i * panel + column);
          codes = hn::ShiftRight<bits>(codes);
        }
      }
    }
  }
}

/// Puts the even codes of each eight first, to meet the low halves of a word's bytes.
HWY_INLINE void separate_even_and_odd(InputGroup& group) {
  const hn::Full128<int8_t> bytes;
  alignas(16) static constexpr int8_t order[16] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
  INGOT_UNROLL for (int at = 0; at < InputGroup::size; at += 16) {
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(bytes, group.codes + at), hn::Load(bytes, order)), bytes,
               group.codes + at);
  }
}

inline void round_input(const float* x, int64_t groups, int64_t digits, bool for_four_bits, InputGroup* to) {
  constexpr int vectors = InputGroup::size / lanes;
  constexpr float largest_code = 127;
  for (int64_t group = 0; group < groups; ++group, x += InputGroup::size) {
    Vector rest[vectors];
    Vector largest = splat(0);
    // It is NaN if any element is not finite, and so then are the scale and the results.
    Vector poison = splat(0);
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
      rest[v] = load(x + v * lanes);
      largest = hn::Max(largest, hn::Abs(rest[v]));
      poison = hn::MulAdd(rest[v], splat(0), poison);
    }
    const Vector step = hn::Max(hn::MaxOfLanes(floats, largest) * splat(1 / largest_code), splat(0x1p-110F));
    float scale = hn::GetLane(step + hn::SumOfLanes(floats, poison));
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) rest[v] = rest[v] / step;

    for (int64_t digit = 0; digit < digits; ++digit, scale /= 2 * largest_code) {
      InputGroup& rounded = to[digit * groups + group];
      Vector sum = splat(0);
      INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
        const Vector codes = hn::Round(rest[v]);
        store_bytes(codes, 0, rounded.codes + v * lanes);
        sum += codes;
        rest[v] = (rest[v] - codes) * splat(2 * largest_code);
      }
      rounded.scale = scale;
      rounded.sum = hn::GetLane(hn::SumOfLanes(floats, sum));
      if (for_four_bits) separate_even_and_odd(rounded);
    }
  }
}

/// The sums of a few rows of rounded inputs with one panel.
template <typename Lanes, int bits, int rows>
struct PackedTile {
  static constexpr int words_of_group = InputGroup::size * bits / 32;

  Vector totals[rows][panel_vectors];

  static HWY_INLINE void add_bytes(Vector (&sums)[rows][panel_vectors], const Words (&weights)[panel_vectors],
                                   const InputGroup* const (&a)[rows], int64_t group, int at) {
    INGOT_UNROLL for (int r = 0; r < rows; ++r) {
      uint32_t four = 0;
      std::memcpy(&four, a[r][group].codes + at, sizeof four);
      const Vector factors = hn::BitCast(floats, splat_word(four));
      INGOT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
        sums[r][v] = Lanes::multiply_add(hn::BitCast(floats, weights[v]), factors, sums[r][v]);
      }
    }
  }

  HWY_INLINE void add_group(const PackedPanel& b, const InputGroup* const (&a)[rows], int64_t group, int64_t block) {
    Vector sums[rows][panel_vectors];
    INGOT_UNROLL for (int r = 0; r < rows; ++r) {
      INGOT_UNROLL for (int v = 0; v < panel_vectors; ++v) sums[r][v] = splat(0);
    }
    INGOT_UNROLL for (int part = 0; part < InputGroup::size / 4; ++part) {
      Words weights[panel_vectors];
      INGOT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
        weights[v] = load_words(b.codes + (group * words_of_group + part * bits / 8) * panel + v * lanes);
        if (bits == 4 && part % 2 == 1) weights[v] = hn::ShiftRight<4>(weights[v]);
        if (bits == 4) weights[v] &= splat_word(0x0f0f0f0f);
      }
      add_bytes(sums, weights, a, group, 4 * part);
    }
    INGOT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
      const Vector scale = load(b.scales + block * panel + v * lanes);
      const Vector zero = load(b.zeros + block * b.zeros_pitch + v * lanes);
      INGOT_UNROLL for (int r = 0; r < rows; ++r) {
        const Vector sum = hn::NegMulAdd(zero, splat(a[r][group].sum), Lanes::to_float(sums[r][v]));
        totals[r][v] = hn::MulAdd(sum, scale * splat(a[r][group].scale), totals[r][v]);
      }
    }
  }

  HWY_INLINE void compute(const MultiplyPacked& m, const InputGroup* const (&a)[rows], bool fetches) {
    constexpr int64_t line = 64 / sizeof(float);
    const int64_t groups_of_block = m.b.block / InputGroup::size;
    // Braces do not zero a NEON vector, which has a constructor.
    INGOT_UNROLL for (int r = 0; r < rows; ++r) {
      INGOT_UNROLL for (int v = 0; v < panel_vectors; ++v) totals[r][v] = splat(0);
    }
    for (int64_t group = 0, block = 0; group < m.groups; ++block) {
      for (int64_t at = 0; fetches && at < panel; at += line)
        __builtin_prefetch(m.next_scales + block * panel + at, 0, 2);
      for (const int64_t end = group + groups_of_block; group < end; ++group) {
        if (fetches) {
          const float* next = m.next_codes + group * words_of_group * panel;
          INGOT_UNROLL for (int64_t at = 0; at < words_of_group * panel; at += line)
              __builtin_prefetch(next + at, 0, 2);
        }
        add_group(m.b, a, group, block);
      }
    }
  }
};

/// If the inputs have several digits, those are the tile's rows.
template <typename Lanes, int bits, int rows>
HWY_NOINLINE void multiply_packed_tile(const MultiplyPacked& m, int64_t row) {
  const bool has_digits = m.digits > 1;
  const InputGroup* a[rows];
  INGOT_UNROLL for (int r = 0; r < rows; ++r) a[r] =
      m.a + (has_digits ? m.a_rows[row] + r * m.groups : m.a_rows[row + r]);
  PackedTile<Lanes, bits, rows> tile{};
  tile.compute(m, a, row == 0);
  INGOT_UNROLL for (int v = 0; v < panel_vectors; ++v) {
    const int64_t room = m.columns - v * lanes;
    if (room <= 0) break;
    Vector total = splat(0);
    INGOT_UNROLL for (int r = rows - 1; r >= 0; --r) {
      total += tile.totals[r][v];
      if (!has_digits) store(tile.totals[r][v], m.c + m.c_rows[row + r] + v * lanes, room);
    }
    if (has_digits) store(total, m.c + m.c_rows[row] + v * lanes, room);
  }
}

template <typename Lanes, int bits>
void multiply_packed(const MultiplyPacked& m) {
  constexpr int few = MultiplyPacked::exact_digits;
  constexpr int most = HWY_TARGET == HWY_AVX3 ? 2 * few : few;
  int64_t row = 0;
  for (; m.digits > 1 && row < m.rows; ++row) multiply_packed_tile<Lanes, bits, few>(m, row);
  for (; row + most <= m.rows; row += most) multiply_packed_tile<Lanes, bits, most>(m, row);
  for (; row + few <= m.rows; row += few) multiply_packed_tile<Lanes, bits, few>(m, row);
  for (; row < m.rows; ++row) multiply_packed_tile<Lanes, bits, 1>(m, row);
}

template <typename ByteLanes>
constexpr PackedFunctions packed_functions() {
  PackedFunctions functions = {
      .unpack = {unpack<4, from_integer_codes>, unpack<8, from_integer_codes>, unpack<8, from_float_codes<4, 3>>,
                 unpack<4, from_float_codes<2, 1>>},
      .round_input = round_input,
      .multiply_int4 = multiply_packed<typename ByteLanes::ForNibbles, 4>,
  };
  if constexpr (!HWY_ARCH_X86 || !std::is_same_v<ByteLanes, Bytes>) {
    functions.multiply_int8 = multiply_packed<ByteLanes, 8>;
  }
  return functions;
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
