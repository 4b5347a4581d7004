// A shallow convolution and the pool or depthwise convolution after it. What lies between them, the "middle", is the
// largest tensor of many networks, and here it never leaves the chip. A block takes a tile of the result. It loads the
// source pixels once, and then for each `chunk` of channels computes the middle with mma.sync and the result from that.
#pragma once
#include "mma.cuh"
#include "patch.cuh"

constexpr int middle_y = (tile_y - patch_y) * stride_y + reach_y, middle_x = (tile_x - patch_x) * stride_x + reach_x;
constexpr int source_y = (middle_y - 1) * filter_stride_y + (filter_taps_y - 1) * filter_dilation_y + 1;
constexpr int source_x = (middle_x - 1) * filter_stride_x + (filter_taps_x - 1) * filter_dilation_x + 1;
constexpr int filter_taps = filter_taps_y * filter_taps_x, depth_steps = ceil_div(depth, 16);
/// The 16 spare bytes move each row to other banks.
constexpr int source_pitch = 16 * depth_steps + 8, filter_pitch = filter_taps * 16 * depth_steps + 8;

struct Shared {
  Operand source[source_y * source_x][source_pitch];
  Operand filters[chunk][filter_pitch];
  Operand middle[middle_y * middle_x][chunk + 8];
};

template <typename Problem>
struct Block {
  const Problem& p;
  Shared& shared;
  Index image;
  /// Where its part of the middle starts.
  Index top, left;

  /// A thread takes 16 channels at a time, so with no more than that the compiler knows which channel each is.
  INLINE void load_source() const {
    constexpr int slots = source_y * source_x * depth_steps, at_once = lesser(ceil_div(slots, threads), 3);
#pragma unroll 1
    for (int first = threadIdx.x; first < slots; first += at_once * threads) {
      Pack<f32, 8> packs[at_once][2];
      bool inside[at_once];
      EACH(i, at_once) {
        const u32 slot = lesser(first + i * threads, slots - 1), pixel = slot / depth_steps;
        const Index y = top * filter_stride_y - p.filter_pad_y() + int(pixel / source_x);
        const Index x = left * filter_stride_x - p.filter_pad_x() + int(pixel % source_x);
        inside[i] = is_below(y, p.filter_input_y()) && is_below(x, p.filter_input_x());
        if (p.filter_input_y() == 0 || p.filter_input_x() == 0) continue;
        EACH(half, 2)
        packs[i][half] = p.source(image, inside[i] ? y : 0, inside[i] ? x : 0,
                                  lesser<int>(slot % depth_steps * 16 + 8 * half, depth - 8));
      }
      EACH(i, at_once) EACH(half, 2) {
        const u32 slot = first + i * threads, channel = slot % depth_steps * 16 + 8 * half;
        if (slot >= slots) continue;
        Operand* to = &shared.source[slot / depth_steps][channel];
        store(to, packs[i][half]);
        if (!inside[i] || channel >= depth) *reinterpret_cast<uint4*>(to) = {};
      }
    }
  }

  INLINE void start_filters(int first_channel) const {
    constexpr int per_tap = 2 * depth_steps, per_filter = filter_taps * per_tap;
    for (u32 slot = threadIdx.x; slot < chunk * per_filter; slot += threads) {
      const int filter = first_channel + slot / per_filter, tap = slot % per_filter / per_tap,
                channel = slot % per_tap * 8;
      const bool exists = filter < p.channels() && channel < depth;
      start_copy<8>(&shared.filters[slot / per_filter][slot % per_filter * 8],
                    p.filters + (exists ? (filter * filter_taps + tap) * depth + channel : 0), exists);
    }
    end_copy_group();
  }

