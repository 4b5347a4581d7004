// What the FMA and mma.sync families share: `batches` products of a[rows, depth] and the transpose of b[columns,
// depth]. In a convolution, a row of `a` is the pixels under one window, and a batch is a group.
#pragma once
#include "functions.cuh"
#include "window.cuh"

struct Tile {
  Index batch;
  Index row;
  Index column;
};

template <typename Problem>
INLINE Tile locate_tile(const Problem& p) {
  const Index across = ceil_div(p.columns(), tile_columns), down = ceil_div(p.rows(), tile_rows);
  const Index block = block_number(p);
  return {block / across / down, block / across % down * tile_rows, block % across * tile_columns};
}

/// One thread's part in reading the operands of a tile: `read_width` elements at the same depth of several rows.
/// Rows past the end repeat the last one, and their results are never stored.
template <typename Problem>
struct Reader {
  static constexpr int per_row = tile_depth / read_width, rows_at_once = threads / per_row;
  static constexpr int a_reads = ceil_div(tile_rows, rows_at_once), b_reads = ceil_div(tile_columns, rows_at_once);

  const Problem& p;
  int first_row = threadIdx.x / per_row;
  int depth_in_tile = threadIdx.x % per_row * read_width;
  Index batch;
  WindowStart windows[a_reads];
  Index a_rows[a_reads];
  const Element* b_rows[b_reads];

  INLINE Reader(const Problem& problem, const Tile& tile) : p(problem), batch(tile.batch) {
    EACH(i, a_reads) {
      a_rows[i] = lesser(tile.row + first_row + i * rows_at_once, p.rows() - 1);
      if constexpr (axes > 0) windows[i] = locate_window(p, a_rows[i]);
    }
    EACH(i, b_reads) b_rows[i] = p.b(batch, lesser(tile.column + first_row + i * rows_at_once, p.columns() - 1), 0);
  }

  /// For a step that exists. Mostly the compiler can tell.
  INLINE bool is_within(Index depth) const { return p.depth() % tile_depth == 0 || depth < p.depth(); }

  /// Calls `read(i, row in the tile, address, whether the elements exist)`; those that do not are zero. The
  /// reads may be taken in `shares`.
  template <typename Read>
  INLINE void read_a(Index step, Read read, int share = 0, int shares = 1) const {
    const Index depth = step * tile_depth + depth_in_tile;
    EACH(i, a_reads) {
      const int row = first_row + i * rows_at_once;
      if (i % shares != share || (tile_rows % rows_at_once != 0 && row >= tile_rows)) continue;
      bool exists = is_within(depth);
      const Element* from;
      if constexpr (axes > 0) {
        const Index channels = p.channels() > 0 ? p.channels() : 1;
        Index pixel;
        exists &= find_pixel(p, windows[i], locate_tap(p, depth / channels), pixel);
        from = p.a(0, pixel, batch * channels + depth % channels);
      } else {
        from = p.a(batch, a_rows[i], depth);
      }
      read(i, row, exists ? from : b_rows[0], exists);
    }
  }

  template <typename Read>
  INLINE void read_b(Index step, Read read, int share = 0, int shares = 1) const {
    const Index depth = step * tile_depth + depth_in_tile;
    EACH(i, b_reads) {
      const int row = first_row + i * rows_at_once;
      if (i % shares != share || (tile_columns % rows_at_once != 0 && row >= tile_columns)) continue;
      read(i, row, b_rows[i] + (is_within(depth) ? depth : 0), is_within(depth));
    }
  }
};

/// Where `write_width` sums go. Batches lie under one another in the result, and groups side by side. A place past the
/// edge takes the operands of the last one, so that no branch keeps the loads of several epilogues apart.
template <typename Problem>
struct Destination {
  const Problem& p;
  bool exists;
  Index row, column;

  INLINE Destination(const Problem& problem, const Tile& tile, int row_in_tile, int column_in_tile) : p(problem) {
    exists = tile.row + row_in_tile < p.rows() && tile.column + column_in_tile < p.columns();
    row = lesser(tile.row + row_in_tile, p.rows() - 1) + (axes > 0 ? 0 : tile.batch * p.rows());
    column =
        lesser(tile.column + column_in_tile, p.columns() - write_width) + (axes > 0 ? tile.batch * p.columns() : 0);
  }

  template <typename T>
  INLINE auto finish(Pack<T, write_width> sums) const {
    if constexpr (scaled) {
      const auto scale = p.scale(column);
      EACH(lane, write_width) sums[lane] *= scale[lane];
    }
    const auto bias = p.bias(column);
    EACH(lane, write_width) sums[lane] += bias[lane];
    return p.finish(row, column, sums);
  }

  template <typename Results>
  INLINE void write(const Results& results) const {
    if (exists) store(p.output + row * (axes > 0 ? p.batches() : 1) * p.columns() + column, results);
  }
};

/// Finishes `count` packs, and then writes them all. `locate(i)` gives a Destination, and `sums(i)` what goes there.
template <int count, typename Locate, typename Sums>
INLINE void write_sums(Locate locate, Sums sums) {
  decltype(locate(0).finish(sums(0))) results[count];
  EACH(i, count) results[i] = locate(i).finish(sums(i));
  EACH(i, count) locate(i).write(results[i]);
}
