// The host's part in checking one candidate kernel against another: what to run them on, and when they agree.
#pragma once

#include <vector>

#include "graph/tensor.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

/// Gives elements to repeat through an input that steers its kernel, where noise would take a path that real data
/// seldom does.
std::optional<Tensor> typical_pattern(const Task& task, size_t input, const Bindings& sizes);

/// Gives elements to repeat through one input of a task. Their products and sums are exact in every format, so most
/// candidates that are right give the same bits, in whatever order they add.
Tensor cross_check_pattern(const Task& task, size_t input, const Bindings& sizes);

struct ElementRange {
  int64_t first;
  int64_t count;
};

/// Gives the parts of a result to compare: all of a small one, and evenly spaced pieces of a large one, with both ends.
std::vector<ElementRange> cross_check_ranges(int64_t count);

/// Returns whether two candidates' results differ by no more than their roundings explain.
bool results_agree(const Tensor& a, const Tensor& b);

}  // namespace ingot::cuda
