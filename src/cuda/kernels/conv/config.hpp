// The configs of the convolutions that are not plain implicit GEMMs. The depthwise kernels take pools too: a pool is a
// depthwise convolution with no weights, or with a maximum for its sum.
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

/// Configures `ImageTile`, and so `DirectConv`.
struct ImageTileConfig {
  int threads = 128;
  AxisConfig z;
  AxisConfig y;
  AxisConfig x;
  /// These are the channels and the filters of one group. With 0 filters there is only one group.
  int channels = 0;
  int group_filters = 0;
  /// A block computes this rectangle of pixels, for `filter_tiles` tiles of `tile_filters` filters in turn.
  int rows = 0;
  int columns = 0;
  int tile_filters = 0;
  int filter_tiles = 1;
  /// A warp computes this many fragments of 16 pixels at a time.
  int fragments = 1;
  int operand_bytes = 2;
  int store_width = 4;
  bool weights_are_fixed = false;
  /// The image lies in memory as the MMA takes it, so `cp.async` brings it in, with all its loads in flight at once.
  bool copies_input = false;
  INGOT_CONFIG(ImageTileConfig, threads, z, y, x, channels, group_filters, rows, columns, tile_filters, filter_tiles,
               fragments, operand_bytes, store_width, weights_are_fixed, copies_input)

  constexpr int pixels() const { return rows * columns; }
  constexpr int tile_groups() const { return group_filters > 0 ? tile_filters / group_filters : 1; }
  constexpr int k() const { return z.taps * y.taps * x.taps * channels; }
  constexpr int k_steps() const { return ceil_div(k() * operand_bytes, 32); }
  /// `ldmatrix` reads chunks of 16 bytes, so it serves only if each lies under one tap.
  constexpr int chunk() const { return 16 / operand_bytes; }
  constexpr bool has_whole_chunks() const { return channels % chunk() == 0; }
  /// Whether each fragment is a row of the tile, which reads the same pixels as its neighbours do under other taps.
  constexpr bool shares_rows() const {
    return columns == 16 && y.taps > 1 && y.taps <= 11 && rows % fragments == 0 && z.taps == 1 && y.stride == 1 &&
           y.dilation == 1 && channels % (2 * chunk()) == 0;
  }

  constexpr int input_x() const { return x.span(columns); }
  constexpr int input_y() const { return y.span(rows); }
  constexpr int input_pixels() const { return z.taps * input_y() * input_x(); }
  constexpr int input_channels() const { return tile_groups() * channels; }

  /// An odd number of runs in each row keeps neighbouring rows in different banks.
  constexpr int input_pitch() const {
    const int run = has_whole_chunks() ? chunk() : 4;
    return (input_channels() / run | 1) * run;
  }
  constexpr int filter_pitch() const { return (2 * k_steps() + 1) * chunk(); }

  /// Gives the distance from the start of a window to its element at that place along K. Past the end it gives
  /// a place that can be read.
  constexpr int offset_of(int place) const {
    place = lesser(place, k() - (has_whole_chunks() ? chunk() : 4));
    const int tap = place / channels, row = tap / x.taps;
    const int down = row / y.taps * input_y() + row % y.taps * y.dilation;
    return (down * input_x() + tap % x.taps * x.dilation) * input_pitch() + place % channels;
  }

  struct SharedStorage {
    int input, filters, bytes;
  };
  constexpr SharedStorage shared_storage() const {
    SharedAllocator memory;
    return {memory.take(round_up(operand_bytes * input_pixels() * input_pitch(), 16)),
            memory.take(operand_bytes * tile_filters * filter_pitch()), memory.bytes};
  }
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
  /// A block of `ConvDepthwise` takes this rectangle of the output. `conv` computes the intermediate tensor under it.
  int tile_y = 0;
  int tile_x = 0;
  ImageTileConfig conv;
  INGOT_CONFIG(TiledDepthwiseConfig, threads, width, thread_y, thread_x, y, x, has_weights, takes_max,
               weights_are_fixed, tile_y, tile_x, conv)

  constexpr int taps() const { return y.taps * x.taps; }
  /// The 16 spare bytes move each row to other banks.
  constexpr int intermediate_pitch() const { return conv.tile_filters + 8; }

  struct SharedStorage {
    int conv, intermediate, biases, bytes;
  };
  constexpr SharedStorage shared_storage() const {
    SharedAllocator memory;
    return {memory.take(conv.shared_storage().bytes), memory.take(2 * conv.pixels() * intermediate_pitch()),
            memory.take(4 * conv.tile_filters * conv.filter_tiles), memory.bytes};
  }
};

/// Configures `StemWithPool`. A block takes 64 filters, for `tile_y` by `tile_x` windows of the pool.
struct StemConfig {
  int taps_y = 7;
  /// It is one short of a multiple of 4.
  int taps_x = 7;
  int tile_y = 0;
  int tile_x = 0;
  bool weights_are_fixed = false;
  INGOT_CONFIG(StemConfig, taps_y, taps_x, tile_y, tile_x, weights_are_fixed)

  static constexpr int threads = 128, tile_filters = 64;
  constexpr int steps_per_row() const { return (taps_x + 1) / 4; }
  /// This is the N of the MMAs: the pixels of the convolution under one row of the pool's windows.
  constexpr int columns() const { return round_up(2 * tile_x + 1, 16); }
  /// A chunk is 16 bytes, or two pixels of the input. Each thread loads one of each row.
  constexpr int loaded_chunks() const { return 2 * tile_x + 2 * steps_per_row(); }
  constexpr int copy_bytes() const { return 16 * (columns() + 2 * steps_per_row()); }
  /// The ring holds the rows that one row of the convolution reads, and the two that the next adds.
  constexpr int ring_rows() const { return taps_y + 2; }
  constexpr int shared_bytes() const { return ring_rows() * 2 * copy_bytes(); }
};

}  // namespace ingot::kernels
