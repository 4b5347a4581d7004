// The stem of a ResNet and its kin, for sm_90a: an implicit GEMM of four channels with a stride of 2, and a 3x3 max
// pool with a stride of 2. A block walks down the image. The filters are the A of `wgmma`, and stay in registers. B is
// read from the rows of the image as they lie, since each window starts 16 bytes after the last. The pool never leaves
// the registers.
#pragma once
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "conv/config.hpp"
#include "mma/wgmma.cuh"
#include "ptx/barrier.cuh"

/// The Problem is `ConvDepthwise`'s, with a width of 2, and also gives `prefetch_conv_input(image, y, x, channel)`.
template <const StemConfig& config, typename Problem>
struct StemWithPool {
  using Operand = typename Problem::Element;
  static constexpr int columns = config.columns(), steps = config.steps_per_row(), copy_bytes = config.copy_bytes();
  /// Element 2j + e is this thread's two filters at column 8j + 2 * (lane % 4) + e of the convolution.
  using Row = Pack<u32, columns / 4>;

  const Problem& p;
  /// The block's first pixel of the convolution is at `top` and `left`.
  Index image, top, left;
  int filter;
  int lane = threadIdx.x % 32;
  Fragment weights[config.taps_y][steps];
  Pack<f32, 2> bias;

  INLINE int clamped_filter() const { return lesser<int>(filter, p.channels() - 2); }
  static INLINE u32 lowest_pair() { return pack_pair<Operand>(-infinity(), -infinity()); }
  static INLINE int offset_of(u32 input_row) { return input_row % config.ring_rows() * 2 * copy_bytes; }

  /// A thread's upper and lower rows of A are neighbouring filters, so that its results are too.
  INLINE void load_weights() {
    constexpr int row_k = 4 * config.taps_x;
    EACH(y, config.taps_y) EACH(step, steps) EACH(i, 4) {
      const int k = 16 * step + i / 2 * 8 + lane % 4 * 2;
      const Operand* from = p.filters + ((clamped_filter() + i % 2) * config.taps_y + y) * row_k + lesser(k, row_k - 2);
      const u32 pair = *reinterpret_cast<const u32*>(from);
      weights[y][step][i] = k < row_k ? pair : 0;
    }
    bias = p.conv_bias(clamped_filter());
  }

  /// Each row is kept twice. The last chunk of a window has a pixel too many, whose zero weights would spread a NaN. So
  /// that chunk is read from the second copy, in which every other pixel is zero.
  template <int count>
  INLINE void load_rows(int first_row) const {
    Pack<f32, 4> pixels[count][2] = {};
    bool inside[count][2];
    EACH(i, count) EACH(e, 2) {
      const Index y = 2 * top - p.conv_pad_y() + first_row + i, x = 2 * (left + int(threadIdx.x)) - p.conv_pad_x() + e;
      inside[i][e] = is_below(y, p.conv_input_y()) && is_below(x, p.conv_input_x());
      if (p.conv_input_y() > 0 && p.conv_input_x() > 0)
        pixels[i][e] = p.conv_input(image, 0, inside[i][e] ? y : 0, inside[i][e] ? x : 0, 0);
    }
    if (threadIdx.x >= config.loaded_chunks()) return;
    EACH(i, count) {
      Pack<u32, 4> chunk;
      EACH(word, 4) {
        const Pack<f32, 4>& pixel = pixels[i][word / 2];
        chunk[word] = inside[i][word / 2] ? pack_pair<Operand>(pixel[word % 2 * 2], pixel[word % 2 * 2 + 1]) : 0;
      }
      u32* to = shared_pointer<u32>(offset_of(first_row + i) + 16 * threadIdx.x);
      store(to, chunk);
      store(to + copy_bytes / 4, Pack<u32, 4>{chunk[0], chunk[1], 0, 0});
    }
  }

  /// A load from memory takes longer than a row's MMAs do. Even and odd threads ask for one row each.
  INLINE void prefetch_rows(int first_row) const {
    const Index y = 2 * top - p.conv_pad_y() + first_row + int(threadIdx.x % 2),
                x = 2 * (left + int(threadIdx.x)) - p.conv_pad_x();
    if (is_below(y, p.conv_input_y()) && is_below(x, p.conv_input_x())) p.prefetch_conv_input(image, y, x, 0);
  }

  /// The spare columns read chunks that nothing loads.
  INLINE void clear_spare_chunks() const {
    constexpr int spare = copy_bytes / 16 - config.loaded_chunks();
    for (int slot = threadIdx.x; slot < 2 * config.ring_rows() * spare; slot += config.threads) {
      store(shared_pointer<u32>(slot / spare * copy_bytes + 16 * (config.loaded_chunks() + slot % spare)),
            splat<4>(0u));
    }
  }

