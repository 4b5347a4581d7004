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
  using Element = typename Problem::Element;
  using Results = Pack<f32, width>[rows][columns];

  const Problem& p;
  int channel;
  /// Weights lie as [channel, tap], so this thread's are contiguous.
  Raw<Element, width> weights[taps];
  Pack<f32, width> initial;

  /// Gives what a pixel outside the image counts as.
  static INLINE f32 padding() { return config.takes_max ? lowest<f32>() : 0; }

  INLINE RegisterTile(const Problem& problem, int first_channel) : p(problem), channel(first_channel) {
    if constexpr (config.has_weights)
      EACH(i, taps) weights[i] = load_raw<width>(p.weights + channel * taps + i * width);
    initial = config.takes_max ? splat<width>(lowest<f32>()) : p.bias(channel);
  }

  /// Calls `visit(y, x, tap, pixel)` for each tap of each window, with what `read` gives for it.
  template <typename Read, typename Visit>
  static INLINE void for_each_tap(Read read, Visit visit) {
    constexpr AxisConfig along_y = config.y, along_x = config.x;
    EACH(down, along_y.span(rows)) EACH(right, along_x.span(columns)) {
      const auto pixel = read(down, right);
      EACH(y, rows) EACH(x, columns) {
        const int tap_y = along_y.tap_at(down - y * along_y.stride), tap_x = along_x.tap_at(right - x * along_x.stride);
        if (tap_y >= 0 && tap_x >= 0) visit(y, x, tap_y * along_x.taps + tap_x, pixel);
      }
    }
  }

  template <typename Read>
  INLINE void accumulate(Results& results, Read read) const {
    Pack<f32, width> factors[taps];
    if constexpr (config.has_weights) EACH(i, taps) factors[i] = widen(weights[i]);
    EACH(y, rows) EACH(x, columns) results[y][x] = initial;
    for_each_tap([&](int down, int right) { return widen(read(down, right)); },
                 [&](int y, int x, int tap, const Pack<f32, width>& pixel) {
                   EACH(e, width) {
                     const int at = e * taps + tap;
                     const f32 term = config.has_weights ? pixel[e] * factors[at / width][at % width] : pixel[e];
                     f32& result = results[y][x][e];
                     result = config.takes_max ? Exact::max(result, term) : result + term;
                   }
                 });
  }

  /// A maximum is exact in 16 bits, so this takes it of two channels at once, and widens only the results.
  template <typename Read>
  static INLINE void find_maxima_in_pairs(Results& results, Read read) {
    using Pairs = Pack<u32, width / 2>;
    Pairs maxima[rows][columns];
    for_each_tap([&](int down, int right) { return bit_cast<Pairs>(read(down, right)); },
                 [&](int y, int x, int tap, const Pairs& pixel) {
                   EACH(i, width / 2) {
                     u32& pair = maxima[y][x][i];
                     pair = tap == 0 ? pixel[i] : max_of_pairs<Element>(pair, pixel[i]);
                   }
                 });
    EACH(y, rows) EACH(x, columns) results[y][x] = widen(bit_cast<Raw<Element, width>>(maxima[y][x]));
  }

  /// `read(down, right)` gives the input pixel that far from the corner of the first window.
  template <typename Read>
  INLINE void compute(Index image, Index first_y, Index first_x, Read read) const {
    Results results;
    if constexpr (config.takes_max && (same<Element, f16> || same<Element, bf16>) && width % 2 == 0 &&
                  __CUDA_ARCH__ >= 800) {
      find_maxima_in_pairs(results, read);
    } else {
      accumulate(results, read);
    }
    EACH(y, rows) EACH(x, columns) {
      if (first_y + y >= p.output_y() || first_x + x >= p.output_x()) continue;
      const Index pixel = (image * p.output_y() + first_y + y) * p.output_x() + first_x + x;
      p.write(pixel * p.channels() + channel, p.finish(pixel, channel, results[y][x]));
    }
  }
};
