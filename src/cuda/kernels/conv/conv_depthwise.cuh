// Fused-layer convolution (Alwani and others, 2016): a shallow convolution and the depthwise convolution or pool after
// it. The intermediate tensor is the largest of many networks, and here it stays in shared memory. A block loads its
// input pixels once. For each group of channels it then computes the intermediate with `mma.sync`, and the output from
// that.
#pragma once
#include "common/grid.cuh"
#include "conv/register_tile.cuh"
#include "mma/mma_sync.cuh"
#include "mma/swizzled_tile.cuh"

/// For the first convolution, the Problem gives the pointer `filters`, `conv_input(image, y, x, channel)`, its sizes
/// and pads
/// (`conv_input_y()` and so on), `conv_bias(channel)`, `prefetch_conv_bias(channel)` and `conv_finish(pixel, channel,
/// values)`.
template <const TiledDepthwiseConfig& config, typename Problem>
struct ConvDepthwise {
  using Operand = typename Problem::Element;
  using Tile = RegisterTile<config, Problem>;
  static constexpr FirstConvConfig conv = config.conv;
  static constexpr auto storage = config.shared_storage();
  static constexpr int threads = config.threads, k_steps = conv.k_steps(), taps = conv.taps(),
                       group = conv.tile_channels;
  static constexpr int input_x = config.input_x(), intermediate_x = config.intermediate_x();
  static constexpr int intermediate_pixels = config.intermediate_pixels();
  static constexpr int input_pitch = conv.input_pitch(), filter_pitch = conv.filter_pitch();
  using InputRow = Operand[input_pitch];
  using FilterRow = Operand[filter_pitch];
  using IntermediateRow = Operand[conv.intermediate_pitch()];

  const Problem& p;
  Index image;
  /// This is where the block's part of the intermediate starts.
  Index top, left;
  InputRow* input = shared_pointer<InputRow>(storage.input);
  FilterRow* filters = shared_pointer<FilterRow>(storage.filters);
  IntermediateRow* intermediate = shared_pointer<IntermediateRow>(storage.intermediate);

  /// A thread takes 16 channels at a time, so with no more than that the compiler knows which channel each is.
  INLINE void load_input() const {
    constexpr int slots = config.input_pixels() * k_steps, unroll = lesser(ceil_div(slots, threads), 3);
#pragma unroll 1
    for (int first = threadIdx.x; first < slots; first += unroll * threads) {
      Pack<f32, 8> packs[unroll][2];
      bool inside[unroll];
      EACH(i, unroll) {
        const u32 slot = lesser(first + i * threads, slots - 1), pixel = slot / k_steps;
        const Index y = top * conv.y.stride - p.conv_pad_y() + int(pixel / input_x);
        const Index x = left * conv.x.stride - p.conv_pad_x() + int(pixel % input_x);
        inside[i] = is_below(y, p.conv_input_y()) && is_below(x, p.conv_input_x());
        if (p.conv_input_y() == 0 || p.conv_input_x() == 0) continue;
        EACH(half, 2) {
          const int channel = lesser<int>(slot % k_steps * 16 + 8 * half, conv.channels - 8);
          packs[i][half] = p.conv_input(image, inside[i] ? y : 0, inside[i] ? x : 0, channel);
        }
      }
      EACH(i, unroll) EACH(half, 2) {
        const u32 slot = first + i * threads, channel = slot % k_steps * 16 + 8 * half;
        if (slot >= slots) continue;
        Operand* to = &input[slot / k_steps][channel];
        store(to, packs[i][half]);
        if (!inside[i] || channel >= conv.channels) *reinterpret_cast<uint4*>(to) = {};
      }
    }
  }

  INLINE void copy_filters(int first_channel) const {
    constexpr int per_tap = 2 * k_steps, per_filter = taps * per_tap;
    for (u32 slot = threadIdx.x; slot < group * per_filter; slot += threads) {
      const int filter = first_channel + slot / per_filter, tap = slot % per_filter / per_tap,
                channel = slot % per_tap * 8;
      const bool exists = filter < p.channels() && channel < conv.channels;
      copy_async<8>(&filters[slot / per_filter][slot % per_filter * 8],
                    p.filters + (exists ? (filter * taps + tap) * conv.channels + channel : 0), exists);
    }
    commit_copies();
  }