  /// A warp's `slabs` slabs of 16 pixels.
  INLINE void convolve(int first_pixel, int first_channel) const {
    const int lane = threadIdx.x % 32;
    const auto channel_of = [&](int j) {
      return lesser<Index>(first_channel + 8 * j + lane % 4 * 2, p.channels() - 2);
    };
    f32 sums[slabs][chunk / 8][4];
    EACH(j, chunk / 8) {
      const auto bias = p.filter_bias(channel_of(j));
      EACH(slab, slabs) EACH(e, 4) sums[slab][j][e] = bias[e % 2];
    }

    u32 windows[slabs];
    EACH(slab, slabs) {
      const u32 pixel = lesser(first_pixel + 16 * slab + lane % 16, middle_y * middle_x - 1);
      const int corner = pixel / middle_x * filter_stride_y * source_x + pixel % middle_x * filter_stride_x;
      windows[slab] = ptx::cvta_to_shared(&shared.source[corner][lane / 16 * 8]);
    }
    const u32 filters = ptx::cvta_to_shared(&shared.filters[lane / 16 * 8 + lane % 8][lane / 8 % 2 * 8]);
    EACH(tap, filter_taps) EACH(k, depth_steps) {
      const int reach = tap / filter_taps_x * filter_dilation_y * source_x + tap % filter_taps_x * filter_dilation_x;
      Fragment a[slabs];
      EACH(slab, slabs) a[slab] = ptx::ldmatrix_x4(windows[slab] + 2 * (reach * source_pitch + 16 * k));
      EACH(j, chunk / 16) {
        const Fragment b = ptx::ldmatrix_x4(filters + 32 * (j * filter_pitch + tap * depth_steps + k));
        EACH(slab, slabs) EACH(i, 2) multiply_add(sums[slab][2 * j + i], a[slab], b[2 * i], b[2 * i + 1]);
      }
    }

    EACH(slab, slabs) EACH(half, 2) {
      const u32 pixel = first_pixel + 16 * slab + 8 * half + lane / 4;
      if (pixel >= middle_y * middle_x) continue;
      const Index y = top + int(pixel / middle_x), x = left + int(pixel % middle_x);
      const bool inside = is_below(y, p.input_y()) && is_below(x, p.input_x());
      const Index place = inside ? (image * p.input_y() + y) * p.input_x() + x : 0;
      EACH(j, chunk / 8) {
        const auto pair = p.activate(place, channel_of(j), {sums[slab][j][2 * half], sums[slab][j][2 * half + 1]});
        *reinterpret_cast<u32*>(&shared.middle[pixel][8 * j + lane % 4 * 2]) =
            inside ? to_pair<Operand>(pair[0], pair[1]) : to_pair<Operand>(padding(), padding());
      }
    }
  }
};

template <typename Problem>
INLINE void run(const Problem& p) {
  Shared& shared = *reinterpret_cast<Shared*>(shared_memory);
  let_next_kernel_start();
  Digits of_block = {block_number(p)};
  const int first_channel = of_block.take(ceil_div(p.channels(), chunks_each * chunk)) * chunks_each * chunk;
  const int end_channel = lesser<Index>(first_channel + chunks_each * chunk, p.channels());
  const Index first_x = Index(of_block.take(ceil_div(p.output_x(), tile_x))) * tile_x;
  const Index first_y = Index(of_block.take(ceil_div(p.output_y(), tile_y))) * tile_y;
  const Block<Problem> block = {p, shared, Index(of_block.rest), first_y * stride_y - p.pad_y(),
                                first_x * stride_x - p.pad_x()};

  Digits of_thread = {threadIdx.x};
  const int in_chunk = of_thread.take(chunk / width) * width;
  const int own_x = of_thread.take(tile_x / patch_x) * patch_x, own_y = of_thread.rest * patch_y;

  if (!weights_fixed) wait_for_previous_kernel();
  block.start_filters(first_channel);
  if (weights_fixed) {
    if (threadIdx.x < chunk) p.prefetch_filter_bias(lesser<Index>(first_channel + threadIdx.x, p.channels() - 1));
    wait_for_previous_kernel();
  }
  block.load_source();

#pragma unroll 1
  for (int channel = first_channel; channel < end_channel; channel += chunk) {
    const Patch<Problem> patch(p, lesser<Index>(channel + in_chunk, p.channels() - width));
    wait_for_copies<0>();
    __syncthreads();
#pragma unroll 1
    for (int pixel = threadIdx.x / 32 * 16 * slabs; pixel < middle_y * middle_x; pixel += threads / 2 * slabs)
      block.convolve(pixel, channel);
    __syncthreads();
    if (channel + chunk < end_channel) block.start_filters(channel + chunk);
    if (own_y >= tile_y || channel + in_chunk >= end_channel) continue;
    patch.compute(block.image, first_y + own_y, first_x + own_x, [&](int down, int right) {
      return fetch<width>(&shared.middle[(own_y * stride_y + down) * middle_x + own_x * stride_x + right][in_chunk]);
    });
  }
}
