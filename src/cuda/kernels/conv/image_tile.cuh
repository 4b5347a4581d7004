// A convolution with `mma.sync` of a tile of the image that lies in shared memory, halo and all. K runs through the
// taps and their channels with no gaps. So few channels and narrow groups need no zero weights to fill an MMA, which
// would spread a NaN or an infinity to outputs that do not depend on it.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "conv/config.hpp"
#include "mma/mma_sync.cuh"
#include "mma/swizzled_tile.cuh"

/// The Problem gives the pointer `filters`, `filter_count()`, `conv_channels()`, either the pointer `image` or
/// `conv_input(image, z, y, x, channel)`, and the sizes and pads of each axis: `conv_input_y()`, `conv_output_y()`,
/// `conv_pad_y()` and so on.
template <const ImageTileConfig& config, typename Problem>
struct ImageTile {
  using Operand = typename Problem::Element;
  using Accumulators = f32[config.fragments][config.tile_filters / 8][4];
  static constexpr auto storage = config.shared_storage();
  static constexpr int threads = config.threads, fragments = config.fragments, k = config.k(), chunk = config.chunk();
  static constexpr int input_x = config.input_x(), input_y = config.input_y(), input_pitch = config.input_pitch();
  static constexpr int filter_pitch = config.filter_pitch();

  const Problem& p;
  /// Planes count through the batch and a third spatial axis. The tile's first output is at `top` and `left`.
  Index plane, top, left;
  Operand* input = shared_pointer<Operand>(storage.input);
  Operand* filters = shared_pointer<Operand>(storage.filters);

  /// A pixel that lies outside the image has the coordinates of the first one.
  struct InputPixel {
    Index image, z, y, x;
    bool inside;
  };

  INLINE InputPixel input_pixel(u32 pixel) const {
    const u32 row = pixel / input_x;
    const Index front = plane % p.conv_output_z() * config.z.stride - p.conv_pad_z();
    const Index z = front + (config.z.taps > 1 ? int(row / input_y) * config.z.dilation : 0);
    const Index y = top * config.y.stride - p.conv_pad_y() + int(config.z.taps > 1 ? row % input_y : row);
    const Index x = left * config.x.stride - p.conv_pad_x() + int(pixel % input_x);
    const bool inside = is_below(z, p.conv_input_z()) && is_below(y, p.conv_input_y()) && is_below(x, p.conv_input_x());
    return {plane / p.conv_output_z(), inside ? z : 0, inside ? y : 0, inside ? x : 0, inside};
  }

  /// Gives the image's channel for one of the tile's. Past the last group it repeats that one's last vector.
  INLINE int input_channel(int first_filter, int own, int width) const {
    if (config.group_filters == 0) return own;
    const int first = first_filter / greater(config.group_filters, 1) * config.channels;
    return lesser<int>(first + own, p.conv_channels() - width);
  }

  INLINE void copy_input(int first_filter) const {
    constexpr int width = input_pitch % 8 == 0 ? 8 : 4, vectors = config.input_channels() / width;
#pragma unroll 4
    for (u32 slot = threadIdx.x; slot < config.input_pixels() * vectors; slot += threads) {
      const InputPixel at = input_pixel(slot / vectors);
      const int own = slot % vectors * width;
      const Index pixel = ((at.image * p.conv_input_z() + at.z) * p.conv_input_y() + at.y) * p.conv_input_x() + at.x;
      copy_async<width>(input + slot / vectors * input_pitch + own,
                        p.image + pixel * p.conv_channels() + input_channel(first_filter, own, width), at.inside);
    }
    commit_copies();
  }

