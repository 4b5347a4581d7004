#include "parser/onnx_file.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace nvinfer1::library {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;

OnnxNode read_node(protozero::data_view bytes);

void list_mentions(pbf_reader graph, Names& names) {
  while (graph.next()) {
    if (graph.tag() == onnx_field::graph_node) {
      const OnnxNode node = read_node(graph.get_view());
      names.insert(names.end(), node.inputs.begin(), node.inputs.end());
      names.insert(names.end(), node.mentions.begin(), node.mentions.end());
    } else if (graph.tag() == onnx_field::graph_output) {
      pbf_reader output = graph.get_message();
      if (output.next(onnx_field::value_name)) names.push_back(output.get_string());
    } else {
      graph.skip();
    }
  }
}

void read_attribute(pbf_reader attribute, OnnxNode& node) {
  std::string name;
  std::variant<Shape, float, std::string> value;
  Shape integers;
  while (attribute.next()) {
    switch (attribute.tag()) {
      case onnx_field::attribute_name: name = attribute.get_string(); break;
      case onnx_field::real: value = attribute.get_float(); break;
      case onnx_field::string: value = attribute.get_string(); break;
      case onnx_field::graph: list_mentions(attribute.get_message(), node.mentions); break;
      case onnx_field::integer:
      case onnx_field::integers:
        if (attribute.wire_type() == protozero::pbf_wire_type::varint) {
          integers.push_back(attribute.get_int64());
        } else {
          for (const int64_t integer : attribute.get_packed_int64()) integers.push_back(integer);
        }
        break;
      default: attribute.skip();
    }
  }
  node.attributes[name] = integers.empty() ? value : integers;
}

OnnxNode read_node(protozero::data_view bytes) {
  OnnxNode node = {.bytes = {bytes.data(), bytes.size()}};
  for (pbf_reader message(bytes); message.next();) {
    switch (message.tag()) {
      case onnx_field::node_input: node.inputs.push_back(message.get_string()); break;
      case onnx_field::node_output: node.outputs.push_back(message.get_string()); break;
      case onnx_field::node_name: node.name = message.get_string(); break;
      case onnx_field::node_type: node.type = message.get_string(); break;
      case onnx_field::node_domain: node.domain = message.get_string(); break;
      case onnx_field::node_attribute: read_attribute(message.get_message(), node); break;
      default: message.skip();
    }
  }
  return node;
}

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// 0 for another domain's.
int64_t read_opset(pbf_reader opset) {
  pbf_reader version = opset;
  if (opset.next(onnx_field::opset_domain) && !is_onnx_domain(opset.get_string())) return 0;
  return version.next(onnx_field::opset_version) ? version.get_int64() : 0;
}

/// Null if the node has no such attribute, or one of another type.
template <typename T>
const T* attribute_of(const OnnxNode& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

}  // namespace

int64_t OnnxNode::integer(const std::string& attribute, int64_t otherwise) const {
  // A writer may leave out a field that is 0.
  const Shape values = integers(attribute, {attributes.contains(attribute) ? 0 : otherwise});
  return values.front();
}

Shape OnnxNode::integers(const std::string& attribute, const Shape& otherwise) const {
  const auto* values = attribute_of<Shape>(*this, attribute);
  return values && !values->empty() ? *values : otherwise;
}

float OnnxNode::real(const std::string& attribute, float otherwise) const {
  if (const auto* value = attribute_of<float>(*this, attribute)) return *value;
  return attributes.contains(attribute) ? static_cast<float>(integer(attribute, 0)) : otherwise;
}

std::string OnnxNode::string(const std::string& attribute, const std::string& otherwise) const {
  const auto* value = attribute_of<std::string>(*this, attribute);
  return value ? *value : otherwise;
}

OnnxFile::OnnxFile(std::string_view bytes) {
  pbf_writer preamble(preamble_);
  for (pbf_reader model(bytes.data(), bytes.size()); model.next();) {
    const int field = static_cast<int>(model.tag());
    if (field == onnx_field::model_graph) {
      for (pbf_reader graph = model.get_message(); graph.next(onnx_field::graph_node);) {
        OnnxNode& node = nodes.emplace_back(read_node(graph.get_view()));
        if (is_onnx_domain(node.domain)) node.domain.clear();
      }
    } else if (field == onnx_field::model_version) {
      preamble.add_int64(field, model.get_int64());
    } else if (field == onnx_field::model_opset || field == onnx_field::model_function) {
      const protozero::data_view message = model.get_view();
      preamble.add_message(field, message);
      if (field == onnx_field::model_opset) opset = std::max(opset, read_opset(pbf_reader(message)));
    } else {
      model.skip();
    }
  }
}

std::string OnnxFile::model_of(const OnnxNode& node, const std::string& name, const Names& captured) const {
  std::string renamed;
  pbf_writer writer(renamed);
  // A node may read one tensor twice, and the program may have replaced just one of those.
  Names inputs;
  for (const std::string& input : node.inputs) {
    writer.add_string(onnx_field::node_input,
                      input.empty() ? "" : inputs.emplace_back(text("ingot_input_", inputs.size())));
  }
  writer.add_string(onnx_field::node_name, name);
  for (pbf_reader fields(node.bytes.data(), node.bytes.size()); fields.next();) {
    const bool is_replaced = fields.tag() == onnx_field::node_input || fields.tag() == onnx_field::node_name;
    if (is_replaced || fields.wire_type() != protozero::pbf_wire_type::length_delimited) {
      fields.skip();
    } else {
      const protozero::pbf_tag_type field = fields.tag();
      writer.add_bytes(field, fields.get_view());
    }
  }
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  std::string model = preamble_;
  pbf_writer(model).add_message(onnx_field::model_graph, encode_graph({renamed}, inputs, node.outputs).bytes);
  return model;
}

}  // namespace nvinfer1::library
