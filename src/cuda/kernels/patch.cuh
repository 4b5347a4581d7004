// One thread's share of a pool or a depthwise convolution with a small window in two dimensions: `width` channels of a
// patch of pixels. It reads each input pixel once, for all the windows that cover it, and keeps its weights in
// registers.
#pragma once
#include "functions.cuh"

constexpr int reach_y = (patch_y - 1) * stride_y + (taps_y - 1) * dilation_y + 1;
constexpr int reach_x = (patch_x - 1) * stride_x + (taps_x - 1) * dilation_x + 1;

/// The tap that lies `distance` from the start of a window, or -1.
INLINE constexpr int tap_at(int distance, int dilation, int taps) {
  return distance >= 0 && distance % dilation == 0 && distance / dilation < taps ? distance / dilation : -1;
}

/// What a place outside the image counts as.
INLINE f32 padding() { return takes_max ? lowest<f32>() : 0; }

/// Takes a number apart, the fastest axis first.
struct Digits {
  u32 rest;

  INLINE int take(u32 count) {
    const int digit = rest % count;
    rest /= count;
    return digit;
  }
};

template <typename Problem>
struct Patch {
  static constexpr int taps = taps_y * taps_x;

  const Problem& p;
  int channel;
  /// Weights lie as [channel, tap], so this thread's are one run.
  Stored<Element, width> weights[taps];
  Pack<f32, width> start;

  INLINE Patch(const Problem& problem, int first_channel) : p(problem), channel(first_channel) {
    if constexpr (weighted) EACH(i, taps) weights[i] = fetch<width>(p.weights + channel * taps + i * width);
    start = takes_max ? repeat<width>(lowest<f32>()) : p.bias(channel);
  }

  /// `read(down, right)` gives the input pixel that far from the corner of the first window.
  template <typename Read>
  INLINE void compute(Index image, Index first_y, Index first_x, Read read) const {
    Pack<f32, width> factors[taps];
    if constexpr (weighted) EACH(i, taps) factors[i] = widen(weights[i]);
    Pack<f32, width> results[patch_y][patch_x];
    EACH(y, patch_y) EACH(x, patch_x) results[y][x] = start;

    EACH(down, reach_y) EACH(right, reach_x) {
      const auto pixel = widen(read(down, right));
      EACH(y, patch_y) EACH(x, patch_x) {
        const int tap_y = tap_at(down - y * stride_y, dilation_y, taps_y);
        const int tap_x = tap_at(right - x * stride_x, dilation_x, taps_x);
        if (tap_y < 0 || tap_x < 0) continue;
        EACH(lane, width) {
          const int at = lane * taps + tap_y * taps_x + tap_x;
          const f32 term = weighted ? pixel[lane] * factors[at / width][at % width] : pixel[lane];
          f32& result = results[y][x][lane];
          result = takes_max ? Exact::max(result, term) : result + term;
        }
      }
    }

    EACH(y, patch_y) EACH(x, patch_x) {
      if (first_y + y >= p.output_y() || first_x + x >= p.output_x()) continue;
      const Index pixel = (image * p.output_y() + first_y + y) * p.output_x() + first_x + x;
      store(p.output + pixel * p.channels() + channel, p.finish(pixel, channel, results[y][x]));
    }
  }
};
