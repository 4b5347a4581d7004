// Pooling and depthwise convolution with any window. A thread computes `width` channels of one pixel.
#pragma once
#include "functions.cuh"
#include "window.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  using Value = Wide<Element>;
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Index place = (Index(block_number(p)) * threads + threadIdx.x) * width;
  const Index pixel = place / p.channels(), channel = place % p.channels();
  if (pixel >= p.pixels()) return;

  const WindowStart start = locate_window(p, pixel);
  auto result = takes_max ? repeat<width>(lowest<Value>()) : p.bias(channel);
#pragma unroll 9
  for (Index tap = 0; tap < p.tap_count(); ++tap) {
    Index source;
    if (!find_pixel(p, start, locate_tap(p, tap), source)) continue;
    auto x = load<width>(p.input + source * p.channels() + channel);
    if constexpr (weighted) {
      EACH(lane, width) x[lane] *= widen(p.weights[(channel + lane) * p.tap_count() + tap]);
    }
    EACH(lane, width) result[lane] = takes_max ? Exact::max(result[lane], x[lane]) : Value(result[lane] + x[lane]);
  }
  store(p.output + place, p.finish(pixel, channel, result));
}
