#include "passes/driver/rewrite.hpp"

#include "base/error.hpp"
#include "passes/driver/copier.hpp"

namespace ingot {
namespace {

// Every sweep leaves a correct graph, so these limits cost at worst a missed rewrite. They keep the time linear.
constexpr int most_sweeps = 12;
constexpr int deepest_follow_up = 12;
constexpr int most_rewrites_per_node = 256;

/// Counts the readers of the values of a growing graph. A node reads its inputs only while something reads it.
class Ledger final : public Uses {
 public:
  explicit Ledger(const Graph& graph) : graph_(graph) {}

  int count(Value value) const override { return entry(value).readers; }
  bool is_fixed(Value value) const override {
    catch_up();
    return is_fixed_[value.node->id];
  }

  bool is_read(const Node& node) const {
    catch_up();
    return node_readers_[node.id] > 0;
  }

  /// What has taken the place of `value`.
  Value current(Value value) const {
    while (const Value next = entry(value).replacement) value = next;
    return value;
  }

  Values current(Values values) const {
    for (Value& value : values) value = current(value);
    return values;
  }

  void add_readers(Value value, int readers) {
    pending_.emplace_back(value, readers);
    apply_pending();
  }

  /// Counts a node as read although its results may not be, because it binds symbols.
  void hold(const Node& node) {
    add_node_readers(node, 1);
    apply_pending();
  }

  void replace(const Node& node, const Values& replacements) {
    for (const Value old_value : node.results()) {
      const Value replacement = current(replacements[old_value.index]);
      if (replacement == old_value) continue;
      const int readers = count(old_value);
      add_readers(replacement, readers);
      add_readers(old_value, -readers);
      entry(old_value).replacement = replacement;
    }
  }

 private:
  struct Entry {
    int readers = 0;
    Value replacement;
  };

  void apply_pending() {
    while (!pending_.empty()) {
      const Value changed = current(pending_.back().first);
      const int change = pending_.back().second;
      pending_.pop_back();
      entry(changed).readers += change;
      add_node_readers(*changed.node, change);
    }
  }

  void add_node_readers(const Node& node, int change) {
    const bool was_read = is_read(node);
    node_readers_[node.id] += change;
    if (is_read(node) == was_read) return;
    for (const Value input : node.inputs) pending_.emplace_back(input, was_read ? -1 : 1);
  }

  Entry& entry(Value value) const {
    catch_up();
    return entries_[first_entry_[value.node->id] + value.index];
  }

  /// Rules add nodes without telling anyone.
  void catch_up() const {
    while (first_entry_.size() < graph_.nodes().size()) {
      const Node& node = graph_.nodes()[first_entry_.size()];
      first_entry_.push_back(entries_.size());
      entries_.resize(entries_.size() + node.types.size());
      node_readers_.push_back(0);
      is_fixed_.push_back(follows_from_constants(node, is_fixed_));
    }
  }

  const Graph& graph_;
  mutable std::vector<Entry> entries_;
  mutable std::vector<size_t> first_entry_;
  mutable std::vector<int> node_readers_;
  mutable std::vector<bool> is_fixed_;
  std::vector<std::pair<Value, int>> pending_;
};

std::string describe(const Rule& rule, const Node& node) {
  return text("rule {} on {} from {}", rule.name, node.op.name(), quote(join(node.origins)));
}

Values checked_proposal(const Rule& rule, const Node& node, const Uses& uses) {
  try {
    Values proposal = rule.propose(node, uses);
    Types types;
    for (const Value value : proposal) types.push_back(value.type());
    if (!proposal.empty() && types != node.types) {
      fail(Fault::internal, "expected results of types {}, found {}", node.types, types);
    }
    return proposal;
  } catch (const Error& error) {
    throw error.within(describe(rule, node));
  }
}

struct Proposal {
  const Rule* rule = nullptr;
  Values values;
  /// The id of the first node that the rule added.
  size_t first_new = 0;
};

/// One pass over a graph.
class Sweep {
 public:
  Sweep(const Graph& source, std::span<const Rule> rules, Tally& tally)
      : source_(source),
        rules_(rules),
        tally_(tally),
        copier_(source),
        ledger_(copier_.target()),
        source_ledger_(source) {
    for (const Graph::Output& output : source.outputs()) source_ledger_.add_readers(output.value, 1);
  }

