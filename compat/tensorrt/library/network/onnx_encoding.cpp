#include "network/onnx_encoding.hpp"

#include <array>
#include <bit>

namespace nvinfer1::library {
namespace {

// The numbers of fields, from onnx.proto.
namespace onnx_field {
constexpr int model_version = 1, model_graph = 7, model_opset = 8;
constexpr int opset_domain = 1, opset_version = 2;
constexpr int graph_node = 1, graph_name = 2, graph_input = 11, graph_output = 12;
constexpr int value_name = 1;
constexpr int node_input = 1, node_output = 2, node_name = 3, node_type = 4, node_attribute = 5, node_domain = 7;
constexpr int attribute_name = 1, attribute_type = 20;
constexpr int real = 2, integer = 3, string = 4, tensor = 5, graph = 6, integers = 8, strings = 9;
}  // namespace onnx_field

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

std::string field(int number, int64_t value) { return varint(number << 3) + varint(value); }

std::string field(int number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

template <typename T>
std::string fields(int number, const std::vector<T>& values) {
  std::string bytes;
  for (const T& value : values) bytes += field(number, value);
  return bytes;
}

/// The number of each AttributeType is one less than that of the field which holds it.
std::string typed(int number, const std::string& bytes) {
  return bytes + field(onnx_field::attribute_type, number - 1);
}

struct AttributeEncoder {
  std::string operator()(int64_t value) const { return single(onnx_field::integer, value); }
  std::string operator()(const std::string& value) const { return single(onnx_field::string, value); }
  std::string operator()(const ingot::Tensor& value) const { return single(onnx_field::tensor, value.to_onnx()); }
  std::string operator()(const EncodedGraph& value) const { return single(onnx_field::graph, value.bytes); }
  std::string operator()(const Shape& values) const {
    return typed(onnx_field::integers, fields(onnx_field::integers, values));
  }
  std::string operator()(const Names& values) const {
    return typed(onnx_field::strings, fields(onnx_field::strings, values));
  }
  std::string operator()(double value) const {
    const auto bytes = std::bit_cast<std::array<char, 4>>(static_cast<float>(value));
    return typed(onnx_field::real, varint(onnx_field::real << 3 | 5).append(bytes.data(), bytes.size()));
  }

  template <typename T>
  static std::string single(int number, const T& value) {
    return typed(number, field(number, value));
  }
};

std::string opset(const std::string& domain, int64_t version) {
  return field(onnx_field::model_opset,
               field(onnx_field::opset_domain, domain) + field(onnx_field::opset_version, version));
}

}  // namespace

std::string encode_node(const Operation& operation, const Names& inputs, const Names& outputs) {
  std::string node = fields(onnx_field::node_input, inputs) + fields(onnx_field::node_output, outputs) +
                     field(onnx_field::node_name, operation.label) + field(onnx_field::node_type, operation.type) +
                     field(onnx_field::node_domain, operation.domain);
  for (const Attribute& attribute : operation.attributes) {
    node += field(onnx_field::node_attribute,
                  field(onnx_field::attribute_name, attribute.name) + std::visit(AttributeEncoder(), attribute.value));
  }
  return field(onnx_field::graph_node, node);
}

EncodedGraph encode_graph(const std::string& nodes, const Names& inputs, const Names& outputs) {
  std::string graph = nodes + field(onnx_field::graph_name, "layers");
  for (const std::string& name : inputs) graph += field(onnx_field::graph_input, field(onnx_field::value_name, name));
  for (const std::string& name : outputs) graph += field(onnx_field::graph_output, field(onnx_field::value_name, name));
  return {graph};
}

std::string encode_model(const EncodedGraph& graph) {
  constexpr int64_t ir_version = 11;
  constexpr int64_t onnx_opset = 24;
  return field(onnx_field::model_version, ir_version) + opset("", onnx_opset) + opset(plugin_domain, 1) +
         field(onnx_field::model_graph, graph.bytes);
}

}  // namespace nvinfer1::library
