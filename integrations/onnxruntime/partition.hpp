#pragma once

#include <map>

#include "onnxruntime/graph.hpp"

namespace ingot::integrations::ort {

/// The ranks of tensors that Ingot's partitions make, which onnxruntime often cannot infer.
using Ranks = std::map<std::string, size_t>;

/// Nodes of a graph that become one engine.
struct Partition {
  const OrtGraph* graph = nullptr;
  Nodes nodes;
  /// What others read of their results.
  Values outputs;
};

struct ParsedPartition {
  Network network;
  /// If there are any, the network lacks the results of the nodes that they name, and of all that follow from those.
  std::vector<std::string> problems;
  /// Covers the nodes and every weight.
  std::string digest;
};

/// Nothing unless the value is a tensor of numbers whose rank is known, which is what an engine's input must be.
std::optional<TensorType> input_type_of(const OrtValueInfo* value, const Ranks& ranks);

/// Adds the ranks of the partition's outputs to `ranks`.
ParsedPartition parse(const Partition& partition, Ranks& ranks);

}  // namespace ingot::integrations::ort
