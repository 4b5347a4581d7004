#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Configures `Sample`, `Scan`, `Scatter` and `NonMaxSuppression`.
struct OrderingConfig {
  int threads = 128;
  INGOT_CONFIG(OrderingConfig, threads)
};

/// Configures one pass of `MergeSort`, which makes sorted runs of `merged_length` from those of `run_length`.
struct SortConfig {
  int threads = 128;
  /// This many threads share the runs that one element is compared with.
  int lanes = 1;
  int run_length = 1;
  int merged_length = 1;
  /// The last pass merges all the runs that are left.
  bool is_last = false;
  bool descending = false;
  INGOT_CONFIG(SortConfig, threads, lanes, run_length, merged_length, is_last, descending)
};

}  // namespace ingot::kernels
