#pragma once

#include "cuda/codegen/job.hpp"

namespace ingot::cuda {

/// Whether `Gemv` takes this MatMul, PackedMatMul or GroupedMatMul, however many tokens it has.
bool has_gemv_kernel(const Node& node, const Architecture& architecture);

/// This is the ChainRule by which a GEMV computes the norm before it.
bool gemv_takes_norm(const Graph& first, const Graph& second, Value input, const Architecture& architecture,
                     const Bindings& hint);

/// Whether the job has so few rows, for each matrix of weights, that the GEMV is the kernel for it.
bool suits_gemv(const Job& job);

}  // namespace ingot::cuda
