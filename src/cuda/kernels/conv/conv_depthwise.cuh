// Fused-layer convolution (Alwani and others, 2016): a shallow convolution and the depthwise convolution or pool after
// it. The intermediate tensor is the largest of many networks, and here it stays in shared memory. A block loads its
// input pixels once. For each group of channels it then computes the intermediate with `mma.sync`, and the output from
// that.
#pragma once
#include "conv/image_tile.cuh"
#include "conv/register_tile.cuh"

/// For the first convolution, the Problem gives what `ImageTile` needs, `conv_bias(channel)` and
/// `conv_finish(pixel, channel, values)`.
template <const TiledDepthwiseConfig& config, typename Problem>
struct ConvDepthwise {
  using Operand = typename Problem::Element;
  static constexpr ImageTileConfig conv = config.conv;
  using InputTile = ImageTile<conv, Problem>;
  using OutputTile = RegisterTile<config, Problem>;
  using IntermediateRow = Operand[config.intermediate_pitch()];
  static constexpr int threads = config.threads, group = conv.tile_filters;

  static INLINE IntermediateRow& intermediate(int pixel) {
    return shared_pointer<IntermediateRow>(config.shared_storage().intermediate)[pixel];
  }

  /// A load from global memory would hold up the first MMA of every group.
  static INLINE void stage_biases(const Problem& p, f32* biases, int first_channel) {
#pragma unroll 1
    for (int own = 2 * threadIdx.x; own < conv.filter_tiles * group; own += 2 * threads)
      store(biases + own, p.conv_bias(lesser<Index>(first_channel + own, p.channels() - 2)));
  }

  /// Computes a warp's fragments of the intermediate.
  static INLINE void convolve(const InputTile& tile, const f32* biases, int first_pixel, int first_channel) {
    const Problem& p = tile.p;
    const int lane = threadIdx.x % 32;
    const auto channel_of = [&](int j) {
      return lesser<Index>(first_channel + 8 * j + lane % 4 * 2, p.channels() - 2);
    };
    typename InputTile::Accumulators d;
    EACH(j, group / 8) {
      const auto bias = load<2>(biases + 8 * j + lane % 4 * 2);
      EACH(m, conv.fragments) EACH(e, 4) d[m][j][e] = bias[e % 2];
    }
    tile.multiply(d, first_pixel);

    EACH(m, conv.fragments) EACH(half, 2) {
      const u32 pixel = first_pixel + 16 * m + 8 * half + lane / 4;
      if (pixel >= conv.pixels()) continue;
      const Index y = tile.top + int(pixel / conv.columns), x = tile.left + int(pixel % conv.columns);
      const bool inside = is_below(y, p.input_y()) && is_below(x, p.input_x());
      const Index index = inside ? (tile.plane * p.input_y() + y) * p.input_x() + x : 0;
      EACH(j, group / 8) {
        const auto pair = p.conv_finish(index, channel_of(j), {d[m][j][2 * half], d[m][j][2 * half + 1]});
        *reinterpret_cast<u32*>(&intermediate(pixel)[8 * j + lane % 4 * 2]) =
            inside ? pack_pair<Operand>(pair[0], pair[1])
                   : pack_pair<Operand>(OutputTile::padding(), OutputTile::padding());
      }
    }
  }

  static INLINE void run(const Problem& p) {
    constexpr int width = config.width, block_channels = conv.filter_tiles * group;
    launch_dependent_grids();
    Unravel<u32> of_block = {block_index(p)};
    const int first_channel = int(of_block.take(ceil_div(p.channels(), block_channels))) * block_channels;
    const int end_channel = lesser<Index>(first_channel + block_channels, p.channels());
    const Index first_x = Index(of_block.take(ceil_div(p.output_x(), config.tile_x))) * config.tile_x;
    const Index first_y = Index(of_block.take(ceil_div(p.output_y(), config.tile_y))) * config.tile_y;
    const InputTile block = {p, Index(of_block.rest), first_y * config.y.stride - p.pad_y(),
                             first_x * config.x.stride - p.pad_x()};

    Unravel<u32> of_thread = {threadIdx.x};
    const int in_group = int(of_thread.take(group / width)) * width;
    const int own_x = int(of_thread.take(config.tile_x / config.thread_x)) * config.thread_x;
    const int own_y = of_thread.rest * config.thread_y;

    if (!config.weights_are_fixed) wait_for_prerequisite_grids();
    block.copy_filters(first_channel);
    f32* biases = shared_pointer<f32>(config.shared_storage().biases);
    stage_biases(p, biases, first_channel);
    if (config.weights_are_fixed) wait_for_prerequisite_grids();
    block.load_input(0);

#pragma unroll 1
    for (int channel = first_channel; channel < end_channel; channel += group) {
      const OutputTile tile(p, lesser<Index>(channel + in_group, p.channels() - width));
      wait_for_copies<0>();
      __syncthreads();
      constexpr int warp_pixels = 16 * conv.fragments;
#pragma unroll 1
      for (int pixel = threadIdx.x / 32 * warp_pixels; pixel < conv.pixels(); pixel += threads / 32 * warp_pixels)
        convolve(block, biases + channel - first_channel, pixel, channel);
      __syncthreads();
      if (channel + group < end_channel) block.copy_filters(channel + group);
      if (own_y >= config.tile_y || channel + in_group >= end_channel) continue;
      tile.compute(block.plane, first_y + own_y, first_x + own_x, [&](int down, int right) {
        const int pixel = (own_y * config.y.stride + down) * conv.columns + own_x * config.x.stride + right;
        return load_raw<width>(&intermediate(pixel)[in_group]);
      });
    }
  }
};
