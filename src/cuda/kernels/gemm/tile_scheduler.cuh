// The data-parallel tile scheduler: each block takes one tile of one batch.
#pragma once
#include "common/grid.cuh"
#include "gemm/config.hpp"
#include "gemm/epilogue.cuh"

/// Is a block's share of the work. The loader and the epilogue know the problem's M and N only from here.
struct WorkTile {
  Index batch, row, column;
  Index m, n;
  /// This is where the batch's results start in the output.
  Index output_row, output_column;

  template <int width>
  INLINE OutputVector locate(int row_in_tile, int column_in_tile) const {
    return {lesser(row + row_in_tile, m - 1) + output_row, lesser(column + column_in_tile, n - width) + output_column,
            row + row_in_tile < m && column + column_in_tile < n};
  }
};

/// The Problem gives `m()` and `n()`. Batches lie under one another in the output, and a convolution's groups side by
/// side.
template <const GemmConfig& config>
struct TileScheduler {
  template <typename Problem>
  static INLINE WorkTile tile(const Problem& p) {
    constexpr bool is_convolution = config.window.axes > 0;
    Unravel<Index> block = {Index(block_index(p))};
    const Index column = block.take(ceil_div(p.n(), config.tile_n)) * config.tile_n;
    const Index row = block.take(ceil_div(p.m(), config.tile_m)) * config.tile_m;
    const Index batch = block.rest;
    return {batch, row, column, p.m(), p.n(), is_convolution ? 0 : batch * p.m(), is_convolution ? batch * p.n() : 0};
  }
};
