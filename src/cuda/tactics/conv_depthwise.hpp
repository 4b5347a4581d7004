#pragma once

#include "graph/graph.hpp"

namespace ingot::cuda {

/// This is the ChainRule for `ConvDepthwise`: a shallow convolution, then a pool or a depthwise convolution.
bool chains_conv_to_depthwise(const Graph& first, const Graph& second, Value input);

/// Such a chain computes its input as it loads it, so it takes in the pointwise ops before it too.
bool chains_pointwise_ops_to_conv(const Graph& first, const Graph& second, Value input);

}  // namespace ingot::cuda
