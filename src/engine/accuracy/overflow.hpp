#pragma once

#include "engine/runtime/context.hpp"
#include "passes/precision/layer_precisions.hpp"

namespace ingot {

/// Watches the tensors that FP16 work would read or write, in FP32.
class OverflowFinder {
 public:
  /// The graph must outlive this.
  OverflowFinder(const Graph& simplified, const LayerPrecisions& precisions, int threads);

  void observe(const std::vector<Tensor>& batch);

  /// Raises to FP32 the layers that came too near the end of FP16's range, and logs them.
  void raise_layers(LayerPrecisions& precisions, const Log& log) const;

 private:
  std::vector<const Node*> half_nodes_;
  /// In the order of the context's outputs.
  Values watched_;
  std::unordered_map<Value, float> largest_;
  std::unique_ptr<Context> context_;
};

}  // namespace ingot
