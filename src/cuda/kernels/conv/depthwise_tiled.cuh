// A register-tiled depthwise convolution or pool.
#pragma once
#include "common/grid.cuh"
#include "conv/register_tile.cuh"

/// The Problem also gives the pointer `input`, `images()`, `input_y()`, `input_x()`, `pad_y()` and `pad_x()`.
template <const TiledDepthwiseConfig& config, typename Problem>
struct TiledDepthwise {
  using Element = typename Problem::Element;
  using Tile = RegisterTile<config, Problem>;
  static constexpr int width = config.width;

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    Unravel<u32> thread = {block_index(p) * config.threads + threadIdx.x};
    const int channel = int(thread.take(p.channels() / width)) * width;
    const int first_x = int(thread.take(ceil_div(p.output_x(), config.thread_x))) * config.thread_x;
    const int first_y = int(thread.take(ceil_div(p.output_y(), config.thread_y))) * config.thread_y;
    const int image = thread.rest;

    if (!config.weights_are_fixed) wait_for_prerequisite_grids();
    const Tile tile(p, channel);
    if (config.weights_are_fixed) wait_for_prerequisite_grids();
    if (image >= p.images()) return;

    const int top = first_y * config.y.stride - p.pad_y(), left = first_x * config.x.stride - p.pad_x();
    const Element* corner = p.input + ((image * p.input_y() + top) * p.input_x() + left) * p.channels() + channel;
    const auto outside = bit_cast<Raw<Element, width>>(splat<width>(narrow<Element>(Tile::padding())));
    tile.compute(image, first_y, first_x, [&](int down, int right) {
      const bool inside = is_below(top + down, p.input_y()) && is_below(left + right, p.input_x());
      return inside ? load_raw<width>(corner + (down * p.input_x() + right) * p.channels()) : outside;
    });
  }
};
