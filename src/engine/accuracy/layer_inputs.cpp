#include "engine/accuracy/layer_inputs.hpp"

#include <algorithm>

#include "engine/accuracy/calibration_cache.hpp"
#include "graph/ops/movement.hpp"
#include "passes/driver/copier.hpp"
#include "passes/quantization/qdq_placement.hpp"

namespace ingot {
namespace {

/// A part of a concatenation that is this many times smaller than another would keep at most two steps.
constexpr double widest_joined_ratio = 64;
/// Sharing a range with a layer whose own is this many times larger costs one bit.
constexpr double widest_shared_ratio = 2;

/// Importers rearrange and pad a layer's input, which leaves its range as it was.
Value nearest_named(Value value, const NamesByValue& names) {
  constexpr int longest_chain = 16;
  for (int step = 0; step < longest_chain && !names.contains(value); ++step) {
    if (value.node->op.role() != Role::view && !value.as<ops::Pad>()) break;
    value = value.input(0);
  }
  return names.contains(value) ? value : Value();
}

std::optional<double> range_among(const Ranges& ranges, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const auto found = ranges.find(name); found != ranges.end()) return found->second;
  }
  return std::nullopt;
}

/// As a detector's head does with boxes of 0 to 640 and scores of 0 to 1.
bool joins_unlike_ranges(Value value, const NamesByValue& names, const Ranges& measured) {
  std::vector<double> ranges;
  value = behind_rearrangement(value);
  for (const Value part : value.as<ops::Concat>() ? value.node->inputs : Values()) {
    const Value named = nearest_named(part, names);
    if (const double range = named ? range_among(measured, names.at(named)).value_or(0) : 0) ranges.push_back(range);
  }
  return !ranges.empty() && std::ranges::max(ranges) > std::ranges::min(ranges) * widest_joined_ratio;
}

}  // namespace

NamesByValue names_by_value(const AccuracyOptions& options) {
  NamesByValue names;
  for (const auto& [name, value] : options.names) names[value].push_back(name);
  return names;
}

std::vector<LayerInput> find_layer_inputs(const Graph& imported, const NamesByValue& names) {
  const UseLists use_lists(imported);
  std::vector<LayerInput> inputs;
  for (const Node* node : use_lists.nodes()) {
    const bool has_fixed_weights = node->inputs.size() > 1 && use_lists.is_fixed(*node->inputs[1].node);
    if (!is_worth_quantizing(*node, has_fixed_weights) && !is_global_pool(*node)) continue;
    if (use_lists.is_fixed(*node) || node->origins.empty() || is_already_quantized(*node)) continue;
    const Value named = nearest_named(node->inputs[0], names);
    inputs.push_back(named ? LayerInput{node, names.at(named), named}
                           : LayerInput{node, {node->origins[0] + "_input"}, node->inputs[0]});
  }
  return inputs;
}

std::map<std::string, double> ranges_by_layer(const std::vector<LayerInput>& inputs, const NamesByValue& names,
                                              const Ranges& measured, const AccuracyOptions& options) {
  std::map<std::string, std::vector<double>> by_name;
  for (const LayerInput& input : inputs) {
    std::optional<double> range = range_among(options.ranges, input.names);
    const bool is_marked =
        std::ranges::any_of(input.names, [&](auto& name) { return measured.contains(float_mark(name)); });
    if (!range)
      range = is_marked || joins_unlike_ranges(input.named, names, measured) ? 0 : range_among(measured, input.names);
    by_name[input.reader->origins[0]].push_back(range.value_or(options.default_range.value_or(0)));
  }
  // Layers share a name if the model repeats it, or if one node holds several. They stay in floats unless one range
  // suits all.
  std::map<std::string, double> ranges;
  for (const auto& [name, own] : by_name) {
    const auto [least, greatest] = std::ranges::minmax(own);
    ranges[name] = greatest <= least * widest_shared_ratio ? greatest : 0;
  }
  return ranges;
}

}  // namespace ingot
