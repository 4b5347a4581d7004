#pragma once

#include "attention/config.hpp"
#include "cuda/codegen/kernel_source.hpp"

namespace ingot::cuda {

/// Whether a fused kernel takes this Attention node. Any other is lowered to GEMMs and a softmax.
bool has_attention_kernel(const Node& attention, const Architecture& architecture);

/// Gives the part of the config that follows from the job, whatever the kernel.
kernels::AttentionConfig attention_config(const Job& job);

Dim attention_blocks(const Job& job, const kernels::AttentionConfig& config);

/// Writes what online_softmax.cuh expects.
void write_attention_problem(KernelSource& source, const kernels::AttentionConfig& config);

}  // namespace ingot::cuda
