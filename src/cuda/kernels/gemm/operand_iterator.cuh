// A predicated tile iterator over A and B in global memory. For a convolution it does the im2col.
#pragma once
#include "common/window.cuh"
#include "gemm/tile_scheduler.cuh"

/// A thread reads `load_width` elements at the same K of several rows. Rows past the end repeat the last one, and their
/// results are never stored. The Problem gives `k()`, `channels()`, and the addresses `a(batch, row, k)` and
/// `b(batch, column, k)`.
template <const GemmConfig& config, typename Problem>
struct OperandIterator {
  using Element = typename Problem::Element;
  using Window = SlidingWindow<config.window.axes, config.window.transposed>;
  static constexpr int threads_per_row = config.tile_k / config.load_width;
  static constexpr int rows_per_access = config.threads() / threads_per_row;
  static constexpr int a_accesses = ceil_div(config.tile_m, rows_per_access);
  static constexpr int b_accesses = ceil_div(config.tile_n, rows_per_access);

  const Problem& p;
  int first_row = threadIdx.x / threads_per_row;
  int k_in_tile = threadIdx.x % threads_per_row * config.load_width;
  Index batch;
  Window windows[a_accesses];
  Index a_rows[a_accesses];
  const Element* b_rows[b_accesses];

  INLINE OperandIterator(const Problem& problem, const WorkTile& tile) : p(problem), batch(tile.batch) {
    EACH(i, a_accesses) {
      a_rows[i] = lesser(tile.row + first_row + i * rows_per_access, tile.m - 1);
      if constexpr (config.window.axes > 0) windows[i] = Window::of_pixel(p, a_rows[i]);
    }
    EACH(i, b_accesses) b_rows[i] = p.b(batch, lesser(tile.column + first_row + i * rows_per_access, tile.n - 1), 0);
  }

  /// Only the last K tile can be partial, and mostly the compiler can tell that it is not.
  INLINE bool is_within_k(Index k) const { return p.k() % config.tile_k == 0 || k < p.k(); }

  /// Calls `read(access, row in the tile, address, whether the elements exist)`. Those that do not exist count as zero.
  /// The accesses may be taken in several `parts`.
  template <typename Read>
  INLINE void read_a(Index k_tile, Read read, int part = 0, int parts = 1) const {
    const Index k = k_tile * config.tile_k + k_in_tile;
    EACH(i, a_accesses) {
      const int row = first_row + i * rows_per_access;
      if (i % parts != part || (config.tile_m % rows_per_access != 0 && row >= config.tile_m)) continue;
      bool exists = is_within_k(k);
      const Element* from;
      if constexpr (config.window.axes > 0) {
        const Index channels = p.channels() > 0 ? p.channels() : 1;
        Index pixel;
        exists &= windows[i].find_pixel(p, k / channels, pixel);
        from = p.a(0, pixel, batch * channels + k % channels);
      } else {
        from = p.a(batch, a_rows[i], k);
      }
      read(i, row, exists ? from : b_rows[0], exists);
    }
  }

  template <typename Read>
  INLINE void read_b(Index k_tile, Read read, int part = 0, int parts = 1) const {
    const Index k = k_tile * config.tile_k + k_in_tile;
    EACH(i, b_accesses) {
      const int row = first_row + i * rows_per_access;
      if (i % parts != part || (config.tile_n % rows_per_access != 0 && row >= config.tile_n)) continue;
      read(i, row, b_rows[i] + (is_within_k(k) ? k : 0), is_within_k(k));
    }
  }
};
