#pragma once

#include "parser/model.hpp"

// The layers that TensorRT's parser would make of ONNX's nodes.
namespace nvinfer1::library {

/// One node, with what Ingot knows of its tensors.
struct Sketch {
  bool has(size_t input) const { return input < node.inputs.size() && !node.inputs[input].empty(); }
  bool is_constant(size_t input) const { return input < constants.size() && constants[input]; }
  bool has_only_constants_from(size_t first) const;
  int rank() const { return rank_of(inputs.at(0)); }
  /// From the front, of the first input.
  int32_t axis(int64_t given) const { return static_cast<int32_t>(given < 0 ? given + rank() : given); }
  /// Of a constant input, or else of the attribute that older opsets have in its place.
  Shape integers(size_t input, const char* attribute = "") const;
  std::vector<float> reals(size_t input) const;

  const OnnxNode& node;
  OnnxModel& model;
  const Network& network;
  Values inputs = {};
  /// By input.
  std::vector<ingot::Tensor> constants = {};
  Value output = {};
  /// The type's place in its likeness's list.
  int variant = 0;
  /// How many of its inputs are the layer's too.
  size_t shown = 1;
};

struct Likeness {
  LayerType kind = LayerType::kONNX_NODE;
  /// Operators, between spaces. Where the layer has an operation, they are in its order.
  std::string_view types;
  /// Gives the layer its settings, and returns whether they say all that the node does.
  bool (*describe)(Sketch& sketch, ILayer& layer) = nullptr;
};

Likeness likeness_of(const std::string& type);

/// Both return whether the layer's settings are complete.
bool describe_node(const Likeness& likeness, Sketch& sketch, ILayer& layer);
bool describe_constant(const ingot::Tensor& tensor, const Network& network, OnnxModel& model, IConstantLayer& layer);

}  // namespace nvinfer1::library
