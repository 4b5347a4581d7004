#pragma once

#include "cpu/simd/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

/// `room` is the channels in each vector, and less than `lanes` only if there is one vector.
template <Slide::Kind kind, int pixels, int vectors>
HWY_INLINE void slide_tile(const Slide& s, int64_t pixel, int64_t channel, int64_t room = lanes) {
  Vector results[pixels][vectors];
  INGOT_UNROLL for (int p = 0; p < pixels; ++p) {
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) results[p][v] = splat(kind == Slide::Kind::max ? -infinity : 0);
  }
  for (const Slide::Tap* tap = s.taps; tap != s.taps + s.tap_count; ++tap) {
    const float* x = s.x + (pixel * s.x_step + channel + tap->input);
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
      const bool weighted = kind == Slide::Kind::weighted_sum;
      const Vector weight = weighted ? load(s.weights + tap->weight + channel + v * lanes, room) : splat(1);
      INGOT_UNROLL for (int p = 0; p < pixels; ++p) {
        const Vector value = load(x + p * s.x_step + v * lanes, room);
        Vector& result = results[p][v];
        result = kind == Slide::Kind::max ? maximum(result, value) : hn::MulAdd(value, weight, result);
      }
    }
  }
  INGOT_UNROLL for (int p = 0; p < pixels; ++p) {
    INGOT_UNROLL for (int v = 0; v < vectors; ++v) {
      const int64_t column = channel + v * lanes;
      store_finished(results[p][v], s.finish, s.y, (pixel + p) * s.y_step + column, column, room);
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
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
