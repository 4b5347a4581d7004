#include "onnx/uneven_branches.hpp"

#include <algorithm>

#include "graph/known_sizes.hpp"
#include "onnx/control.hpp"

namespace ingot::onnx {
namespace {

/// How far past an If the ranks may take to agree.
constexpr size_t most_following_nodes = 128;
/// Of a size's text. A size that is written in terms of each branch's could double with every If.
constexpr size_t longest_chosen_size = 200;

void for_each_name_read(const NodeDef& node, const std::function<void(const std::string&)>& visit) {
  std::ranges::for_each(node.inputs, visit);
  for (const auto& [name, value] : node.attributes) {
    const auto* body = std::get_if<std::shared_ptr<const GraphDef>>(&value);
    if (body == nullptr) continue;
    for (const NodeDef& inner : (*body)->nodes) for_each_name_read(inner, visit);
    for (const ValueDef& output : (*body)->outputs) visit(output.name);
  }
}

const Session::LastReads& last_reads_in(Session& session, const GraphDef& graph) {
  const auto [entry, is_new] = session.last_reads.try_emplace(&graph);
  if (!is_new) return entry->second;
  for (const ValueDef& output : graph.outputs) entry->second[output.name].is_output = true;
  for (const NodeDef& node : graph.nodes) {
    for_each_name_read(node, [&reads = entry->second, &node](const std::string& name) { reads[name].node = &node; });
  }
  return entry->second;
}

bool only_mentions(const Dim& size, const std::set<std::string>& symbols) {
  std::set<std::string> names;
  size.collect_symbols(names);
  return std::ranges::includes(symbols, names);
}

class UnevenIf {
 public:
  UnevenIf(Scope& scope, const NodeDef& node, const RanksDiffer& ranks)
      : scope_(&scope),
        node_(&node),
        inputs_{as_scalar(scope.look_up(node.inputs[0]))},
        attributes_(scope.resolved_attributes(node)),
        in_(scope, node, inputs_, attributes_, 0),
        trials_{Scope(scope, *scope.session().make_graph()), Scope(scope, *scope.session().make_graph())} {
    // Exporters write the squeeze of an axis that may not be 1 like this, and the author expected that it would be.
    const std::optional<Tensor> likely = scope.session().knowledge.likely(inputs_[0]);
    is_offered_ = likely.has_value();
    expected_ = likely ? likely->integer(0) != 0 : ranks.lower_if_true;
  }

  /// Tries the following nodes in both branches. Returns whether the ranks came to agree.
  bool look_ahead(const GraphDef& around) {
    const Session::LastReads& reads = last_reads_in(scope_->session(), around);
    const std::span<const NodeDef> rest(node_ + 1, around.nodes.data() + around.nodes.size());
    for (const bool truth : {false, true}) add_branch(trials_[truth ? 1 : 0], truth);
    affected_.insert(node_->outputs.begin(), node_->outputs.end());
    for (const NodeDef& node : rest.first(std::min(rest.size(), most_following_nodes))) {
      if (!try_in_both(node)) return false;
      if (!note_if_affected(node)) continue;
      std::erase_if(affected_, [&](const std::string& name) {
        const auto read = reads.find(name);
        return name.empty() || read == reads.end() || !(read->second.is_output || read->second.is_after(node));
      });
      const auto agrees = [&](const std::string& name) { return can_join(name, reads.at(name).is_after(node)); };
      if (!std::ranges::all_of(affected_, agrees)) continue;
      following_ = {rest.data(), &node + 1};
      return true;
    }
    return false;
  }

  void add_both() {
    const auto branch = [&](bool truth) {
      return [this, truth](Scope& scope) {
        add_branch(scope, truth);
        for (const NodeDef& node : following_) scope.add_node(node);
        Values results;
        for (const std::string& name : affected_) results.push_back(scope.look_up(name));
        return results;
      };
    };
    const Values results = choose(in_, inputs_[0], branch(true), branch(false));
    auto result = results.begin();
    for (const std::string& name : affected_) scope_->define(name, with_chosen_sizes(*result++, name));
    for (const NodeDef* node : absorbed_) scope_->mark_added(*node);
  }

