#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Configures reductions, softmax and normalisation. A row is all that lies along the reduced axes.
struct RowsConfig {
  int threads = 128;
  int threads_per_row = 1;
  /// A thread reads its share of a row once, into this many vectors of registers. With 0 it reads on every pass.
  int cached_vectors = 0;
  /// One that caches nothing has this many loads in flight.
  int unroll = 4;
  int width = 1;
  /// If rows are contiguous, a vector's elements and neighbouring threads lie along one row. If not, they lie in
  /// neighbouring rows. Either way neighbouring threads read neighbouring memory.
  bool contiguous = false;
  /// Only this many of the first blocks prefetch the epilogue's weights.
  int prefetching_blocks = 0;
  double epsilon = 0;
  /// This breaks ties in an arg min or arg max.
  bool last_wins = false;
  INGOT_CONFIG(RowsConfig, threads, threads_per_row, cached_vectors, unroll, width, contiguous, prefetching_blocks,
               epsilon, last_wins)

  constexpr int groups() const { return threads / threads_per_row; }
  constexpr int position_step() const { return contiguous ? width : 1; }
  constexpr int row_step() const { return contiguous ? 1 : width; }
};

/// Configures both kernels of a group norm. A block takes one piece of an image's pixels, and all their channels.
struct GroupNormConfig {
  int groups = 1;
  int group_size = 1;
  int width = 1;
  int pieces = 1;
  /// A block takes this many pixels side by side, and each thread has `unroll` loads in flight.
  int rows = 1;
  int unroll = 1;
  double epsilon = 0;
  INGOT_CONFIG(GroupNormConfig, groups, group_size, width, pieces, rows, unroll, epsilon)

  constexpr int channels() const { return groups * group_size; }
  constexpr int columns() const { return channels() / width; }
  constexpr int threads() const { return round_up(rows * columns(), 32); }
};

}  // namespace ingot::kernels
