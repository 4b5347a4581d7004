#pragma once

#include "cpu/simd.hpp"
#include "passes/driver/rewrite.hpp"

namespace ingot::cpu {

/// Whether the integer kernels can take a quantised GEMM.
bool has_integer_kernel(const Node& product);
/// Whether the node is a max pool of bytes that its kernel can take four at a time.
bool pools_whole_words(const Node& node);

/// Gives the float kernels the work on integers that they do faster, or that nothing else can.
std::vector<Rule> quantized_rules();

}  // namespace ingot::cpu
