#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace ingot::cuda {

/// A small graph that leads to one kind of kernel.
struct KernelCase {
  std::string name;
  GraphPtr graph;
  bool allows_tf32 = false;
};

/// The values of the symbols in the cases.
Bindings case_sizes();

/// The sizes that a case is lowered for. Some rules wait for large ones.
Bindings case_hint(const KernelCase& one);

std::vector<KernelCase> kernel_cases();
/// Gives those whose names hold the word in INGOT_TEST_CASES.
std::vector<KernelCase> selected_kernel_cases();
KernelCase kernel_case(std::string_view name);

}  // namespace ingot::cuda
