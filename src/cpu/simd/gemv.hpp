#pragma once

#include <bit>

#include "cpu/simd/few_rows.hpp"
#include "cpu/simd/packed.hpp"

// One input times packed weights, which are read in order and where they lie, four rows at a time.
HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

/// Four rows of weights. Past the last there is, they repeat it.
struct WeightRows {
  /// Enough to cover the latency of memory.
  static constexpr int64_t bytes_ahead = 4096;

  const uint8_t* codes[4];
  const float* scales[4];
  const float* zeros[4];
  const uint8_t* next_codes;
  const float* next_scales;

  static HWY_INLINE WeightRows at(const Gemv& g, int64_t column, int64_t bytes, int64_t blocks) {
    WeightRows rows{};
    INGOT_UNROLL for (int j = 0; j < 4; ++j) {
      const int64_t row = std::min(column + j, g.columns - 1);
      rows.codes[j] = g.codes + row * bytes;
      rows.scales[j] = g.scales + row * blocks;
      rows.zeros[j] = g.zeros != nullptr ? g.zeros + row * blocks : nullptr;
    }
    rows.next_codes = rows.codes[0] + 4 * bytes + bytes_ahead;
    rows.next_scales = rows.scales[0] + 4 * blocks + bytes_ahead / 16;
    return rows;
  }
};

/// Each decodes two vectors of weights, which are too small by the factor `gain`.
struct Int8Codes {
  static constexpr float gain = 1;

  static HWY_INLINE void decode(const uint8_t* codes, Vector zero, Vector (&to)[2]) {
    INGOT_UNROLL for (int v = 0; v < 2; ++v) to[v] = load_bytes(codes + v * lanes) - zero;
  }
};

struct Fp8Codes {
#if HWY_TARGET == HWY_SSE4
  static constexpr float gain = 1;

  static HWY_INLINE void decode(const uint8_t* codes, Vector /*zero*/, Vector (&to)[2]) {
    const hn::Rebind<uint8_t, decltype(floats)> bytes;
    INGOT_UNROLL for (int v = 0; v < 2; ++v) to[v] =
        from_float_codes<4, 3>(hn::PromoteTo(unsigned_lanes, hn::LoadU(bytes, codes + v * lanes)));
  }
#else
  static constexpr float gain = 256;

  /// A code is shifted into the fields of an f16. That repeats its sign in the exponent's top bit, which is then
  /// cleared, or for a NaN set by a carry.
  static HWY_INLINE void decode(const uint8_t* codes, Vector /*zero*/, Vector (&to)[2]) {
    const hn::Repartition<int16_t, decltype(floats)> shorts;
    const hn::Half<decltype(shorts)> half;
    const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
    const auto bytes = hn::LoadU(hn::Rebind<int8_t, decltype(shorts)>(), reinterpret_cast<const int8_t*>(codes));
    const auto shifted = hn::ShiftLeft<7>(hn::PromoteTo(shorts, bytes));
    const auto fields = shifted ^ ((shifted + hn::Set(shorts, 0x80)) & hn::Set(shorts, 0x4000));
    to[0] = hn::PromoteTo(floats, hn::BitCast(halves, hn::LowerHalf(half, fields)));
    to[1] = hn::PromoteTo(floats, hn::BitCast(halves, hn::UpperHalf(half, fields)));
  }
#endif
};

template <typename Codes>
void gemv_of_bytes(const Gemv& g) {
  const int64_t blocks = g.depth / g.block;
  for (int64_t column = 0; column < g.columns; column += 4) {
    const WeightRows rows = WeightRows::at(g, column, g.depth, blocks);
    Vector totals[4] = {splat(0), splat(0), splat(0), splat(0)};
    for (int64_t block = 0, k = 0; block < blocks; ++block) {
      __builtin_prefetch(rows.next_scales + 4 * block, 0, 2);
      Vector sums[4] = {splat(0), splat(0), splat(0), splat(0)};
      Vector zeros[4];
      INGOT_UNROLL for (int j = 0; j < 4; ++j) zeros[j] = splat(g.zeros ? rows.zeros[j][block] : g.default_zero);
      for (const int64_t end = k + g.block; k < end; k += 2 * lanes) {
        INGOT_UNROLL for (int at = 0; at < 8 * lanes; at += 64) __builtin_prefetch(rows.next_codes + 4 * k + at, 0, 2);
        INGOT_UNROLL for (int j = 0; j < 4; ++j) {
          Vector weights[2];
          Codes::decode(rows.codes[j] + k, zeros[j], weights);
          sums[j] = hn::MulAdd(weights[1], load(g.x + k + lanes), hn::MulAdd(weights[0], load(g.x + k), sums[j]));
        }
      }
      INGOT_UNROLL for (int j = 0; j < 4; ++j) totals[j] = hn::MulAdd(sums[j], splat(rows.scales[j][block]), totals[j]);
    }
    INGOT_UNROLL for (int j = 0; j < 4; ++j) totals[j] *= splat(Codes::gain);
    store_four_sums(totals, g.y + column, g.columns - column);
  }
}

/// A step takes two vectors of 4-bit codes, and interleaves their pairs of words. So a lane has two words of one group,
/// whose sums are added before they become floats. This gives the first word of each lane's group.
HWY_INLINE auto first_words() {
  const auto lane = hn::Iota(integers, 0);
  return hn::AndNot(hn::Set(integers, 3), lane) + (lane & hn::Set(integers, 2)) * hn::Set(integers, lanes / 2);
}

