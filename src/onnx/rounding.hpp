#pragma once

#include "graph/graph.hpp"

// ONNX's ways into the narrowest types, which the core's Cast leaves to arithmetic.
namespace ingot::onnx {

/// As `cast` from a float, but what is too large for an integer or an 8-bit float becomes its largest value.
Value saturating_cast(Value x, DType dtype);

/// To f8e8m0. `mode` is "up", "down" or "nearest".
Value to_power_of_two(Value x, std::string_view mode, bool saturate);

}  // namespace ingot::onnx
