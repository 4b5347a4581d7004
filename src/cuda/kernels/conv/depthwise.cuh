// A direct depthwise convolution or pool with any window. A thread computes `width` channels of one pixel.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "common/window.cuh"
#include "conv/config.hpp"

/// The Problem gives the pointers `input` and `weights`, `pixels()`, `channels()`, `tap_count()`, `bias(channel)`,
/// `finish(pixel, channel, values)` and `write(index, results)`.
template <const DepthwiseConfig& config, typename Problem>
struct Depthwise {
  using Value = Wide<typename Problem::Element>;
  static constexpr int width = config.width;

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    wait_for_prerequisite_grids();
    const Index index = (Index(block_index(p)) * config.threads + threadIdx.x) * width;
    const Index pixel = index / p.channels(), channel = index % p.channels();
    if (pixel >= p.pixels()) return;

    const auto window = SlidingWindow<config.window.axes, config.window.transposed>::of_pixel(p, pixel);
    auto result = config.takes_max ? splat<width>(lowest<Value>()) : p.bias(channel);
#pragma unroll 9
    for (Index tap = 0; tap < p.tap_count(); ++tap) {
      Index source;
      if (!window.find_pixel(p, tap, source)) continue;
      auto x = load<width>(p.input + source * p.channels() + channel);
      if constexpr (config.has_weights) EACH(e, width) x[e] *= widen(p.weights[(channel + e) * p.tap_count() + tap]);
      EACH(e, width) result[e] = config.takes_max ? Exact::max(result[e], x[e]) : Value(result[e] + x[e]);
    }
    p.write(index, p.finish(pixel, channel, result));
  }
};
