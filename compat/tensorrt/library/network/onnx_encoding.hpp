#pragma once

#include "network/operation.hpp"

// Just enough of ONNX's messages for a Loop or an If, which Ingot takes only from a model. Types are left out.
namespace nvinfer1::library {

/// The numbers of fields, from onnx.proto.
namespace onnx_field {
inline constexpr int model_version = 1, model_graph = 7, model_opset = 8, model_function = 25;
inline constexpr int opset_domain = 1, opset_version = 2;
inline constexpr int graph_node = 1, graph_name = 2, graph_input = 11, graph_output = 12;
inline constexpr int value_name = 1;
inline constexpr int node_input = 1, node_output = 2, node_name = 3, node_type = 4, node_attribute = 5, node_domain = 7;
inline constexpr int attribute_name = 1, attribute_type = 20;
inline constexpr int real = 2, integer = 3, string = 4, tensor = 5, graph = 6, integers = 8, strings = 9;
}  // namespace onnx_field

using Names = std::vector<std::string>;

std::string encode_node(const Operation& operation, const Names& inputs, const Names& outputs);
EncodedGraph encode_graph(const std::vector<std::string>& nodes, const Names& inputs, const Names& outputs);
std::string encode_model(const EncodedGraph& graph);

}  // namespace nvinfer1::library
