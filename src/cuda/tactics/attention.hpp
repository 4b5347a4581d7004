#pragma once

#include "cuda/codegen/kernel_source.hpp"

namespace ingot::cuda {

/// Whether the fused kernel takes this Attention node. Any other is lowered to products and a softmax.
bool has_attention_kernel(const Node& attention, const Architecture& architecture);

Dim attention_blocks(const Job& job, int tile_queries);

/// Writes what running_softmax.cuh expects.
void write_running_softmax(KernelSource& source, int tile_keys);

}  // namespace ingot::cuda
