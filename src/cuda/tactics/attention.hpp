#pragma once

#include "attention/config.hpp"
#include "cuda/codegen/kernel_source.hpp"

namespace ingot::cuda {

/// Whether a fused kernel takes this Attention node. Any other is lowered to GEMMs and a softmax.
bool has_attention_kernel(const Node& attention, const Architecture& architecture);

/// Gives the part of the config that follows from the job, whatever the kernel.
kernels::AttentionConfig attention_config(const Job& job);

/// Where each query has a range of keys of its own, those are mostly windows or packed sequences. Kernels are then
/// chosen for ranges of this many keys. Their small tiles lose little on longer ones.
inline constexpr int64_t typical_key_range = 256;
bool has_range_for_each_query(const Node& attention);

/// Counts the keys that a block is likely to go through.
int64_t likely_keys(const Job& job, const kernels::AttentionConfig& config);

Dim attention_blocks(const Job& job, const kernels::AttentionConfig& config);

/// Writes what online_softmax.cuh expects.
void write_attention_problem(KernelSource& source, const kernels::AttentionConfig& config);

}  // namespace ingot::cuda
