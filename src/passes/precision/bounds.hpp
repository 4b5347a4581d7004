#pragma once

#include "passes/precision/widening.hpp"

// Interval analysis, which proves that a value cannot overflow f16 and so needs no check while running.
namespace ingot {

/// Whether no finite element of a value is too large for f16, whatever the inputs of its graph are.
bool fits_f16(Value value);

/// The layers whose f16 work cannot overflow, such as a norm and the product with modest weights after it.
Layers bounded_layers(const Graph& graph);

}  // namespace ingot
