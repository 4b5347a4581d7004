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

/// Writes what weights.cuh expects, with one matrix for each of the products. They have one format.
void write_weights(KernelSource& source, const std::vector<const Node*>& products);

/// The kernels of a decoding step overlap only if all divide a multiprocessor's memory in the same way, between shared
/// memory and the L1 cache, which must hold the loads in flight. This gives that division, as a percentage.
int decoding_carveout(const Job& job);

}  // namespace ingot::cuda
