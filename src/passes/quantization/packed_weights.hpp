#pragma once

#include "graph/ops/packed.hpp"
#include "passes/driver/rewrite.hpp"

// Products of floats with quantised weights become PackedMatMul ops, whose weights are never widened in memory.
namespace ingot {

/// Finds weights that the model dequantises. Those of 8 bits are left alone unless `packs_bytes` is set.
Rule pack_dequantized_weights(bool packs_bytes);

/// Quantises the float weights of the products that are `wanted`, by rounding to nearest. INT4 has a scale for each 32
/// weights, and INT8 and FP8 have one for each row.
Rule quantize_weights(Encoding encoding, std::function<bool(const Node&)> wanted);

}  // namespace ingot
