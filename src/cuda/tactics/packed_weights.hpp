#pragma once

#include "cuda/codegen/kernel_source.hpp"
#include "gemv/config.hpp"

// What the tactics share that read weights straight into registers.
namespace ingot::cuda {

bool is_grouped(const Node& product);

/// Counts the rows of a product's result. In a GroupedMatMul each token has one for each expert that it has chosen.
Dim rows_of(const Node& product);

/// Describes the weights of a MatMul, a PackedMatMul or a GroupedMatMul.
kernels::PackingConfig packing_of(const Node& product);

/// Writes the pointers and the type that the kernels of packed weights expect.
void write_packed_weights(KernelSource& source);

}  // namespace ingot::cuda
