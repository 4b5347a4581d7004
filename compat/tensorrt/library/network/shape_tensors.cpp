#include "network/shape_tensors.hpp"

#include "parser/model.hpp"

namespace nvinfer1::library {
namespace {

/// A mask of the inputs whose elements are sizes, axes or the like.
uint32_t size_inputs(const Node& node) {
  if (node.origin && node.origin->node && !node.origin->is_changed) {
    static const std::map<std::string, uint32_t> by_operator = {
        {"ConstantOfShape", 0b1}, {"Expand", 0b10},   {"OneHot", 0b10},    {"Pad", 0b1010},   {"Range", 0b111},
        {"Reshape", 0b10},        {"Resize", 0b1110}, {"Slice", 0b11110},  {"Split", 0b10},   {"Squeeze", 0b10},
        {"Tile", 0b10},           {"TopK", 0b10},     {"Unsqueeze", 0b10}, {"Upsample", 0b10}};
    const auto found = by_operator.find(node.origin->node->type);
    return found == by_operator.end() ? 0 : found->second;
  }
  switch (node.kind) {
    case LayerType::kASSERTION:
    case LayerType::kFILL: return 0b1;
    case LayerType::kCUMULATIVE:
    case LayerType::kLOOP_OUTPUT:
    case LayerType::kRESIZE:
    case LayerType::kSHUFFLE:
    case LayerType::kSQUEEZE:
    case LayerType::kTOPK:
    case LayerType::kUNSQUEEZE: return 0b10;
    case LayerType::kONE_HOT: return 0b100;
    case LayerType::kSLICE: return 0b101110;
    default: return 0;
  }
}

bool is_size_input(const Node& node, size_t input) { return input < 32 && (size_inputs(node) >> input & 1) != 0; }

/// The tensors whose elements go into this one's.
std::vector<const Tensor*> sources_of(const Tensor& tensor) {
  const Node* node = tensor.producer;
  if (!node || node->kind == LayerType::kSHAPE) return {};
  if (node->origin && node->origin->node && node->origin->node->type == "Size") return {};
  std::vector<const Tensor*> sources;
  const std::vector<Tensor*> read = node->prerequisites();
  for (size_t input = 0; input < read.size(); ++input) {
    if (read[input] && !is_size_input(*node, input)) sources.push_back(read[input]);
  }
  return sources;
}

void add_with_sources(std::vector<const Tensor*> pending, std::set<const Tensor*>& all) {
  while (!pending.empty()) {
    const Tensor* tensor = pending.back();
    pending.pop_back();
    if (all.insert(tensor).second) std::ranges::copy(sources_of(*tensor), std::back_inserter(pending));
  }
}

}  // namespace

TensorRoles::TensorRoles(Network& network) : network_(network) {
  std::vector<const Tensor*> sizes;
  std::vector<const Tensor*> results;
  for (const Tensor* output : network.outputs()) (output->is_for_shapes ? sizes : results).push_back(output);
  for (const Node* node : network.layers()) {
    const std::vector<Tensor*> read = node->prerequisites();
    for (size_t input = 0; input < read.size(); ++input) {
      if (read[input] && is_size_input(*node, input) && is_known_early(*read[input])) sizes.push_back(read[input]);
    }
  }
  add_with_sources(sizes, shapes_);
  add_with_sources(results, computed_);
}

/// Sizes that come from a large tensor, or from an input of floats, depend on data.
bool TensorRoles::is_known_early(const Tensor& tensor) {
  constexpr int64_t most_elements = 64;
  if (const auto [entry, is_new] = known_early_.emplace(&tensor, false); !is_new) return entry->second;
  if (tensor.isNetworkInput() && tensor.type != DataType::kINT32 && tensor.type != DataType::kINT64) return false;
  try {
    const Shape shape = network_.draft_of(tensor).shape();
    if (!is_static(shape) || count_of(shape) > most_elements) return false;
  } catch (const ingot::Error&) {
    return false;
  }
  return known_early_[&tensor] =
             std::ranges::all_of(sources_of(tensor), [&](const Tensor* source) { return is_known_early(*source); });
}

}  // namespace nvinfer1::library