  /// A thread takes several vectors of a pixel together, which share the work of finding it.
  INLINE void compute_input(int first_filter) const {
    constexpr int width = config.input_channels() % 8 == 0 ? 8 : 4, vectors = config.input_channels() / width;
    constexpr int run = vectors % 2 == 0 ? 2 : vectors % 3 == 0 ? 3 : 1, runs = vectors / run;
    constexpr int slots = config.input_pixels() * runs, unroll = lesser(ceil_div(slots, threads), 48 / width / run);
#pragma unroll 1
    for (int first = threadIdx.x; first < slots; first += unroll * threads) {
      Pack<f32, width> packs[unroll][run] = {};
      bool inside[unroll];
      EACH(i, unroll) {
        const u32 slot = lesser(first + i * threads, slots - 1);
        const InputPixel at = input_pixel(slot / runs);
        inside[i] = at.inside;
        if (p.conv_input_z() == 0 || p.conv_input_y() == 0 || p.conv_input_x() == 0) continue;
        EACH(j, run) {
          const int channel = input_channel(first_filter, (slot % runs * run + j) * width, width);
          packs[i][j] = p.conv_input(at.image, at.z, at.y, at.x, channel);
        }
      }
      EACH(i, unroll) EACH(j, run) {
        const u32 slot = first + i * threads;
        if (slot < slots)
          store_input(input + slot / runs * input_pitch + (slot % runs * run + j) * width, packs[i][j], inside[i]);
      }
    }
  }

  /// The tile is whole after `wait_for_copies` and a barrier.
  INLINE void load_input(int first_filter) const {
    if constexpr (config.copies_input) {
      copy_input(first_filter);
    } else {
      compute_input(first_filter);
    }
  }

  template <int width>
  static INLINE void store_input(Operand* to, const Pack<f32, width>& values, bool inside) {
    constexpr int words = width * sizeof(Operand) / 4, run = input_pitch % width == 0 ? words : sizeof(Operand);
    EACH(first, words / run) {
      Pack<u32, run> bits;
      EACH(i, run) {
        const int at = first * run + i;
        if constexpr (same<Operand, f32>) {
          bits[i] = round_to_tf32(values[at]);
        } else {
          bits[i] = pack_pair<Operand>(values[2 * at], values[2 * at + 1]);
        }
        if (!inside) bits[i] = 0;
      }
      store(reinterpret_cast<u32*>(to) + first * run, bits);
    }
  }

  INLINE void copy_filters(int first_filter) const {
    constexpr int width = k % chunk == 0 ? chunk : 4, per_filter = 2 * chunk * config.k_steps() / width;
    for (u32 slot = threadIdx.x; slot < config.tile_filters * per_filter; slot += threads) {
      const int filter = first_filter + slot / per_filter, place = slot % per_filter * width;
      const bool exists = filter < p.filter_count() && place < k;
      copy_async<width>(filters + slot / per_filter * filter_pitch + place,
                        p.filters + (exists ? filter * k + place : 0), exists);
    }
    commit_copies();
  }

  /// Gives the start of the window of one of a fragment's 16 pixels.
  INLINE const Operand* window_of(int first_pixel, int fragment, int row) const {
    const u32 pixel = lesser(first_pixel + 16 * fragment + row, config.pixels() - 1);
    const int y = pixel / config.columns, x = pixel % config.columns;
    return input + (y * config.y.stride * input_x + x * config.x.stride) * input_pitch;
  }

  /// Gives the offset of one of two places along K. It is written so that the compiler sees a constant, and a part that
  /// many steps have in common.
  static INLINE int offset_of(int first_place, int second_place, bool takes_second) {
    constexpr ImageTileConfig tile = config;
    const int first = tile.offset_of(first_place);
    return (takes_second ? tile.offset_of(second_place) - first : 0) + first;
  }

  /// Gives zeros past the end of K.
  INLINE Fragment load_a(int first_pixel, int fragment, int group, int k_step) const {
    const int lane = threadIdx.x % 32, first = 2 * chunk * k_step;
    Fragment a;
    if constexpr (config.has_whole_chunks()) {
      const Operand* window = window_of(first_pixel, fragment, lane % 16) + group * config.channels;
      a = ptx::ldmatrix_x4(ptx::cvta_to_shared(window) + sizeof(Operand) * offset_of(first, first + chunk, lane >= 16));
      if (first + chunk >= k) a[2] = a[3] = 0;
    } else {
      EACH(i, 4) {
        const int place = first + i / 2 * chunk;
        const Operand* window = window_of(first_pixel, fragment, i % 2 * 8 + lane / 4) + group * config.channels;
        a[i] = *reinterpret_cast<const u32*>(window + lane % 2 * 2 + offset_of(place, place + 4, lane % 4 >= 2));
        if (place >= k || (place + 4 >= k && lane % 4 >= 2)) a[i] = 0;
      }
    }
    return a;
  }

