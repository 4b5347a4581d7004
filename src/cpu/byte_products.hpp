#pragma once

#include "passes/rewrite.hpp"

namespace ingot::cpu {

/// The fast matrix kernels are f32. This gives them the integer products of quantized models, with the same results.
Rule byte_product_rule();

}  // namespace ingot::cpu
