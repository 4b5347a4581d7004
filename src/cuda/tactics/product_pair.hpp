#pragma once

#include "graph/graph.hpp"

namespace ingot::cuda {

/// Whether gemm_wgmma.cuh can go on from one product to the next, and the result between them is too large for the
/// cache to do as well. In a residual network that is a block's last convolution and the next block's first.
bool pairs_products(const Graph& first, const Graph& second, Value input, const Bindings& hint);

}  // namespace ingot::cuda
