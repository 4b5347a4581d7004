#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"

namespace ingot::cuda {

/// Whether the fused kernel takes this Attention node. Any other is lowered to products and a softmax.
bool has_attention_kernel(const Node& attention, const Architecture& architecture);

}  // namespace ingot::cuda
