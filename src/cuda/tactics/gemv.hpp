#pragma once

#include "cuda/codegen/job.hpp"

namespace ingot::cuda {

/// An MMA has 8 columns.
inline constexpr int most_gemv_tokens = 8;

/// Whether `Gemv` takes this MatMul, PackedMatMul or GroupedMatMul, however many tokens it has.
bool has_gemv_kernel(const Node& node, const Architecture& architecture);

/// Dense weights must be, for its loads of 16 bytes.
bool has_aligned_weights(const Node& product);

/// Whether the job has so few rows, for each matrix of weights, that the GEMV is the kernel for it.
bool suits_gemv(const Job& job);

}  // namespace ingot::cuda
