#pragma once

#include <vector>

#include "cuda/toolchain/architecture.hpp"
#include "passes/rewrite.hpp"

// Rewrites that suit a portable graph to the GPU's kernels. The rules refer to the arguments.
namespace ingot::cuda {

/// Tensor-core kernels load 16 bytes at a time.
inline int64_t channel_multiple(Value operand) { return bits_of(operand.dtype()) == 8 ? 16 : 8; }

/// Whether a matrix kernel can read this operand's parts where they lie, so that they need not be joined first.
bool is_readable_in_parts(Value operand);

/// Gives a convolution of odd channels aligned ones, by adding filters to the convolution before it.
Value align_filters(Value result, const Uses& uses);

std::vector<Rule> matrix_rules(const Architecture& architecture);
std::vector<Rule> row_rules(const Architecture& architecture, const Bindings& hint);

}  // namespace ingot::cuda
