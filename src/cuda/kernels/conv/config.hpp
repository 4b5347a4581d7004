// The depthwise kernels take pools too: a pool is a depthwise convolution with no weights, or with a maximum for its
// sum.
#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Configures `Depthwise`.
struct DepthwiseConfig {
  int threads = 128;
  /// A thread takes this many channels.
  int width = 1;
  bool has_weights = false;
  bool takes_max = false;
  WindowConfig window;
  INGOT_CONFIG(DepthwiseConfig, threads, width, has_weights, takes_max, window)
};

/// Describes one spatial axis of a window that is known at compile time.
struct AxisConfig {
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  INGOT_CONFIG(AxisConfig, taps, stride, dilation)

  /// Counts the input pixels that this many neighbouring windows span.
  constexpr int span(int windows) const { return (windows - 1) * stride + (taps - 1) * dilation + 1; }
  /// Gives the tap that lies `distance` from the start of a window, or -1.
  constexpr int tap_at(int distance) const {
    return distance >= 0 && distance % dilation == 0 && distance / dilation < taps ? distance / dilation : -1;
  }
};

/// Describes the convolution that `ConvDepthwise` computes first. Its result is the intermediate tensor.
struct FirstConvConfig {
  AxisConfig y;
  AxisConfig x;
  int channels = 0;
  /// A block takes a tile of the output, and `groups` groups of `tile_channels` of its channels in turn.
  int tile_y = 0;
  int tile_x = 0;
  int tile_channels = 0;
  int groups = 1;
  /// A warp computes this many fragments of 16 intermediate pixels at a time.
  int fragments = 1;
  INGOT_CONFIG(FirstConvConfig, y, x, channels, tile_y, tile_x, tile_channels, groups, fragments)

  constexpr int taps() const { return y.taps * x.taps; }
  constexpr int k_steps() const { return ceil_div(channels, 16); }
  /// These count elements. The 16 spare bytes move each row to other banks.
  constexpr int input_pitch() const { return 16 * k_steps() + 8; }
  constexpr int filter_pitch() const { return taps() * 16 * k_steps() + 8; }
  constexpr int intermediate_pitch() const { return tile_channels + 8; }
};

/// Configures `TiledDepthwise` and `ConvDepthwise`. A thread computes `width` channels of `thread_y` by `thread_x`
/// pixels.
struct TiledDepthwiseConfig {
  int threads = 128;
  int width = 1;
  int thread_y = 1;
  int thread_x = 1;
  AxisConfig y;
  AxisConfig x;
  bool has_weights = false;
  bool takes_max = false;
  bool weights_are_fixed = false;
  FirstConvConfig conv;
  INGOT_CONFIG(TiledDepthwiseConfig, threads, width, thread_y, thread_x, y, x, has_weights, takes_max,
               weights_are_fixed, conv)

  constexpr int taps() const { return y.taps * x.taps; }

  constexpr int intermediate_x() const { return x.span(conv.tile_x); }
  constexpr int intermediate_pixels() const { return y.span(conv.tile_y) * intermediate_x(); }
  constexpr int input_x() const { return conv.x.span(intermediate_x()); }
  constexpr int input_pixels() const { return conv.y.span(y.span(conv.tile_y)) * input_x(); }

  struct SharedStorage {
    int input, filters, intermediate, bytes;
  };
  constexpr SharedStorage shared_storage() const {
    SharedAllocator memory;
    return {memory.take(2 * input_pixels() * conv.input_pitch()),
            memory.take(2 * conv.tile_channels * conv.filter_pitch()),
            memory.take(2 * intermediate_pixels() * conv.intermediate_pitch()), memory.bytes};
  }
};

}  // namespace ingot::kernels