  void add_one() {
    in_.require_equal(
        in_.size(cast(inputs_[0], DType::i64)), expected_ ? 1 : 0,
        "its branches differ in rank, so the condition must be as it was for the inputs that it was built with");
    add_branch(*scope_, expected_);
  }

 private:
  void add_branch(Scope& scope, bool truth) const {
    const Values results = Scope(scope, scope.graph()).add_graph(in_.body(truth ? "then_branch" : "else_branch"), {});
    require(results.size() >= node_->outputs.size(), "it has no output number {}", results.size());
    for (size_t i = 0; i < node_->outputs.size(); ++i) scope.define(node_->outputs[i], results[i]);
  }

  /// A node that fails in one branch alone shows that the model means the other.
  bool try_in_both(const NodeDef& node) {
    const auto works = [&](Scope& trial) {
      try {
        trial.add_node(node);
        return true;
      } catch (const Error&) {
        return false;
      } catch (const AlreadyReported&) {
        return false;
      }
    };
    const bool if_false = works(trials_[0]);
    const bool if_true = works(trials_[1]);
    if (if_true != if_false && !is_offered_) expected_ = if_true;
    return if_true && if_false;
  }

  bool note_if_affected(const NodeDef& node) {
    bool is_affected = false;
    for_each_name_read(node,
                       [&](const std::string& name) { is_affected |= !name.empty() && affected_.contains(name); });
    if (!is_affected) return false;
    affected_.insert(node.outputs.begin(), node.outputs.end());
    absorbed_.push_back(&node);
    return true;
  }

  /// What comes out of an If is no longer known while importing, so nothing that later nodes may need is given up.
  bool can_join(const std::string& name, bool is_read_later) const {
    const Value usual = trials_[expected_ ? 1 : 0].find(name);
    const Value other = trials_[expected_ ? 0 : 1].find(name);
    if (!usual || !other || !usual.type().is_tensor() || !other.type().is_tensor()) return false;
    if (usual.rank() != other.rank() || usual.dtype() != other.dtype()) return false;
    const auto stays_known = [](const Dim& a, const Dim& b) { return a == b || !a.is_constant(); };
    return !is_read_later || (!known_sizes(usual) && std::ranges::equal(usual.shape(), other.shape(), stays_known));
  }

  /// If the condition follows from sizes, the result's sizes need not wait for a run.
  Value with_chosen_sizes(Value result, const std::string& name) const {
    const std::optional<Shape> truth = known_sizes(cast(inputs_[0], DType::i64));
    if (!truth) return result;
    std::set<std::string> outer;
    for (const Value input : result.node->inputs) {
      for (const Dim& size : input.shape()) size.collect_symbols(outer);
    }
    Shape shape = result.shape();
    for (int axis = 0; axis < result.rank(); ++axis) {
      const Dim& if_false = trials_[0].find(name).size(axis);
      const Dim chosen = max(if_false + truth->front() * (trials_[1].find(name).size(axis) - if_false), 0);
      const bool is_usable = only_mentions(chosen, outer) && to_string(chosen).size() <= longest_chosen_size;
      if (is_usable && !only_mentions(shape[axis], outer)) shape[axis] = chosen;
    }
    return reshape(result, shape);
  }

  Scope* scope_;
  const NodeDef* node_;
  Values inputs_;
  Attributes attributes_;
  Call in_;
  /// For a false condition, and for a true one.
  std::array<Scope, 2> trials_;
  bool is_offered_ = false;
  bool expected_ = false;
  /// The names whose values depend on the branch, and are still to be read.
  std::set<std::string> affected_;
  std::span<const NodeDef> following_;
  /// Those of `following_` that depend on the branch. The others are added again in their turn.
  std::vector<const NodeDef*> absorbed_;
};

}  // namespace

void add_uneven_if(Scope& scope, const NodeDef& node, const GraphDef* around, const RanksDiffer& ranks) {
  UnevenIf uneven(scope, node, ranks);
  if (around != nullptr && uneven.look_ahead(*around)) {
    uneven.add_both();
  } else {
    uneven.add_one();
  }
}

}  // namespace ingot::onnx
