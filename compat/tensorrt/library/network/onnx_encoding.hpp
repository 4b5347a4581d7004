#pragma once

#include "network/operation.hpp"

// Just enough of ONNX's messages for a Loop or an If, which Ingot takes only from a model. Types are left out.
namespace nvinfer1::library {

using Names = std::vector<std::string>;

/// As an entry of a graph, so that a graph's nodes are these joined.
std::string encode_node(const Operation& operation, const Names& inputs, const Names& outputs);
EncodedGraph encode_graph(const std::string& nodes, const Names& inputs, const Names& outputs);
std::string encode_model(const EncodedGraph& graph);

}  // namespace nvinfer1::library
