#include "graph/graph.hpp"

#include <algorithm>
#include <utility>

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

Graph::Slot& Graph::slot_for(uint64_t hash, const Op& op, const Values& inputs) {
  for (size_t place = hash;; ++place) {
    Slot& slot = slots_[place & (slots_.size() - 1)];
    if (!slot.node || (slot.hash == hash && slot.node->inputs == inputs && slot.node->op == op)) return slot;
  }
}

void Graph::grow_slots() {
  constexpr size_t fewest_slots = 16;
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::max(2 * slots_.size(), fewest_slots)))) {
    if (slot.node) slot_for(slot.hash, slot.node->op, slot.node->inputs) = slot;
  }
}

const Node& Graph::add(const Op& op, Values inputs) {
  uint64_t hash = op.hash();
  std::vector<const Type*> input_types;
  for (const Value input : inputs) {
    if (!input || input.node->graph != this) fail(Fault::internal, "an input of {} is not in this graph", op.name());
    hash = hash_combine(hash_combine(hash, input.node->id), input.index);
    input_types.push_back(&input.type());
  }
  if (2 * nodes_.size() >= slots_.size()) grow_slots();
  Slot& slot = slot_for(hash, op, inputs);
  if (slot.node) return *slot.node;

  std::vector<Condition> conditions;
  Types types = op.infer(Operands(std::move(input_types), conditions));
  for (Condition& condition : conditions) {
    if (!origins_.empty()) condition.meaning = text("node {}: {}", quote(origins_.front()), condition.meaning);
    add_condition(std::move(condition));
  }
  const Node& node = nodes_.emplace_back(
      Node{this, static_cast<int>(nodes_.size()), op, std::move(inputs), std::move(types), origins_});
  binds_symbols_ = binds_symbols_ || !op.binds().empty();
  if (op.as<ops::Input>()) {
    inputs_.push_back(node.result());
  } else {
    slot = {hash, &node};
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

  std::set<std::string> needed;
  for (size_t i = 0; binds_symbols_ && i < conditions_.size(); ++i) {
    conditions_[i].left.collect_symbols(needed);
    conditions_[i].right.collect_symbols(needed);
  }
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    for (const Dim& symbol : binds_symbols_ ? node->op.binds() : Shape()) {
      if (symbol.symbol_name() && needed.contains(*symbol.symbol_name())) live[node->id] = true;
    }
    if (!live[node->id]) continue;
    for (const Value input : node->inputs) live[input.node->id] = true;
    if (binds_symbols_) node->op.collect_symbols(needed);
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
