// A tiled transpose through shared memory, for ops that read along one axis of the output while it is written along
// another.
#pragma once
#include "common/grid.cuh"
#include "common/pack.cuh"
#include "pointwise/config.hpp"

/// The output is seen as [outer, rows, columns], and the inputs are contiguous along its rows. The Problem gives
/// `rows()`, `columns()`, `element(outer, row, column)` and `write(index, results)`.
template <const TransposeConfig& config, typename Problem>
struct Transpose {
  using Value = Wide<typename Problem::Element>;
  static constexpr int size = config.tile, threads = config.threads();
  static constexpr int load_width = config.load_width, store_width = config.store_width;

  static INLINE void run(const Problem& p) {
    __shared__ Value tile[size][size + 1];
    launch_dependent_grids();
    Unravel<Index> block = {Index(block_index(p))};
    const Index first_column = block.take(ceil_div(p.columns(), size)) * size;
    const Index first_row = block.take(ceil_div(p.rows(), size)) * size;
    const Index outer = block.rest;
    wait_for_prerequisite_grids();

    constexpr int loads = size * size / load_width / threads;
    Pack<Value, load_width> loaded[loads];
    EACH(i, loads) {
      const int slot = (i * threads + threadIdx.x) * load_width;
      const Index row = lesser(first_row + slot % size, p.rows() - load_width);
      loaded[i] = p.element(outer, row, lesser(first_column + slot / size, p.columns() - 1));
    }
    EACH(i, loads) {
      const int slot = (i * threads + threadIdx.x) * load_width;
      EACH(e, load_width) tile[slot % size + e][slot / size] = loaded[i][e];
    }
    __syncthreads();

    EACH(i, size * size / store_width / threads) {
      const int slot = (i * threads + threadIdx.x) * store_width;
      const Index row = first_row + slot / size, column = first_column + slot % size;
      Pack<Value, store_width> pack;
      EACH(e, store_width) pack[e] = tile[slot / size][slot % size + e];
      if (row < p.rows() && column < p.columns()) p.write((outer * p.rows() + row) * p.columns() + column, pack);
    }
  }
};
