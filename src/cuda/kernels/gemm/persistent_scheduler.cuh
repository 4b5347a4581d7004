// The persistent tile scheduler: the grid just fills the GPU, and each cluster strides through the tiles.
#pragma once
#include "common/grid.cuh"
#include "gemm/config.hpp"

/// The Problem gives `tiles`, `tiles_n` and `k_tiles`.
template <const TmaGemmConfig& config, typename Problem>
struct PersistentScheduler {
  const Problem& p;
  int rank = blockIdx.x % config.cluster();
  int first_tile = blockIdx.x / config.cluster();
  int stride = gridDim.x / config.cluster();
  int first_k_tile = config.split_k > 1 ? p.k_tiles* rank / config.split_k : 0;
  int k_tiles = config.split_k > 1 ? (rank + 1) * p.k_tiles / config.split_k - first_k_tile : p.k_tiles;

  INLINE bool has(int tile) const { return tile < p.tiles; }

  /// Gives a tile's place along M and along N. In a grouped order, the tiles that run together make a rectangle and not
  /// a strip, so they read a B that the L2 cache cannot hold fewer times.
  INLINE Pack<u32, 2> place_of(u32 tile) const {
    const u32 step = in_walk_order(p, tile, p.tiles), group_tiles = config.group_m * p.tiles_n;
    const u32 first = step / group_tiles * config.group_m, within = step % group_tiles;
    const u32 rows = config.group_m == 1 ? 1 : greater(lesser(config.group_m, p.tiles / p.tiles_n - int(first)), 1);
    return {first + within % rows, within / rows};
  }
  INLINE int row_of(u32 tile) const {
    return (place_of(tile)[0] * config.cluster_m() + (config.multicast ? rank : 0)) * config.tile_m();
  }
  INLINE int column_of(u32 tile) const { return place_of(tile)[1] * config.output_n(); }
};

/// With halo tiles, rows are numbered tile by tile, so some lie past the edges of the image. Planes count through the
/// batch and a third spatial axis.
template <const TmaGemmConfig& config>
struct HaloPixel {
  int x, y, plane;

  template <typename Problem>
  INLINE HaloPixel(const Problem& p, u32 row) {
    constexpr int width = config.halo.width, height = config.tile_m() / width;
    const u32 tiles_x = ceil_div(p.output_size(0), width), tiles_y = ceil_div(p.output_size(1), height);
    const u32 tile = row / config.tile_m();
    x = tile % tiles_x * width + row % width;
    y = tile / tiles_x % tiles_y * height + row % config.tile_m() / width;
    plane = tile / tiles_x / tiles_y;
  }
};

/// Gives the row of the output that a scheduled row stands for, or one nearby if it lies past the edge.
template <const TmaGemmConfig& config, typename Problem>
INLINE int output_row(const Problem& p, int row) {
  if constexpr (config.halo.width > 0) {
    const HaloPixel<config> at(p, row);
    const int y = lesser(at.y, p.output_size(1) - 1), x = lesser(at.x, p.output_size(0) - 1);
    return (at.plane * p.output_size(1) + y) * p.output_size(0) + x;
  } else {
    return lesser(row, p.m - 1);
  }
}
