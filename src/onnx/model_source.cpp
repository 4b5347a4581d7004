#include "onnx/model_source.hpp"

#include <algorithm>

#include "onnx/composite.hpp"
#include "onnx/model.hpp"

namespace ingot {
namespace {

void add_ports(const onnx::ValueDef& value, std::vector<Port>& ports) try {
  const onnx::Form form = onnx::declared_form(value);
  Types types = onnx::part_types(form);
  if (!value.shape && value.kind == Type::Kind::tensor) types[0].shape = {Dim::symbol("any_shape")};
  for (size_t part = 0; part < types.size(); ++part) {
    std::ranges::replace(types[part].shape, Dim(onnx::differs), Dim::symbol("any_size"));
    ports.push_back({text("{}{}", value.name, onnx::part_suffixes(form)[part]), types[part]});
  }
} catch (const Error& error) {
  throw error.within(text("the type of {}", quote(value.name)));
}

}  // namespace

onnx::ModelDef onnx::read_model(const ModelSource& source) {
  return read_model(source.bytes, [&](const std::string& location) {
    require(source.files.contains(location), "the engine lacks the model's external data {}", quote(location));
    return source.files.at(location);
  });
}

Ports declared_ports(const ModelSource& source) {
  const onnx::GraphDef graph = onnx::read_model(source).graph;
  std::set<std::string_view> weights;
  for (const onnx::NamedTensor& weight : graph.initializers) weights.insert(weight.name);
  Ports ports;
  for (const onnx::ValueDef& input : graph.inputs) {
    if (!weights.contains(input.name)) add_ports(input, ports.inputs);
  }
  for (const onnx::ValueDef& output : graph.outputs) add_ports(output, ports.outputs);
  return ports;
}

}  // namespace ingot
