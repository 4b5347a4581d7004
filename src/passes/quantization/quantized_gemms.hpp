#pragma once

#include "passes/rules/rules.hpp"

// Models spell quantisation as Q/DQ pairs around float work. These rules move that work to INT8 or FP8.
namespace ingot {

/// Whether the rules here could find anything to do.
bool may_be_quantized(const Graph& graph);

/// Turns GEMMs and max pools of dequantised values into quantised ones. They must run without `constant_rules`,
/// which would turn the weights into floats first.
Rules quantized_gemm_rules();

/// Shortens the requantisation after a quantised GEMM, and quantises a concatenation part by part.
Rules requantization_rules();

/// A quantised GEMM in f32, for a device that has no kernel for it; null for anything else.
Value quantized_gemm_in_floats(Value result, const Uses& uses);

}  // namespace ingot
