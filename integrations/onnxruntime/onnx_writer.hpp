// Writes parts of onnxruntime's graphs as the messages of an ONNX file, which is the form that Ingot reads.
#pragma once

#include "onnxruntime/graph.hpp"

namespace ingot::integrations::ort {

/// The messages that make up a GraphProto.
struct GraphMessages {
  std::vector<std::string> nodes;
  std::vector<std::string> initializers;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// With its subgraphs. Throws if onnxruntime gives no access to one of its attributes.
std::string node_message(const OrtNode* node);
std::string tensor_message(const std::string& name, const OrtValue* tensor);
std::string value_message(const std::string& name, const std::optional<TensorType>& type = std::nullopt);
/// The versions are those of `source`.
std::string model_message(const GraphMessages& graph, const OrtGraph* source);

}  // namespace ingot::integrations::ort
