#include "onnx/refit_choice.hpp"

namespace ingot::onnx {
namespace {

/// Scalars, sizes and zero points are left out, as the patterns that make a model fast are found by their values.
bool is_usual_weight(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  const bool is_quantized_matrix = is_integer(dtype) && bits_of(dtype) <= 8 && tensor.shape().size() > 1;
  return is_quantized_matrix || (is_float(dtype) && !tensor.shape().empty());
}

/// None unless it holds floats.
std::optional<Tensor> floats_in(const Attribute& attribute) {
  if (const auto* one = std::get_if<double>(&attribute)) return Tensor::from_numbers(DType::f32, {}, {one, 1});
  if (const auto* all = std::get_if<std::vector<double>>(&attribute)) {
    return Tensor::from_numbers(DType::f32, {std::ssize(*all)}, *all);
  }
  const auto* tensor = std::get_if<Tensor>(&attribute);
  return tensor && is_float(tensor->dtype()) ? std::optional(*tensor) : std::nullopt;
}

void add_constants(const GraphDef& graph, const std::string& place, NamedTensors& constants) {
  for (const auto& [name, value] : graph.initializers) {
    if (!place.empty() && (is_float(value.dtype()) || is_usual_weight(value))) constants.emplace(place + name, value);
  }
  for (const NodeDef& node : graph.nodes) {
    const std::string output = place + (node.outputs.empty() ? "" : node.outputs[0]);
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* nested = std::get_if<std::shared_ptr<const GraphDef>>(&attribute)) {
        add_constants(**nested, text("{}/{}/", output, name), constants);
      } else if (const auto floats = node.type == "Constant" ? floats_in(attribute) : std::nullopt) {
        constants.emplace(output, *floats);
      }
    }
  }
}

}  // namespace

NamedTensors constants_in_nodes(const GraphDef& graph) {
  NamedTensors constants;
  add_constants(graph, "", constants);
  return constants;
}

void RefitChoice::add(const std::optional<std::string>& pattern) {
  if (pattern) {
    patterns_.try_emplace(*pattern, false);
  } else {
    takes_usual_ = true;
  }
}

bool RefitChoice::chooses(const NamedTensor& initializer) {
  if (initializer.value.count() == 0 || initializer.value.dtype() == DType::string) return false;
  bool is_chosen = takes_usual_ && is_usual_weight(initializer.value);
  for (auto& [pattern, has_matched] : patterns_) {
    if (matches_pattern(initializer.name, pattern)) is_chosen = has_matched = true;
  }
  return is_chosen;
}

void RefitChoice::add_weights(const GraphDef& model, Scope& scope) {
  if (is_empty()) return;
  for (const auto& [name, value] : constants_in_nodes(model)) others_[name] = digest_of(value);
  for (const NamedTensor& initializer : model.initializers) {
    if (scope.find(initializer.name)) continue;
    if (chooses(initializer)) {
      scope.define(initializer.name, weight(scope.graph(), initializer.name, initializer.value));
    } else {
      others_[initializer.name] = digest_of(initializer.value);
    }
  }
}

ConstantDigests RefitChoice::constant_digests(const Knowledge& knowledge) const {
  for (const auto& [pattern, has_matched] : patterns_) {
    require(has_matched, "{} is to be refittable, but matches the name of no initializer", quote(pattern));
  }
  ConstantDigests digests = others_;
  for (const auto& [name, value] : knowledge.frozen_weights()) digests[name] = digest_of(value);
  return digests;
}

}  // namespace ingot::onnx