/// A step has these vectors of the input: the sums of its elements, and then for each digit the scales, and the even
/// and the odd codes for each of the two words.
inline void spread_input(const InputGroup* groups, int64_t count, int64_t digits, float* to) {
  constexpr int groups_of_step = lanes / 2;
  const int64_t pitch = (1 + 5 * digits) * lanes;
  std::fill_n(to, (count + groups_of_step - 1) / groups_of_step * pitch, 0.F);
  for (int64_t digit = 0; digit < digits; ++digit) {
    for (int64_t number = 0; number < count; ++number) {
      const InputGroup& group = groups[digit * count + number];
      const int64_t own = number % groups_of_step;
      INGOT_UNROLL for (int word = 0; word < 2; ++word) {
        float* lane = to + number / groups_of_step * pitch + own % (lanes / 4) * 4 + own / (lanes / 4) * 2 + word;
        lane[0] += group.sum * group.scale / 2;
        lane += (1 + 5 * digit) * lanes;
        lane[0] = group.scale;
        INGOT_UNROLL for (int i = 0; i < 4; ++i)
            std::memcpy(lane + (1 + i) * lanes, group.codes + i / 2 * 16 + word * 8 + i % 2 * 4, 4);
      }
    }
  }
}

/// The dot products of a step's codes with the input, less `offset`.
template <typename Lanes, int digits>
HWY_INLINE Vector nibble_dots(Vector first, Vector second, const float* x, Vector offset) {
  const hn::Repartition<uint64_t, decltype(floats)> pairs;
  const Words words[2] = {
      hn::BitCast(unsigned_lanes, hn::InterleaveLower(pairs, hn::BitCast(pairs, first), hn::BitCast(pairs, second))),
      hn::BitCast(unsigned_lanes, hn::InterleaveUpper(pairs, hn::BitCast(pairs, first), hn::BitCast(pairs, second)))};
  Vector codes[4];
  INGOT_UNROLL for (int i = 0; i < 4; ++i) codes[i] =
      hn::BitCast(floats, (i % 2 == 0 ? words[i / 2] : hn::ShiftRight<4>(words[i / 2])) & splat_word(0x0f0f0f0f));
  Vector dots = offset;
  INGOT_UNROLL for (int digit = 0; digit < digits; ++digit) {
    const float* own = x + (1 + 5 * digit) * lanes;
    Vector sums = Lanes::multiply(codes[0], load(own + lanes));
    INGOT_UNROLL for (int i = 1; i < 4; ++i) sums = Lanes::multiply_add(codes[i], load(own + (1 + i) * lanes), sums);
    const Vector term = Lanes::to_float(sums);
    dots = digit == 0 ? hn::MulSub(term, load(own), dots) : hn::MulAdd(term, load(own), dots);
  }
  return dots;
}

template <typename Lanes, int digits>
struct NibbleGemv {
  const Gemv& g;
  int64_t words = g.depth / 8;
  int64_t blocks = g.depth / g.block;
  /// From a word to its block.
  int shift = blocks == 1 ? 31 : std::countr_zero<uint64_t>(g.block / 8);

  /// Near the end of the weights, loads must stop at the end of the row.
  template <bool is_masked>
  HWY_INLINE void add_step(Vector (&totals)[4], const WeightRows& rows, int64_t word) const {
    const float* x = g.x + word / 2 * (1 + 5 * digits);
    const int64_t block = word >> shift;
    const auto spread = hn::IndicesFromVec(floats, hn::ShiftRightSame(first_words(), shift));
    INGOT_UNROLL for (int at = 0; at < 32 * lanes; at += 64) __builtin_prefetch(rows.next_codes + 16 * word + at, 0, 2);
    __builtin_prefetch(rows.next_scales + 4 * block, 0, 2);
    Vector offset = load(x) * splat(g.default_zero);
    INGOT_UNROLL for (int j = 0; j < 4; ++j) {
      const int64_t available = is_masked ? blocks - block : lanes;
      if (g.zeros != nullptr) offset = load(x) * hn::TableLookupLanes(load(rows.zeros[j] + block, available), spread);
      const float* codes = reinterpret_cast<const float*>(rows.codes[j]) + word;
      const Vector first = load(codes, is_masked ? words - word : lanes);
      const Vector second = load(codes + lanes, is_masked ? std::max<int64_t>(words - word - lanes, 0) : lanes);
      const Vector scales = hn::TableLookupLanes(load(rows.scales[j] + block, available), spread);
      totals[j] = hn::MulAdd(nibble_dots<Lanes, digits>(first, second, x, offset), scales, totals[j]);
    }
  }

  HWY_INLINE void run() const {
    for (int64_t column = 0; column < g.columns; column += 4) {
      const WeightRows rows = WeightRows::at(g, column, 4 * words, blocks);
      const bool has_rows_after = (g.columns - column - 4) * blocks >= lanes;
      Vector totals[4] = {splat(0), splat(0), splat(0), splat(0)};
      int64_t word = 0;
      for (; has_rows_after && word + 2 * lanes <= words; word += 2 * lanes) add_step<false>(totals, rows, word);
      for (; word < words; word += 2 * lanes) add_step<true>(totals, rows, word);
      store_four_sums(totals, g.y + column, g.columns - column);
    }
  }
};

template <typename Lanes>
void gemv_of_nibbles(const Gemv& given) {
  const Gemv g = given;  // A copy, which the stores cannot change.
  if (g.digits == 1) return NibbleGemv<Lanes, 1>{g}.run();
  NibbleGemv<Lanes, MultiplyPacked::exact_digits>{g}.run();
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
