#pragma once

#include "graph/graph.hpp"

namespace ingot::cuda {

/// The ChainRule for conv_channelwise.cuh: a shallow convolution, then a pool or a depthwise convolution.
bool chains_conv_to_channelwise(const Graph& first, const Graph& second, Value input);

/// Such a chain computes its source as it loads it, so it takes in the light ops before it too.
bool chains_light_ops_to_conv(const Graph& first, const Graph& second, Value input);

}  // namespace ingot::cuda
