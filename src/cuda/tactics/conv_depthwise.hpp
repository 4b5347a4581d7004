#pragma once

#include "cuda/tactics/register_tile.hpp"

namespace ingot::cuda {

/// The two anchors of a job that `chains_conv_to_depthwise` has made.
struct FusedLayers {
  const Node& conv;
  DepthwiseProblem depthwise;
  Plane second = Plane(depthwise.node, depthwise.window);
  int64_t channels = conv.types[0].shape.back().constant();

  explicit FusedLayers(const Job& job);

  /// Writes the Problem, for `width` channels of the output at a time.
  void write(KernelSource& source, int width) const;
};

/// This is the ChainRule for `ConvDepthwise`: a shallow convolution, then a pool or a depthwise convolution.
bool chains_conv_to_depthwise(const Graph& first, const Graph& second, Value input);

/// Such a chain computes its input as it loads it, so it takes in the pointwise ops before it too.
bool chains_pointwise_ops_to_conv(const Graph& first, const Graph& second, Value input);

}  // namespace ingot::cuda
