#pragma once

#include <string>
#include <vector>

#include "graph/tensor.hpp"

namespace ingot::cpu {

struct Check {
  /// One run for each, all on the same queue.
  std::vector<Bindings> sizes = {{}};
  /// The first inputs. The others are random.
  std::vector<Tensor> inputs;
  /// For f32. An error counts against the expected element's size plus the root mean square of all of them,
  double tolerance = 1e-5;
  /// or against its own size alone.
  bool relative = false;
  int threads = 3;
};

/// Expects that the CPU computes every node of a graph in the text form, and as the reference does: with each
/// instruction set that the machine has, on one thread and on several, and touching nothing around its operands.
void expect_matches_reference(const std::string& source, const Check& check = {});

}  // namespace ingot::cpu