  /// Gives the B of two blocks of 8 filters, or of the last one twice.
  INLINE Fragment load_b(int block, int k_step) const {
    const int lane = threadIdx.x % 32, row = lane % 8 + (8 * block + 8 < config.tile_filters ? lane / 16 * 8 : 0);
    return load_fragment<Operand>(ptx::cvta_to_shared(filters + row * filter_pitch + lane / 8 % 2 * chunk) +
                                  sizeof(Operand) * 8 * block * filter_pitch + 32 * k_step);
  }

  /// Adds one step of K for `count` blocks of 8 filters, from `first_block` on.
  template <int count>
  INLINE void multiply_step(Accumulators& d, const Fragment* a, int first_block, int k_step) const {
    EACH(pair, ceil_div(count, 2)) {
      const Fragment b = load_b(first_block + 2 * pair, k_step);
      EACH(m, fragments) EACH(i, 2) {
        if (2 * pair + i < count) mma_sync<Operand>(d[m][first_block + 2 * pair + i], a[m], b[2 * i], b[2 * i + 1]);
      }
    }
  }

  /// Adds the products of one group's channels with its filters.
  template <int count>
  INLINE void multiply_group(Accumulators& d, int first_pixel, int group, int first_block) const {
    if constexpr (config.shares_rows()) {
      // Each row of the input is loaded once for a whole column of taps.
      constexpr int steps_per_tap = config.channels / (2 * chunk), rows = fragments + config.y.taps - 1;
      const Operand* corner =
          window_of(first_pixel, 0, threadIdx.x % 16) + group * config.channels + threadIdx.x % 32 / 16 * chunk;
#pragma unroll 1
      for (int tap_x = 0; tap_x < config.x.taps; ++tap_x) {
        const u32 column = ptx::cvta_to_shared(corner + tap_x * config.x.dilation * input_pitch);
        EACH(step, steps_per_tap) {
          Fragment a[rows];
          EACH(row, rows) a[row] = ptx::ldmatrix_x4(column + sizeof(Operand) * row * input_x * input_pitch + 32 * step);
          EACH(tap_y, config.y.taps)
          multiply_step<count>(d, a + tap_y, first_block, (tap_y * config.x.taps + tap_x) * steps_per_tap + step);
        }
      }
    } else {
      EACH(k_step, config.k_steps()) {
        Fragment a[fragments];
        EACH(m, fragments) a[m] = load_a(first_pixel, m, group, k_step);
        multiply_step<count>(d, a, first_block, k_step);
      }
    }
  }

  /// Adds the convolution of a warp's fragments to `d`.
  INLINE void multiply(Accumulators& d, int first_pixel) const {
    constexpr int blocks = config.tile_filters / 8;
    if constexpr (config.group_filters == 4) {
      // Two groups share a block of filters. Each is multiplied with all of it, and a lane keeps what is its own.
      EACH(j, blocks) {
        Accumulators second;
        EACH(m, fragments) EACH(e, 4) second[m][j][e] = d[m][j][e];
        multiply_group<1>(d, first_pixel, 2 * j, j);
        multiply_group<1>(second, first_pixel, 2 * j + 1, j);
        EACH(m, fragments) EACH(e, 4) d[m][j][e] = threadIdx.x % 4 < 2 ? d[m][j][e] : second[m][j][e];
      }
    } else {
      constexpr int count = blocks / config.tile_groups();
      EACH(group, config.tile_groups()) multiply_group<count>(d, first_pixel, group, group * count);
    }
  }
};
