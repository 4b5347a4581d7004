#include "onnxruntime/onnx_writer.hpp"

#include <map>
#include <protozero/pbf_writer.hpp>

namespace ingot::integrations::ort {
namespace {

using protozero::pbf_writer;

// The numbers of the fields in onnx.proto.
namespace model_proto {
enum : uint8_t { ir_version = 1, graph = 7, opset_import = 8 };
}
namespace opset_proto {
enum : uint8_t { domain = 1, version = 2 };
}
namespace graph_proto {
enum : uint8_t { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
}
namespace node_proto {
enum : uint8_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7 };
}
namespace attribute_proto {
enum : uint8_t { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, type = 20 };
enum Type : uint8_t { FLOAT = 1, INT, STRING, TENSOR, GRAPH, FLOATS, INTS, STRINGS };
}  // namespace attribute_proto
namespace value_proto {
enum : uint8_t { name = 1, type = 2, tensor_type = 1, elem_type = 1, shape = 2, dim = 1, dim_value = 1, dim_param = 2 };
}

/// Unlike a nested writer, this keeps a message that is empty, such as a scalar's shape.
template <typename Write>
std::string message(const Write& write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

template <typename Element>
std::vector<Element> read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type) {
  // Given no room, it fails and says how much it needs.
  size_t bytes = 0;
  const Owned<OrtStatus> ignored(api->ReadOpAttr(attribute, type, nullptr, 0, &bytes), api->ReleaseStatus);
  std::vector<Element> elements(bytes / sizeof(Element));
  if (bytes > 0) check(api->ReadOpAttr(attribute, type, elements.data(), bytes, &bytes));
  return elements;
}

attribute_proto::Type write_attribute_value(pbf_writer& writer, const OrtOpAttr* attribute, OrtOpAttrType type) {
  using namespace attribute_proto;
  switch (type) {
    case ORT_OP_ATTR_INT:
    case ORT_OP_ATTR_INTS:
      for (const int64_t value : read_attribute<int64_t>(attribute, type)) {
        writer.add_int64(type == ORT_OP_ATTR_INT ? i : ints, value);
      }
      return type == ORT_OP_ATTR_INT ? INT : INTS;
    case ORT_OP_ATTR_FLOAT:
    case ORT_OP_ATTR_FLOATS:
      for (const float value : read_attribute<float>(attribute, type)) {
        writer.add_float(type == ORT_OP_ATTR_FLOAT ? f : floats, value);
      }
      return type == ORT_OP_ATTR_FLOAT ? FLOAT : FLOATS;
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> letters = read_attribute<char>(attribute, type);
      writer.add_string(s, std::string(letters.begin(), letters.end()));
      return STRING;
    }
    case ORT_OP_ATTR_STRINGS: {
      const std::vector<char> letters = read_attribute<char>(attribute, type);
      std::istringstream stream(std::string(letters.begin(), letters.end()));
      for (std::string value; std::getline(stream, value, '\0');) writer.add_string(strings, value);
      return STRINGS;
    }
    case ORT_OP_ATTR_TENSOR: {
      const Owned<OrtValue> tensor(get(api->OpAttr_GetTensorAttributeAsOrtValue, attribute), api->ReleaseValue);
      writer.add_message(t, tensor_message("", tensor.get()));
      return TENSOR;
    }
    default: fail("a provider cannot read its attribute ", quote(get(api->OpAttr_GetName, attribute)));
  }
}

std::string graph_message(const GraphMessages& graph) {
  return message([&](pbf_writer& writer) {
    writer.add_string(graph_proto::name, "graph");
    for (const std::string& node : graph.nodes) writer.add_message(graph_proto::node, node);
    for (const std::string& tensor : graph.initializers) writer.add_message(graph_proto::initializer, tensor);
    for (const std::string& input : graph.inputs) writer.add_message(graph_proto::input, input);
    for (const std::string& output : graph.outputs) writer.add_message(graph_proto::output, output);
  });
}

std::string subgraph_message(const OrtGraph* source) {
  GraphMessages graph;
  for (const OrtNode* node : nodes_of(source)) graph.nodes.push_back(node_message(node));
  // onnxruntime lists these in no fixed order, and the cache needs the same bytes each time.
  std::map<std::string, const OrtValue*> weights;
  for (const OrtValueInfo* weight : list(api->Graph_GetNumInitializers, api->Graph_GetInitializers, source)) {
    weights[name_of(weight)] = get(api->ValueInfo_GetInitializerValue, weight);
  }
  for (const auto& [name, tensor] : weights) graph.initializers.push_back(tensor_message(name, tensor));
  for (const OrtValueInfo* input : list(api->Graph_GetNumInputs, api->Graph_GetInputs, source)) {
    graph.inputs.push_back(value_message(name_of(input), type_of(input)));
  }
  for (const OrtValueInfo* output : list(api->Graph_GetNumOutputs, api->Graph_GetOutputs, source)) {
    graph.outputs.push_back(value_message(name_of(output), type_of(output)));
  }
  return graph_message(graph);
}

/// By name, for the same reason.
std::map<std::string, std::string> attribute_messages(const OrtNode* node) {
  std::map<std::string, std::string> messages;
  const auto add = [&](const char* name, const auto& write_value) {
    messages[name] = message([&](pbf_writer& writer) {
      writer.add_string(attribute_proto::name, name);
      writer.add_enum(attribute_proto::type, write_value(writer));
    });
  };
  for (const OrtOpAttr* attribute : list(api->Node_GetNumAttributes, api->Node_GetAttributes, node)) {
    const OrtOpAttrType type = get(api->OpAttr_GetType, attribute);
    if (type == ORT_OP_ATTR_GRAPH) continue;
    add(get(api->OpAttr_GetName, attribute),
        [&](pbf_writer& writer) { return write_attribute_value(writer, attribute, type); });
  }
  std::vector<const OrtGraph*> subgraphs(get(api->Node_GetNumSubgraphs, node));
  std::vector<const char*> names(subgraphs.size());
  if (!names.empty()) check(api->Node_GetSubgraphs(node, subgraphs.data(), subgraphs.size(), names.data()));
  for (size_t index = 0; index < names.size(); ++index) {
    add(names[index], [&](pbf_writer& writer) {
      writer.add_message(attribute_proto::g, subgraph_message(subgraphs[index]));
      return attribute_proto::GRAPH;
    });
  }
  return messages;
}

std::string shape_message(const Shape& shape, const std::vector<std::string>& names) {
  return message([&](pbf_writer& writer) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      writer.add_message(value_proto::dim, message([&](pbf_writer& size) {
                           if (shape[axis] >= 0) return size.add_int64(value_proto::dim_value, shape[axis]);
                           if (!names[axis].empty()) size.add_string(value_proto::dim_param, names[axis]);
                         }));
    }
  });
}

}  // namespace

