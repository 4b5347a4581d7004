#pragma once

#include "graph/quantized.hpp"

// ONNX's ways into the narrowest types, which the core's Cast leaves to arithmetic.
namespace ingot::onnx {

/// To f8e8m0. `mode` is "up", "down" or "nearest".
Value to_power_of_two(Value x, std::string_view mode, bool saturate);

}  // namespace ingot::onnx
