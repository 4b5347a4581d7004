#pragma once

#include "network/lowering.hpp"
#include "parser/onnx_file.hpp"

// A parsed model. Ingot imports it whole, since the meaning of a few nodes depends on those after them. Once the
// program has changed one of its layers it is imported node by node, and a changed layer is lowered like any other.
namespace nvinfer1::library {

struct OnnxModel {
  OnnxModel(std::string given, std::string folder) : bytes(std::move(given)), folder(std::move(folder)) {}

  std::string bytes;
  /// Where its external data is.
  std::string folder;
  std::optional<OnnxFile> file;
  /// What the layers' Weights point to.
  std::vector<ingot::Tensor> weights;
  /// Those that its nodes read.
  Names initializers;

  /// Reads the model's inputs, and makes all its other tensors. Null once the model is edited.
  Node* whole = nullptr;
  /// The model's own types for those inputs, and names for those tensors.
  std::vector<ingot::DataType> input_types;
  Names results;
};

/// What a layer stands for in its model.
struct Origin {
  std::shared_ptr<OnnxModel> model;
  std::string name;
  /// Null for a constant.
  const OnnxNode* node = nullptr;
  ingot::Tensor constant;
  /// The node reads the layer's inputs, and then these. Some may be null.
  std::vector<Tensor*> hidden;
  /// The names of the last of those, which its subgraphs read.
  Names captured;
  /// The model's types for all that the node reads.
  std::vector<ingot::DataType> types;
  /// Whether the layer's settings say all that the node does, so that they can be changed.
  bool is_complete = false;
  bool is_changed = false;
};

/// Adds the model's inputs, layers and outputs. `initializers` replace the elements of those with their names.
void add_model(Network& network, std::string bytes, const std::string& folder,
               const std::map<std::string, std::string>& initializers);

/// Whether a node that reads the second type would compute something else from a cast of the first.
bool loses_values(ingot::DataType given, ingot::DataType read);

Values lower_whole_model(Step& step, const OnnxModel& model);
Values lower_parsed_layer(Step& step, const Origin& origin);

}  // namespace nvinfer1::library