std::string node_message(const OrtNode* node) {
  return message([&](pbf_writer& writer) {
    for (const OrtValueInfo* input : inputs_of(node)) writer.add_string(node_proto::input, name_of(input));
    for (const OrtValueInfo* output : outputs_of(node)) writer.add_string(node_proto::output, name_of(output));
    writer.add_string(node_proto::name, get(api->Node_GetName, node));
    writer.add_string(node_proto::op_type, get(api->Node_GetOperatorType, node));
    writer.add_string(node_proto::domain, get(api->Node_GetDomain, node));
    for (const auto& [name, attribute] : attribute_messages(node)) writer.add_message(node_proto::attribute, attribute);
  });
}

std::string tensor_message(const std::string& name, const OrtValue* tensor) {
  const TensorView view = view_of(tensor);
  return Tensor::wrap(view.element, view.shape, view.data).to_onnx(name);
}

std::string value_message(const std::string& name, const std::optional<TensorType>& type) {
  return message([&](pbf_writer& writer) {
    writer.add_string(value_proto::name, name);
    if (!type) return;
    pbf_writer any_type(writer, value_proto::type);
    pbf_writer tensor(any_type, value_proto::tensor_type);
    tensor.add_int32(value_proto::elem_type, type->element);
    if (type->shape) tensor.add_message(value_proto::shape, shape_message(*type->shape, type->size_names));
  });
}

std::string model_message(const GraphMessages& graph, const OrtGraph* source) {
  const size_t count = get(api->Graph_GetNumOperatorSets, source);
  std::vector<const char*> domains(count);
  std::vector<int64_t> versions(count);
  check(api->Graph_GetOperatorSets(source, domains.data(), versions.data(), count));
  return message([&](pbf_writer& writer) {
    writer.add_int64(model_proto::ir_version, get(api->Graph_GetOnnxIRVersion, source));
    writer.add_message(model_proto::graph, graph_message(graph));
    for (size_t index = 0; index < count; ++index) {
      pbf_writer opset(writer, model_proto::opset_import);
      opset.add_string(opset_proto::domain, domains[index]);
      opset.add_int64(opset_proto::version, versions[index]);
    }
  });
}

}  // namespace ingot::integrations::ort
