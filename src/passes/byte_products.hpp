#pragma once

#include "passes/rules.hpp"

// From quantisation as models spell it, floats that have been through bytes, to work on the bytes themselves.
namespace ingot {

/// Whether the rules here could find anything to do.
bool may_be_quantized(const Graph& graph);

/// Turns products and max pools of dequantised bytes into those of the bytes. They must run without `constant_rules`,
/// which would turn the weights into floats first.
Rules byte_product_rules();

/// Makes the way from a byte product to the next bytes short, and quantises a concatenation part by part.
Rules requantization_rules();

/// A byte product in f32, for a device that has no kernel for it; null for anything else.
Value byte_product_in_floats(Value result, const Uses& uses);

}  // namespace ingot
