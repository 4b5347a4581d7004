#pragma once

#include "graph/weights.hpp"
#include "onnx/scope.hpp"

namespace ingot::onnx {

/// The floats of a graph's Constant nodes, and all those of its nested graphs, whose names start with their place.
NamedTensors constants_in_nodes(const GraphDef& graph);

/// Which initializers of a Network's models become weights that can be refitted.
class RefitChoice {
 public:
  /// As `Network::make_refittable`.
  void add(const std::optional<std::string>& pattern);
  bool is_empty() const { return !takes_usual_ && patterns_.empty(); }

  /// Defines the chosen initializers of a model's own graph, and takes note of the others.
  void add_weights(const GraphDef& model, Scope& scope);

  /// Throws if a pattern has matched nothing.
  ConstantDigests constant_digests(const Knowledge& knowledge) const;

 private:
  bool chooses(const NamedTensor& initializer);

  bool takes_usual_ = false;
  /// By pattern: whether it has matched.
  std::map<std::string, bool> patterns_;
  ConstantDigests others_;
};

}  // namespace ingot::onnx
