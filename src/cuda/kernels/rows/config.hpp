#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Configures reductions, softmax and normalisation. A row is all that lies along the reduced axes.
struct RowsConfig {
  int threads = 128;
  int threads_per_row = 1;
  /// A thread reads its share of a row once, into this many vectors of registers. With 0 it reads on every pass.
  int cached_vectors = 0;
  int width = 1;
  /// If rows are contiguous, a vector's elements and neighbouring threads lie along one row. If not, they lie in
  /// neighbouring rows. Either way neighbouring threads read neighbouring memory.
  bool contiguous = false;
  /// Only this many of the first blocks prefetch the epilogue's weights.
  int prefetching_blocks = 0;
  double epsilon = 0;
  /// This breaks ties in an arg min or arg max.
  bool last_wins = false;
  INGOT_CONFIG(RowsConfig, threads, threads_per_row, cached_vectors, width, contiguous, prefetching_blocks, epsilon,
               last_wins)

  constexpr int groups() const { return threads / threads_per_row; }
  constexpr int position_step() const { return contiguous ? width : 1; }
  constexpr int row_step() const { return contiguous ? 1 : width; }
};

}  // namespace ingot::kernels
