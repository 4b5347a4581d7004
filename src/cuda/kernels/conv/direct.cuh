// Direct convolution on tensor cores, for layers with few channels, narrow groups or few filters. An implicit GEMM
// loads each pixel once for every tap, which such layers have too little arithmetic to hide. Here it is loaded once.
#pragma once
#include "conv/image_tile.cuh"
#include "gemm/epilogue.cuh"

/// The Problem gives what `ImageTile` and `store_accumulators` need.
template <const ImageTileConfig& config, typename Problem>
struct DirectConv {
  using Tile = ImageTile<config, Problem>;
  static constexpr int width = config.store_width, blocks = config.tile_filters / 8;

  /// With a width of 4, neighbouring lanes trade halves of two blocks of filters, so that a warp stores whole sectors.
  static INLINE void epilogue(const Tile& tile, const typename Tile::Accumulators& d, int first_pixel,
                              int first_filter) {
    constexpr int per_pixel = 2 * blocks / width;
    const Problem& p = tile.p;
    const int lane = threadIdx.x % 32;
    const bool is_odd = lane % 2 == 1;
    const auto locate = [&](int v) {
      const u32 pixel = first_pixel + v / per_pixel * 8 + lane / 4;
      const Index y = tile.top + int(pixel / config.columns), x = tile.left + int(pixel % config.columns);
      const int i = v % per_pixel;
      const int filter =
          first_filter + (width == 4 ? 16 * i + 8 * is_odd + lane % 4 / 2 * 4 : i / 2 * 8 + lane % 4 * 2 + i % 2);
      const bool inside = pixel < config.pixels() && y < p.conv_output_y() && x < p.conv_output_x();
      return OutputVector{inside ? (tile.plane * p.conv_output_y() + y) * p.conv_output_x() + x : 0,
                          lesser<Index>(filter, p.filter_count() - width), inside && filter < p.filter_count()};
    };
    store_accumulators<2 * config.fragments * per_pixel>(p, locate, [&](int v) {
      const int m = v / per_pixel / 2, half = v / per_pixel % 2, i = v % per_pixel;
      Pack<f32, width> values;
      if constexpr (width == 4) {
        EACH(e, 2) {
          const f32 first = d[m][2 * i][2 * half + e], second = d[m][2 * i + 1][2 * half + e];
          const f32 traded = shuffle_xor(is_odd ? first : second, 1);
          values[e] = is_odd ? traded : first;
          values[2 + e] = is_odd ? second : traded;
        }
      } else {
        values[0] = d[m][i / 2][2 * half + i % 2];
      }
      return values;
    });
  }

  static INLINE void run(const Problem& p) {
    constexpr int block_filters = config.filter_tiles * config.tile_filters, warp_pixels = 16 * config.fragments;
    launch_dependent_grids();
    Unravel<u32> of_block = {block_index(p)};
    const int first_filter = int(of_block.take(ceil_div(p.filter_count(), block_filters))) * block_filters;
    const int end_filter = lesser<Index>(first_filter + block_filters, p.filter_count());
    const Index left = Index(of_block.take(ceil_div(p.conv_output_x(), config.columns))) * config.columns;
    const Index top = Index(of_block.take(ceil_div(p.conv_output_y(), config.rows))) * config.rows;
    const Tile tile = {p, Index(of_block.rest), top, left};

    if (!config.weights_are_fixed) wait_for_prerequisite_grids();
    tile.copy_filters(first_filter);
    if (config.weights_are_fixed) wait_for_prerequisite_grids();
    tile.load_input(first_filter);

#pragma unroll 1
    for (int filter = first_filter; filter < end_filter; filter += config.tile_filters) {
      if (filter > first_filter) {
        __syncthreads();
        tile.copy_filters(filter);
      }
      wait_for_copies<0>();
      __syncthreads();
#pragma unroll 1
      for (int pixel = threadIdx.x / 32 * warp_pixels; pixel < config.pixels();
           pixel += config.threads / 32 * warp_pixels) {
        typename Tile::Accumulators d = {};
        tile.multiply(d, pixel);
        epilogue(tile, d, pixel, filter);
      }
    }
  }
};
