#pragma once

#include "engine/accuracy/options.hpp"

// Ranges belong to the tensors that the model names, but passes rearrange those. What survives is the layer that reads
// one, so this goes from the names to the layers.
namespace ingot {

/// The input of a layer that may be quantised, in the imported graph.
struct LayerInput {
  const Node* reader = nullptr;
  /// What the model calls it, or else the layer's name followed by "_input".
  std::vector<std::string> names;
  /// The value that has those names.
  Value named;
};

using NamesByValue = std::unordered_map<Value, std::vector<std::string>>;

NamesByValue names_by_value(const AccuracyOptions& options);

std::vector<LayerInput> find_layer_inputs(const Graph& imported, const NamesByValue& names);

/// By layer: the range of its input, or 0 if it has none or joins tensors that no one scale suits. `options.ranges` win
/// over `measured`, and are taken as they are.
std::map<std::string, double> ranges_by_layer(const std::vector<LayerInput>& inputs, const NamesByValue& names,
                                              const Ranges& measured, const AccuracyOptions& options);

}  // namespace ingot
