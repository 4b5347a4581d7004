#include "passes/precision/coordinates.hpp"

#include <algorithm>
#include <cmath>

#include "graph/checks.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "graph/weights.hpp"
#include "passes/driver/operands.hpp"
#include "passes/precision/half_safety.hpp"

namespace ingot {
namespace {

/// The thresholds of activations are smaller, and f16 tells apart enough values around those.
constexpr double least_size = 32;

bool is_light_f32(const Node& node) {
  const Role role = node.op.role();
  return role != Role::kernel && role != Role::control && node.types.size() == 1 && node.types[0].dtype == DType::f32;
}

bool may_be_size(Value value) {
  value = behind_views(value);
  if (value.as<ops::Cast>()) return is_integer(value.input(0).dtype());
  const Tensor* tensor = present_elements(value);
  const auto is_size = [](float element) { return element >= least_size && element <= largest_f16; };
  return tensor && tensor->dtype() == DType::f32 && std::ranges::any_of(tensor->elements<float>(), is_size);
}

bool reads_coordinates(const Node& node) {
  using enum Function;
  if (node.types.size() != 1) return false;
  const Value value = node.result();
  if (value.as<ops::Cast>()) return is_integer(value.dtype());
  if (value.as<ops::Elementwise>() && value.dtype() == DType::boolean) {
    return std::ranges::any_of(node.inputs, may_be_size);
  }
  return is_any(value, {floor, ceil, round, rem});
}

/// By node id: whether all that follows from it is quantising, which rounds too but keeps only 8 bits.
std::vector<bool> find_quantizing(const Graph& graph, const UseLists& use_lists) {
  std::vector<bool> quantizes(graph.nodes().size());
  for (auto each = use_lists.nodes().rbegin(); each != use_lists.nodes().rend(); ++each) {
    const Node& node = **each;
    if (node.op.as<ops::Cast>()) {
      quantizes[node.id] = Unrounded::of(node.result()).has_value();
    } else if (is_light_f32(node) && !use_lists.is_output(node)) {
      quantizes[node.id] =
          std::ranges::all_of(use_lists.readers(node), [&](auto* next) { return quantizes[next->id]; });
    }
  }
  return quantizes;
}

/// Whether the result is a coordinate because its operands are. A difference of two is a distance, and is not.
bool stays_coordinate(const Node& node, const std::vector<bool>& is_coordinate, const UseLists& use_lists) {
  using enum Function;
  int coordinates = 0;
  int others = 0;
  for (const Value input : node.inputs) {
    if (input.dtype() != DType::f32 || use_lists.is_fixed(*input.node)) continue;
    ++(is_coordinate[input.node->id] ? coordinates : others);
  }
  const Value value = node.result();
  if (coordinates == 0) return false;
  if (is_a(sub, value)) return coordinates == 1;
  if (is_any(value, {add, min, max, select})) return true;
  return others == 0 && (!value.as<ops::Elementwise>() || is_any(value, {mul, div, neg, abs, floor, ceil, round, rem}));
}

}  // namespace

std::vector<bool> find_coordinates(const Graph& graph, const UseLists& use_lists) {
  const std::vector<bool> quantizes = find_quantizing(graph, use_lists);
  std::vector<bool> is_coordinate(graph.nodes().size());
  for (auto each = use_lists.nodes().rbegin(); each != use_lists.nodes().rend(); ++each) {
    const Node& node = **each;
    const bool passes_on = is_coordinate[node.id] && is_light_f32(node);
    if (!passes_on && (quantizes[node.id] || !reads_coordinates(node))) continue;
    for (const Value input : node.inputs) {
      // Unrelated work shares constants.
      if (input.dtype() == DType::f32 && !use_lists.is_fixed(*input.node)) is_coordinate[input.node->id] = true;
    }
  }
  for (const Node* node : use_lists.nodes()) {
    if (is_light_f32(*node) && stays_coordinate(*node, is_coordinate, use_lists)) is_coordinate[node->id] = true;
  }
  return is_coordinate;
}

}  // namespace ingot