  void run(bool enter_nested) {
    const auto rewrite_nested = [&](const Graph& nested) { return rewrite(nested, rules_, tally_); };
    const std::vector<bool> live = source_.live_nodes();
    for (const Node& node : source_.nodes()) {
      if (live[node.id] && !node.op.binds().empty()) source_ledger_.hold(node);
    }
    for (const Node& node : source_.nodes()) {
      if (live[node.id]) visit(node, enter_nested ? with_nested_graphs(node.op, rewrite_nested) : node.op);
    }
  }

  /// Whether another sweep would change anything. Asking costs far less than copying.
  bool has_more_to_do() {
    const std::deque<Node>& nodes = copier_.target().nodes();
    const size_t end = tally_.done < tally_.limit ? nodes.size() : 0;
    for (size_t id = 0; id < end; ++id) {
      if (ledger_.is_read(nodes[id]) && first_proposal(nodes[id]).rule) return true;
    }
    return false;
  }

  GraphPtr finish() { return copier_.finish(); }

 private:
  void visit(const Node& node, const Op& op) {
    const Node& copy = copier_.copy(node, op, ledger_.current(copier_[node.inputs]));
    for (const Value result : copy.results()) {
      ledger_.add_readers(result, source_ledger_.count(node.result(result.index)));
    }
    if (!op.binds().empty()) ledger_.hold(copy);
    // The copy's reading takes the place of the source node's, which was counted in advance.
    for (const Value input : copy.inputs) ledger_.add_readers(input, -1);
    allowance_ = most_rewrites_per_node;
    offer(copy, 0);
    copier_.set(node, ledger_.current(copy.results()));
  }

  Proposal first_proposal(const Node& node) {
    for (const Rule& rule : rules_) {
      const size_t first_new = node.graph->nodes().size();
      Values values = checked_proposal(rule, node, ledger_);
      if (!values.empty() && ledger_.current(values) != node.results()) return {&rule, std::move(values), first_new};
    }
    return {};
  }

  /// Applies the first rule that proposes something, then offers the nodes that it made.
  void offer(const Node& node, int depth) {
    if (!ledger_.is_read(node) || allowance_ == 0 || tally_.done >= tally_.limit) return;
    if (depth > 0) node.graph->set_origins(node.origins);
    const Proposal proposal = first_proposal(node);
    if (!proposal.rule) return;
    --allowance_;
    if (++tally_.done == tally_.limit) tally_.last = describe(*proposal.rule, node);
    ledger_.replace(node, proposal.values);
    if (depth < deepest_follow_up) follow_up(proposal.first_new, node.graph->nodes().size(), depth + 1);
  }

  void follow_up(size_t begin, size_t end, int depth) {
    Graph& graph = copier_.target();
    for (size_t id = begin; id < end; ++id) {
      const Node* node = &graph.nodes()[id];
      if (!ledger_.is_read(*node)) continue;
      if (Values inputs = ledger_.current(node->inputs); inputs != node->inputs) {
        graph.set_origins(node->origins);
        const Node& rewired = graph.add(node->op, std::move(inputs));
        ledger_.replace(*node, rewired.results());
        node = &rewired;
      }
      offer(*node, depth);
    }
  }

  const Graph& source_;
  std::span<const Rule> rules_;
  Tally& tally_;
  Copier copier_;
  Ledger ledger_;
  Ledger source_ledger_;
  int allowance_ = 0;
};

}  // namespace

Rule rule(std::string_view name, std::function<Value(Value result, const Uses& uses)> propose) {
  return {name, [propose = std::move(propose)](const Node& node, const Uses& uses) {
            const Value proposal = node.types.size() == 1 ? propose(node.result(), uses) : Value();
            return proposal ? Values{proposal} : Values();
          }};
}

GraphPtr rewrite(const Graph& graph, std::span<const Rule> rules, Tally& tally) {
  GraphPtr result;
  for (int count = 0; count < most_sweeps; ++count) {
    const int64_t before = tally.done;
    Sweep sweep(result ? *result : graph, rules, tally);
    sweep.run(count == 0);
    const bool is_settled = tally.done == before || !sweep.has_more_to_do();
    result = sweep.finish();
    if (is_settled) break;
  }
  return result;
}

GraphPtr rewrite(const Graph& graph, std::span<const Rule> rules) {
  Tally tally;
  return rewrite(graph, rules, tally);
}

void merge_origins(Value earlier, Value replaced) { merge_origins(Values{earlier}, replaced); }

void merge_origins(const Values& earlier, Value replaced) {
  Origins origins;
  for (const Value value : earlier) append_origins(origins, value.node->origins);
  append_origins(origins, replaced.node->origins);
  replaced.node->graph->set_origins(std::move(origins));
}

}  // namespace ingot