  /// Computes a row of the convolution, and meanwhile loads the input that the next one adds.
  INLINE Row convolve(int row, bool is_last) {
    f32 d[columns / 2];
    ptx::fence_proxy_async();
    __syncthreads();
    ptx::wgmma_fence();
    EACH(y, config.taps_y) EACH(step, steps) {
      const u32 start = shared_address(offset_of(2 * row + y)) + 32 * step;
      const MatrixDescriptor b = unswizzled_descriptor(start, step + 1 < steps ? 16 : 16 + copy_bytes);
      ptx::wgmma_mma_async<Operand, false>(d, weights[y][step], b, y > 0 || step > 0);
    }
    ptx::wgmma_commit_group();
    if (!is_last) {
      prefetch_rows(2 * row + config.taps_y + 2);
      load_rows<2>(2 * row + config.taps_y);
    }
    ptx::wgmma_wait_group<0>();
    fence_accumulators(d);

    const Index y = top + row;
    Row results = splat<columns / 4>(lowest_pair());
    if (!is_below(y, p.input_y())) return results;
    EACH(i, columns / 4) {
      const Index x = left + i / 2 * 8 + lane % 4 * 2 + i % 2;
      const Index pixel = (image * p.input_y() + y) * p.input_x() + (is_below(x, p.input_x()) ? x : 0);
      const f32* own = d + i / 2 * 4 + i % 2;
      const auto pair = p.conv_finish(pixel, clamped_filter(), {own[0] + bias[0], own[2] + bias[1]});
      results[i] = pack_pair<Operand>(pair[0], pair[1]);
    }
    return results;
  }

  /// Takes the maxima down each column. A window then has two of this thread's columns, and the next thread's first.
  INLINE void pool_and_store(Row maxima, Index y, Index first_x) const {
    constexpr int blocks = ceil_div(config.tile_x, 4);
    EACH(i, columns / 4) {
      if (!is_below(left + i / 2 * 8 + lane % 4 * 2 + i % 2, p.input_x())) maxima[i] = lowest_pair();
    }
    EACH(j, blocks) {
      const u32 offered = lane % 4 == 0 ? maxima[lesser(2 * j + 2, columns / 4 - 1)] : maxima[2 * j];
      const u32 third = __shfl_sync(~0u, offered, lane / 4 * 4 + (lane + 1) % 4);
      const u32 pair = max_of_pairs<Operand>(max_of_pairs<Operand>(maxima[2 * j], maxima[2 * j + 1]), third);
      const int in_tile = 4 * j + lane % 4;
      if (in_tile >= config.tile_x || first_x + in_tile >= p.output_x() || filter >= p.channels()) continue;
      const Index pixel = (image * p.output_y() + y) * p.output_x() + first_x + in_tile;
      p.write(pixel * p.channels() + filter, p.finish(pixel, filter, unpack_pair<Operand>(pair)));
    }
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    Unravel<u32> of_block = {block_index(p)};
    const int first_filter = int(of_block.take(ceil_div(p.channels(), config.tile_filters))) * config.tile_filters;
    const Index first_x = Index(of_block.take(ceil_div(p.output_x(), config.tile_x))) * config.tile_x;
    const Index first_y = Index(of_block.take(ceil_div(p.output_y(), config.tile_y))) * config.tile_y;
    StemWithPool thread = {p, Index(of_block.rest), 2 * first_y - p.pad_y(), 2 * first_x - p.pad_x(),
                           first_filter + int(threadIdx.x / 4 * 2)};

    thread.clear_spare_chunks();
    if (!config.weights_are_fixed) wait_for_prerequisite_grids();
    thread.load_weights();
    if (config.weights_are_fixed) wait_for_prerequisite_grids();
    thread.template load_rows<config.taps_y>(0);

    const int last_row = 2 * lesser<Index>(config.tile_y, p.output_y() - first_y);
    Row maxima = splat<columns / 4>(lowest_pair());
#pragma unroll 1
    for (int row = 0; row <= last_row; ++row) {
      const Row latest = thread.convolve(row, row == last_row);
      EACH(i, columns / 4) maxima[i] = max_of_pairs<Operand>(maxima[i], latest[i]);
      if (row % 2 == 1) continue;
      // An even row ends one row of windows, and starts the next.
      if (row > 0) thread.pool_and_store(maxima, first_y + row / 2 - 1, first_x);
      maxima = latest;
    }
  }
};
