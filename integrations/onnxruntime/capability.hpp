#pragma once

#include "onnxruntime/partition.hpp"

namespace ingot::integrations::ort {

struct Capability {
  /// As few as there can be, in an order in which they can run.
  std::vector<Partition> partitions;
  Ranks ranks;
  /// For the log: which nodes are left, and why. It is empty if none are.
  std::string report;
};

/// Finds what Ingot takes of a model's main graph, by importing it. A node with subgraphs is taken whole or not at all.
Capability find_capability(const OrtGraph* graph);

}  // namespace ingot::integrations::ort
