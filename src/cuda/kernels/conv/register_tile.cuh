// One thread's register tile of a depthwise convolution or pool with a small window in two dimensions. It reads each
// input pixel once, for all the windows that cover it, and keeps its weights in registers.
#pragma once
#include "common/functions.cuh"
#include "conv/config.hpp"

/// The Problem gives the pointer `weights`, `channels()`, `output_y()`, `output_x()`, `bias(channel)`,
/// `finish(pixel, channel, values)` and `write(index, results)`.
template <const TiledDepthwiseConfig& config, typename Problem>
struct RegisterTile {
  static constexpr int width = config.width, taps = config.taps(), rows = config.thread_y, columns = config.thread_x;

  const Problem& p;
  int channel;
  /// Weights lie as [channel, tap], so this thread's are contiguous.
  Raw<typename Problem::Element, width> weights[taps];
  Pack<f32, width> initial;

  /// Gives what a pixel outside the image counts as.
  static INLINE f32 padding() { return config.takes_max ? lowest<f32>() : 0; }

  INLINE RegisterTile(const Problem& problem, int first_channel) : p(problem), channel(first_channel) {
    if constexpr (config.has_weights)
      EACH(i, taps) weights[i] = load_raw<width>(p.weights + channel * taps + i * width);
    initial = config.takes_max ? splat<width>(lowest<f32>()) : p.bias(channel);
  }

  /// `read(down, right)` gives the input pixel that far from the corner of the first window.
  template <typename Read>
  INLINE void compute(Index image, Index first_y, Index first_x, Read read) const {
    constexpr AxisConfig along_y = config.y, along_x = config.x;
    Pack<f32, width> factors[taps];
    if constexpr (config.has_weights) EACH(i, taps) factors[i] = widen(weights[i]);
    Pack<f32, width> results[rows][columns];
    EACH(y, rows) EACH(x, columns) results[y][x] = initial;

    EACH(down, along_y.span(rows)) EACH(right, along_x.span(columns)) {
      const auto pixel = widen(read(down, right));
      EACH(y, rows) EACH(x, columns) {
        const int tap_y = along_y.tap_at(down - y * along_y.stride), tap_x = along_x.tap_at(right - x * along_x.stride);
        if (tap_y < 0 || tap_x < 0) continue;
        EACH(e, width) {
          const int at = e * taps + tap_y * along_x.taps + tap_x;
          const f32 term = config.has_weights ? pixel[e] * factors[at / width][at % width] : pixel[e];
          f32& result = results[y][x][e];
          result = config.takes_max ? Exact::max(result, term) : result + term;
        }
      }
    }

    EACH(y, rows) EACH(x, columns) {
      if (first_y + y >= p.output_y() || first_x + x >= p.output_x()) continue;
      const Index pixel = (image * p.output_y() + first_y + y) * p.output_x() + first_x + x;
      p.write(pixel * p.channels() + channel, p.finish(pixel, channel, results[y][x]));
    }
  }
};
