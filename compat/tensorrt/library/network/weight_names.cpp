#include "network/weight_names.hpp"

#include "network/lowering.hpp"

namespace nvinfer1::library {
namespace {

using WeightsByRole = std::map<WeightsRole, Weights>;

template <typename Layer>
WeightsByRole kernel_and_bias(const ILayer& layer) {
  const auto& own = static_cast<const Layer&>(layer);
  return {{WeightsRole::kKERNEL, own.getKernelWeights()}, {WeightsRole::kBIAS, own.getBiasWeights()}};
}

WeightsByRole weights_by_role(const Node& node) {
  switch (node.kind) {
    case LayerType::kCONVOLUTION:
    case LayerType::kDECONVOLUTION: return kernel_and_bias<detail::WeightedLayer>(*node.layer);
    case LayerType::kFULLY_CONNECTED: return kernel_and_bias<IFullyConnectedLayer>(*node.layer);
    case LayerType::kSCALE: {
      const auto& layer = static_cast<const IScaleLayer&>(*node.layer);
      return {{WeightsRole::kSCALE, layer.getScale()}, {WeightsRole::kSHIFT, layer.getShift()}};
    }
    case LayerType::kCONSTANT:
      return {{WeightsRole::kCONSTANT, static_cast<const IConstantLayer&>(*node.layer).getWeights()}};
    default: return {};
  }
}

}  // namespace

void WeightNames::give(const void* elements, const std::string& name) {
  require(elements && !name.empty(), "only weights that have elements can be named, and the name must not be empty");
  require(!elements_.contains(name) || elements_.at(name) == elements, "other weights are named ", quote(name));
  elements_.erase(given_to(elements));
  elements_[name] = elements;
  names_[elements] = name;
}

std::string WeightNames::given_to(const void* elements) const {
  return names_.contains(elements) ? names_.at(elements) : "";
}

std::string WeightNames::name_of(const Weights& weights, const Node& layer, WeightsRole role) const {
  constexpr const char* roles[] = {"KERNEL", "BIAS", "SHIFT", "SCALE", "CONSTANT"};
  return names_.contains(weights.values) ? names_.at(weights.values) : text(layer.label, ' ', pick(roles, role));
}

std::vector<WeightsUse> WeightNames::uses_in(const Node& layer) const {
  std::vector<WeightsUse> uses;
  for (const auto& [role, weights] : weights_by_role(layer)) {
    if (is_given(weights)) uses.push_back({layer.label, role, name_of(weights, layer, role)});
  }
  return uses;
}

}  // namespace nvinfer1::library