  /// Computes a warp's fragments of the intermediate.
  INLINE void convolve(int first_pixel, int first_channel) const {
    const int lane = threadIdx.x % 32;
    const auto channel_of = [&](int j) {
      return lesser<Index>(first_channel + 8 * j + lane % 4 * 2, p.channels() - 2);
    };
    f32 d[conv.fragments][group / 8][4];
    EACH(j, group / 8) {
      const auto bias = p.conv_bias(channel_of(j));
      EACH(m, conv.fragments) EACH(e, 4) d[m][j][e] = bias[e % 2];
    }

    u32 windows[conv.fragments];
    EACH(m, conv.fragments) {
      const u32 pixel = lesser(first_pixel + 16 * m + lane % 16, intermediate_pixels - 1);
      const int corner = pixel / intermediate_x * conv.y.stride * input_x + pixel % intermediate_x * conv.x.stride;
      windows[m] = ptx::cvta_to_shared(&input[corner][lane / 16 * 8]);
    }
    const u32 own_filters = ptx::cvta_to_shared(&filters[lane / 16 * 8 + lane % 8][lane / 8 % 2 * 8]);
    EACH(tap, taps) EACH(k, k_steps) {
      const int offset = tap / conv.x.taps * conv.y.dilation * input_x + tap % conv.x.taps * conv.x.dilation;
      Fragment a[conv.fragments];
      EACH(m, conv.fragments) a[m] = ptx::ldmatrix_x4(windows[m] + 2 * (offset * input_pitch + 16 * k));
      EACH(j, group / 16) {
        const Fragment b = ptx::ldmatrix_x4(own_filters + 32 * (j * filter_pitch + tap * k_steps + k));
        EACH(m, conv.fragments) EACH(i, 2) mma_sync<Operand>(d[m][2 * j + i], a[m], b[2 * i], b[2 * i + 1]);
      }
    }

    EACH(m, conv.fragments) EACH(half, 2) {
      const u32 pixel = first_pixel + 16 * m + 8 * half + lane / 4;
      if (pixel >= intermediate_pixels) continue;
      const Index y = top + int(pixel / intermediate_x), x = left + int(pixel % intermediate_x);
      const bool inside = is_below(y, p.input_y()) && is_below(x, p.input_x());
      const Index index = inside ? (image * p.input_y() + y) * p.input_x() + x : 0;
      EACH(j, group / 8) {
        const auto pair = p.conv_finish(index, channel_of(j), {d[m][j][2 * half], d[m][j][2 * half + 1]});
        *reinterpret_cast<u32*>(&intermediate[pixel][8 * j + lane % 4 * 2]) =
            inside ? pack_pair<Operand>(pair[0], pair[1]) : pack_pair<Operand>(Tile::padding(), Tile::padding());
      }
    }
  }

  static INLINE void run(const Problem& p) {
    constexpr int width = config.width, block_channels = conv.groups * group;
    launch_dependent_grids();
    Unravel<u32> of_block = {block_index(p)};
    const int first_channel = int(of_block.take(ceil_div(p.channels(), block_channels))) * block_channels;
    const int end_channel = lesser<Index>(first_channel + block_channels, p.channels());
    const Index first_x = Index(of_block.take(ceil_div(p.output_x(), conv.tile_x))) * conv.tile_x;
    const Index first_y = Index(of_block.take(ceil_div(p.output_y(), conv.tile_y))) * conv.tile_y;
    const ConvDepthwise block = {p, Index(of_block.rest), first_y * config.y.stride - p.pad_y(),
                                 first_x * config.x.stride - p.pad_x()};

    Unravel<u32> of_thread = {threadIdx.x};
    const int in_group = int(of_thread.take(group / width)) * width;
    const int own_x = int(of_thread.take(conv.tile_x / config.thread_x)) * config.thread_x;
    const int own_y = of_thread.rest * config.thread_y;

    if (!config.weights_are_fixed) wait_for_prerequisite_grids();
    block.copy_filters(first_channel);
    if (config.weights_are_fixed) {
      if (threadIdx.x < group) p.prefetch_conv_bias(lesser<Index>(first_channel + threadIdx.x, p.channels() - 1));
      wait_for_prerequisite_grids();
    }
    block.load_input();

#pragma unroll 1
    for (int channel = first_channel; channel < end_channel; channel += group) {
      const Tile tile(p, lesser<Index>(channel + in_group, p.channels() - width));
      wait_for_copies<0>();
      __syncthreads();
      constexpr int warp_pixels = 16 * conv.fragments;
#pragma unroll 1
      for (int pixel = threadIdx.x / 32 * warp_pixels; pixel < intermediate_pixels; pixel += threads / 32 * warp_pixels)
        block.convolve(pixel, channel);
      __syncthreads();
      if (channel + group < end_channel) block.copy_filters(channel + group);
      if (own_y >= conv.tile_y || channel + in_group >= end_channel) continue;
      tile.compute(block.image, first_y + own_y, first_x + own_x, [&](int down, int right) {
        const int pixel = (own_y * config.y.stride + down) * intermediate_x + own_x * config.x.stride + right;
        return load_raw<width>(&block.intermediate[pixel][in_group]);
      });
    }
  }
};
