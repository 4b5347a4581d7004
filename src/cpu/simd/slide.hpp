#pragma once

#include "cpu/simd/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

template <Slide::Kind kind>
inline constexpr bool slides_bytes = kind == Slide::Kind::max_of_u8 || kind == Slide::Kind::max_of_i8;

template <Slide::Kind kind>
using SlidingByte = std::conditional_t<kind == Slide::Kind::max_of_u8, uint8_t, int8_t>;

/// The result of a window with no taps.
template <Slide::Kind kind>
HWY_INLINE Vector before_any_tap() {
  const hn::Repartition<SlidingByte<kind>, decltype(floats)> bytes;
  if constexpr (slides_bytes<kind>) return hn::BitCast(floats, hn::Set(bytes, hwy::LimitsMin<SlidingByte<kind>>()));
  return splat(kind == Slide::Kind::max ? -infinity : 0);
}

template <Slide::Kind kind>
HWY_INLINE Vector after_tap(Vector result, Vector value, Vector weight) {
  const hn::Repartition<SlidingByte<kind>, decltype(floats)> bytes;
  if constexpr (slides_bytes<kind>) {
    return hn::BitCast(floats, hn::Max(hn::BitCast(bytes, result), hn::BitCast(bytes, value)));
  }
  return kind == Slide::Kind::max ? maximum(result, value) : hn::MulAdd(value, weight, result);
}

/// `room` is the channels in each vector, and less than `lanes` only if there is one vector.
template <Slide::Kind kind, int pixels, int vectors>
HWY_INLINE void slide_tile(const Slide& s, int64_t pixel, int64_t channel, int64_t room = lanes) {
  Vector results[pixels][vectors];
  INGOT_UNROLL for (int p = 0; p < pixels; ++p) {
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) results[p][v] = before_any_tap<kind>();
  }
  for (const Slide::Tap* tap = s.taps; tap != s.taps + s.tap_count; ++tap) {
    const float* x = s.x + (pixel * s.x_step + channel + tap->input);
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
      const bool weighted = kind == Slide::Kind::weighted_sum;
      const Vector weight = weighted ? load(s.weights + tap->weight + channel + v * lanes, room) : splat(1);
      INGOT_UNROLL for (int p = 0; p < pixels; ++p) {
        results[p][v] = after_tap<kind>(results[p][v], load(x + p * s.x_step + v * lanes, room), weight);
      }
    }
  }
  INGOT_UNROLL for (int p = 0; p < pixels; ++p) {
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
      const int64_t column = channel + v * lanes;
      const int64_t offset = (pixel + p) * s.y_step + column;
      if constexpr (slides_bytes<kind>) {
        store(results[p][v], s.y + offset, room);
      } else {
        store_finished(results[p][v], s.finish, s.y, offset, column, room);
      }
    }
  }
}

template <Slide::Kind kind, int pixels, int vectors>
HWY_NOINLINE void slide_pixels(const Slide& run, int64_t pixel) {
  const Slide s = run;  // A copy, which the stores cannot change.
  int64_t channel = 0;
  for (; channel + vectors * lanes <= s.channels; channel += vectors * lanes) {
    slide_tile<kind, pixels, vectors>(s, pixel, channel);
  }
  for (; channel < s.channels; channel += lanes) slide_tile<kind, pixels, 1>(s, pixel, channel, s.channels - channel);
}

template <Slide::Kind kind>
void slide_as(const Slide& s) {
  int64_t pixel = 0;
  for (; pixel + 4 <= s.pixels; pixel += 4) slide_pixels<kind, 4, 2>(s, pixel);
  for (; pixel < s.pixels; ++pixel) slide_pixels<kind, 1, 4>(s, pixel);
}

inline void slide(const Slide& s) {
  switch (s.kind) {
    case Slide::Kind::weighted_sum: return slide_as<Slide::Kind::weighted_sum>(s);
    case Slide::Kind::sum: return slide_as<Slide::Kind::sum>(s);
    case Slide::Kind::max: return slide_as<Slide::Kind::max>(s);
    case Slide::Kind::max_of_u8: return slide_as<Slide::Kind::max_of_u8>(s);
    case Slide::Kind::max_of_i8: return slide_as<Slide::Kind::max_of_i8>(s);
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
