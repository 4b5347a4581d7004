// Pooling and depthwise convolution with a small window in two dimensions. A thread computes `width` channels of a
// patch of pixels: it reads each input pixel once, for all the windows that cover it, and keeps its weights in
// registers.
#pragma once
#include "functions.cuh"

constexpr int reach_y = (patch_y - 1) * stride_y + (taps_y - 1) * dilation_y + 1;
constexpr int reach_x = (patch_x - 1) * stride_x + (taps_x - 1) * dilation_x + 1;

/// The tap that lies `distance` from the start of a window, or -1.
INLINE constexpr int tap_at(int distance, int dilation, int taps) {
  return distance >= 0 && distance % dilation == 0 && distance / dilation < taps ? distance / dilation : -1;
}

template <typename Problem>
INLINE void run(const Problem& p) {
  using Value = Wide<Element>;
  constexpr int taps = taps_y * taps_x;
  let_next_kernel_start();

  u32 rest = blockIdx.x * threads + threadIdx.x;
  const auto take = [&](u32 count) {
    const int digit = rest % count;
    rest /= count;
    return digit;
  };
  const int channel = take(p.channels() / width) * width;
  const int first_x = take(ceil_div(p.output_x(), patch_x)) * patch_x;
  const int first_y = take(ceil_div(p.output_y(), patch_y)) * patch_y;
  const int image = rest;

  if (!weights_fixed) wait_for_previous_kernel();
  // Weights lie as [channel, tap], so this thread's are one run.
  Pack<Value, width> run_of_weights[taps];
  if constexpr (weighted) {
    EACH(i, taps) run_of_weights[i] = load<width>(p.weights + channel * taps + i * width);
  }
  const auto start = takes_max ? repeat<width>(lowest<Value>()) : p.bias(channel);
  if (weights_fixed) wait_for_previous_kernel();
  if (image >= p.images()) return;

  Pack<Value, width> results[patch_y][patch_x];
  EACH(y, patch_y) EACH(x, patch_x) results[y][x] = start;

  const int top = first_y * stride_y - p.pad_y(), left = first_x * stride_x - p.pad_x();
  const Element* corner = p.input + ((image * p.input_y() + top) * p.input_x() + left) * p.channels() + channel;
  const auto outside =
      bit_cast<Stored<Element, width>>(repeat<width>(narrow<Element>(takes_max ? lowest<Value>() : 0)));
  EACH(down, reach_y) EACH(right, reach_x) {
    const bool inside = u32(top + down) < u32(p.input_y()) && u32(left + right) < u32(p.input_x());
    const auto pixel = widen(inside ? fetch<width>(corner + (down * p.input_x() + right) * p.channels()) : outside);
    EACH(y, patch_y) EACH(x, patch_x) {
      const int tap_y = tap_at(down - y * stride_y, dilation_y, taps_y);
      const int tap_x = tap_at(right - x * stride_x, dilation_x, taps_x);
      if (tap_y < 0 || tap_x < 0) continue;
      EACH(lane, width) {
        const int at = lane * taps + tap_y * taps_x + tap_x;
        const Value term = weighted ? pixel[lane] * run_of_weights[at / width][at % width] : pixel[lane];
        Value& result = results[y][x][lane];
        result = takes_max ? Exact::max(result, term) : result + term;
      }
    }
  }

  EACH(y, patch_y) EACH(x, patch_x) {
    if (first_y + y >= p.output_y() || first_x + x >= p.output_x()) continue;
    const int pixel = (image * p.output_y() + first_y + y) * p.output_x() + first_x + x;
    store(p.output + pixel * p.channels() + channel, p.finish(pixel, channel, results[y][x]));
  }
}
