#include "network/onnx_encoding.hpp"

#include <protozero/pbf_writer.hpp>

namespace nvinfer1::library {
namespace {

using protozero::pbf_writer;

/// Each writes a value, and returns the number of the field that holds it.
struct AttributeWriter {
  int operator()(int64_t value) const { return out.add_int64(onnx_field::integer, value), onnx_field::integer; }
  int operator()(double value) const {
    return out.add_float(onnx_field::real, static_cast<float>(value)), onnx_field::real;
  }
  int operator()(const std::string& value) const { return bytes(onnx_field::string, value); }
  int operator()(const ingot::Tensor& value) const { return bytes(onnx_field::tensor, value.to_onnx()); }
  int operator()(const EncodedGraph& value) const { return bytes(onnx_field::graph, value.bytes); }
  int operator()(const Shape& values) const {
    for (const int64_t value : values) out.add_int64(onnx_field::integers, value);
    return onnx_field::integers;
  }
  int operator()(const Names& values) const {
    for (const std::string& value : values) out.add_string(onnx_field::strings, value);
    return onnx_field::strings;
  }

  int bytes(int field, const std::string& value) const { return out.add_bytes(field, value), field; }

  pbf_writer& out;
};

}  // namespace

std::string encode_node(const Operation& operation, const Names& inputs, const Names& outputs) {
  std::string bytes;
  pbf_writer node(bytes);
  for (const std::string& name : inputs) node.add_string(onnx_field::node_input, name);
  for (const std::string& name : outputs) node.add_string(onnx_field::node_output, name);
  node.add_string(onnx_field::node_name, operation.label);
  node.add_string(onnx_field::node_type, operation.type);
  node.add_string(onnx_field::node_domain, operation.domain);
  for (const Attribute& attribute : operation.attributes) {
    pbf_writer entry(node, onnx_field::node_attribute);
    entry.add_string(onnx_field::attribute_name, attribute.name);
    // The number of each AttributeType is one less than that of the field which holds it.
    entry.add_enum(onnx_field::attribute_type, std::visit(AttributeWriter{entry}, attribute.value) - 1);
  }
  return bytes;
}

EncodedGraph encode_graph(const std::vector<std::string>& nodes, const Names& inputs, const Names& outputs) {
  std::string bytes;
  pbf_writer graph(bytes);
  for (const std::string& node : nodes) graph.add_message(onnx_field::graph_node, node);
  graph.add_string(onnx_field::graph_name, "layers");
  const auto add_ports = [&](int field, const Names& names) {
    for (const std::string& name : names) {
      if (!name.empty()) pbf_writer(graph, field).add_string(onnx_field::value_name, name);
    }
  };
  add_ports(onnx_field::graph_input, inputs);
  add_ports(onnx_field::graph_output, outputs);
  return {bytes};
}

std::string encode_model(const EncodedGraph& graph) {
  constexpr int64_t ir_version = 11;
  constexpr int64_t onnx_opset = 24;
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(onnx_field::model_version, ir_version);
  for (const auto& [domain, version] : {std::pair("", onnx_opset), std::pair(plugin_domain, int64_t{1})}) {
    pbf_writer opset(model, onnx_field::model_opset);
    opset.add_string(onnx_field::opset_domain, domain);
    opset.add_int64(onnx_field::opset_version, version);
  }
  model.add_message(onnx_field::model_graph, graph.bytes);
  return bytes;
}

}  // namespace nvinfer1::library
