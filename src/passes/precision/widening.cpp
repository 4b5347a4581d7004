#include "passes/precision/widening.hpp"

#include <algorithm>
#include <unordered_set>

#include "graph/ops/movement.hpp"
#include "passes/driver/operands.hpp"
#include "passes/precision/half_safety.hpp"
#include "passes/precision/precision.hpp"

namespace ingot {
namespace {

void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit) {
  visit(graph);
  for (const Node& node : graph.nodes()) {
    with_nested_graphs(node.op, [&](const Graph& nested) {
      for_each_graph(nested, visit);
      return nullptr;
    });
  }
}

bool computes_f16(const Node& node) {
  return node.op.role() != Role::source && std::ranges::count(node.types, DType::f16, &Type::dtype) > 0;
}

/// Casts and views do not count, since a reader that stays in f16 brings them back.
bool is_widenable_work(const Node& node) {
  return node.op.traits().takes_any_float && node.op.role() != Role::view && !node.op.as<ops::Cast>() &&
         std::ranges::count(node.inputs, DType::f16, &Value::dtype) > 0;
}

/// Adds the nodes of one graph that `widen_from` describes.
void choose_widened(const Graph& graph, const Layers& overflowed, int depth, std::unordered_set<const Node*>& chosen) {
  constexpr int fits = -1;
  const UseLists use_lists(graph);
  // By node id: through how many more matrix ops its result is taken to be large.
  std::vector<int> depths(graph.nodes().size(), fits);
  for (const Node* node : use_lists.nodes()) {
    if (use_lists.is_fixed(*node) || node->types.empty()) continue;
    const bool is_start = std::ranges::any_of(node->origins, [&](auto& layer) { return overflowed.contains(layer); });
    int inherited = fits;
    for (const Value input : node->inputs) inherited = std::max(inherited, depths[input.node->id]);
    if (!is_start && inherited == fits) continue;
    chosen.insert(node);
    if (!is_float(node->types[0].dtype) || has_bounded_result(*node)) continue;
    depths[node->id] = is_start ? depth : inherited - (is_matrix_op(node->op) ? 1 : 0);
  }

  // An operand that was narrowed only for this work must not be, as it may be what overflowed.
  for (auto node = use_lists.nodes().rbegin(); node != use_lists.nodes().rend(); ++node) {
    if (!chosen.contains(*node)) continue;
    for (const Value input : (*node)->inputs) {
      const Role role = input.node->op.role();
      const bool only_moves = role == Role::view || role == Role::indexing || input.as<ops::Cast>();
      // A table stays narrow, and only the rows that are looked up are widened.
      const bool is_lookup = input.as<ops::Gather>() && use_lists.is_fixed(*input.input(0).node);
      if (input.dtype() == DType::f16 && only_moves && !is_lookup) chosen.insert(input.node);
    }
  }
}

}  // namespace

Layers layers_in_f16(const Graph& graph) {
  Layers layers;
  for_each_graph(graph, [&](const Graph& each) {
    for (const Node& node : each.nodes()) {
      if (computes_f16(node)) layers.insert(node.origins.begin(), node.origins.end());
    }
  });
  return layers;
}

Widened widen_from(const Graph& graph, const Layers& overflowed, int depth) {
  std::unordered_set<const Node*> chosen;
  for_each_graph(graph, [&](const Graph& each) { choose_widened(each, overflowed, depth, chosen); });
  Widened widened = {widen_to_f32(graph, [&](const Node& node) { return chosen.contains(&node); })};
  for (const Node* node : chosen) {
    if (is_widenable_work(*node)) widened.layers.insert(node->origins.begin(), node->origins.end());
  }
  return widened;
}

}  // namespace ingot
