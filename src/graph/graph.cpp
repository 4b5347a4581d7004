#include "graph/graph.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "graph/ops/sources.hpp"

namespace ingot {

Values Node::results() const {
  Values values;
  for (int index = 0; index < std::ssize(types); ++index) values.push_back(result(index));
  return values;
}

Value Graph::add_input(std::string label, Type type) {
  return add(ops::Input{std::move(label), std::move(type)}, {}).result();
}

void Graph::add_output(std::string label, Value value) {
  if (!value || value.node->graph != this) fail(Fault::internal, "the output {} is not in this graph", quote(label));
  outputs_.push_back({std::move(label), value});
}

const Node& Graph::add(const Op& op, Values inputs) {
  uint64_t hash = op.hash();
  std::vector<const Type*> input_types;
  for (const Value input : inputs) {
    if (!input || input.node->graph != this) fail(Fault::internal, "an input of {} is not in this graph", op.name());
    hash = hash_combine(hash_combine(hash, input.node->id), input.index);
    input_types.push_back(&input.type());
  }
  const bool is_input = op.as<ops::Input>() != nullptr;
  for (auto [entry, end] = nodes_by_hash_.equal_range(hash); entry != end; ++entry) {
    if (entry->second->inputs == inputs && entry->second->op == op) return *entry->second;
  }

  std::vector<Condition> conditions;
  Types types = op.infer(Operands(std::move(input_types), conditions));
  for (Condition& condition : conditions) {
    if (!origins_.empty()) condition.meaning = text("node {}: {}", quote(origins_.front()), condition.meaning);
    add_condition(std::move(condition));
  }
  const Node& node = nodes_.emplace_back(
      Node{this, static_cast<int>(nodes_.size()), op, std::move(inputs), std::move(types), origins_});
  if (is_input) {
    inputs_.push_back(node.result());
  } else {
    nodes_by_hash_.emplace(hash, &node);
  }
  return node;
}

void Graph::add_condition(Condition condition) {
  if (const auto holds = condition.decided()) {
    require(*holds, "{}, but found {} and {}", condition.meaning, condition.left, condition.right);
    return;
  }
  const uint64_t sides = hash_combine(condition.left.hash(), condition.right.hash());
  if (condition_hashes_.insert(hash_combine(sides, static_cast<uint64_t>(condition.relation))).second) {
    conditions_.push_back(std::move(condition));
  }
}

std::vector<bool> Graph::live_nodes() const {
  std::vector<bool> live(nodes_.size());
  for (const Value input : inputs_) live[input.node->id] = true;
  for (const Output& output : outputs_) live[output.value.node->id] = true;

  const bool any_binds =
      std::any_of(nodes_.begin(), nodes_.end(), [](const Node& node) { return !node.op.binds().empty(); });
  std::set<std::string> needed;
  for (size_t i = 0; any_binds && i < conditions_.size(); ++i) {
    conditions_[i].left.collect_symbols(needed);
    conditions_[i].right.collect_symbols(needed);
  }
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    for (const Dim& symbol : node->op.binds()) {
      if (symbol.symbol_name() && needed.contains(*symbol.symbol_name())) live[node->id] = true;
    }
    if (!live[node->id]) continue;
    for (const Value input : node->inputs) live[input.node->id] = true;
    if (any_binds) node->op.collect_symbols(needed);
  }
  return live;
}

Values inline_graph(Graph& graph, const Graph& body, const Values& arguments) {
  require(arguments.size() == body.inputs().size(), "a graph of {} inputs was given {}", body.inputs().size(),
          arguments.size());
  std::vector<Values> copies(body.nodes().size());
  const auto copy_of = [&](Value value) { return copies[value.node->id][value.index]; };
  for (size_t i = 0; i < arguments.size(); ++i) copies[body.inputs()[i].node->id] = {arguments[i]};

  const std::vector<bool> live = body.live_nodes();
  for (const Node& node : body.nodes()) {
    if (!live[node.id] || node.op.as<ops::Input>()) continue;
    Values inputs;
    for (const Value input : node.inputs) inputs.push_back(copy_of(input));
    if (!node.origins.empty()) graph.set_origins(node.origins);
    copies[node.id] = graph.add(node.op, std::move(inputs)).results();
  }
  for (const Condition& condition : body.conditions()) graph.add_condition(condition);

  Values outputs;
  for (const Graph::Output& output : body.outputs()) outputs.push_back(copy_of(output.value));
  return outputs;
}

}  // namespace ingot
