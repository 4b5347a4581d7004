#include "passes/driver/copier.hpp"

#include <algorithm>

#include "graph/ops/sources.hpp"

namespace ingot {
namespace {

constexpr size_t most_origins = 16;

}  // namespace

bool follows_from_constants(const Node& node, const std::vector<bool>& is_fixed) {
  if (node.op.role() == Role::source) return node.op.as<ops::Constant>() || node.op.as<ops::Weight>();
  if (node.op.role() == Role::control) return false;
  if (!std::ranges::all_of(node.inputs, [&](Value input) { return is_fixed[input.node->id]; })) return false;
  std::set<std::string> symbols;
  node.op.collect_symbols(symbols);
  return symbols.empty();
}

UseLists::UseLists(const Graph& graph)
    : readers_(graph.nodes().size()), is_output_(graph.nodes().size()), is_fixed_(graph.nodes().size()) {
  const std::vector<bool> live = graph.live_nodes();
  for (const Node& node : graph.nodes()) {
    if (!live[node.id]) continue;
    nodes_.push_back(&node);
    is_fixed_[node.id] = follows_from_constants(node, is_fixed_);
    for (const Value input : node.inputs) readers_[input.node->id].push_back(&node);
  }
  for (const Graph::Output& output : graph.outputs()) is_output_[output.value.node->id] = true;
}

Copier::Copier(const Graph& source)
    : source_(source), target_(std::make_shared<Graph>()), results_(source.nodes().size()) {
  // These go first, as an importer words its conditions better than the type rules that they make hold.
  for (const Condition& condition : source.conditions()) target_->add_condition(condition);
  for (const Value input : source.inputs()) {
    target_->set_origins(input.node->origins);
    set(*input.node, {target_->add_input(input.as<ops::Input>()->label, input.type())});
  }
}

Value Copier::operator[](Value value) const {
  const Values& results = results_[value.node->id];
  return results.empty() ? Value() : results[value.index];
}

Values Copier::operator[](const Values& values) const {
  Values copies;
  copies.reserve(values.size());
  for (const Value value : values) copies.push_back((*this)[value]);
  return copies;
}

const Node& Copier::copy(const Node& node, const Op& op, Values inputs) {
  target_->set_origins(node.origins);
  if (op.as<ops::Input>()) return *(*this)[node.result()].node;
  const Node& added = target_->add(op, std::move(inputs));
  set(node, added.results());
  return added;
}

GraphPtr Copier::finish() {
  target_->set_origins({});
  for (const Graph::Output& output : source_.outputs()) target_->add_output(output.label, (*this)[output.value]);
  return std::move(target_);
}

Op with_nested_graphs(const Op& op, const std::function<GraphPtr(const Graph&)>& change) {
  if (op.role() != Role::control) return op;
  Op changed = op;
  for (const Field& field : changed.edit_fields()) {
    if (GraphPtr* const* nested = std::get_if<GraphPtr*>(&field.value)) **nested = change(***nested);
  }
  return changed;
}

GraphPtr replace_weights(const Graph& graph, const std::function<Op(const ops::Weight&)>& replacement) {
  const auto replace_nested = [&](const Graph& nested) { return replace_weights(nested, replacement); };
  const UseLists use_lists(graph);
  Copier copier(graph);
  for (const Node* node : use_lists.nodes()) {
    const auto* weight = node->op.as<ops::Weight>();
    const Op op = weight ? replacement(*weight) : with_nested_graphs(node->op, replace_nested);
    copier.copy(*node, op, copier[node->inputs]);
  }
  return copier.finish();
}

void append_origins(Origins& origins, const Origins& more) {
  for (const std::string& origin : more) {
    if (origins.size() < most_origins && std::ranges::find(origins, origin) == origins.end()) origins.push_back(origin);
  }
}

}  // namespace ingot
