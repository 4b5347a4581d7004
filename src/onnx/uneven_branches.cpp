#include "onnx/uneven_branches.hpp"

#include <algorithm>

#include "graph/known_sizes.hpp"
#include "onnx/control.hpp"
#include "onnx/node_order.hpp"

namespace ingot::onnx {
namespace {

/// How far past a node the ranks may take to agree.
constexpr size_t most_following_nodes = 128;
/// Of a size's text. A size that is written in terms of each branch's could double with every If.
constexpr size_t longest_chosen_size = 200;
/// Of a Squeeze. Each one doubles the cases, and any more are held to a size other than 1.
constexpr size_t most_undecided_axes = 3;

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

/// One of the ways in which a node may go.
struct RankCase {
  /// A boolean scalar, which is true for just one of the node's cases.
  Value holds;
  /// Returns the node's results.
  Branch add;
  /// Of a Squeeze: the sizes that vary, but are 1 here.
  Shape ones;
  /// Where the following nodes are tried.
  std::shared_ptr<Scope> trial;
};

class UnevenNode {
 public:
  /// The first case is the one expected, unless the inputs that were offered choose another.
  UnevenNode(Call in, const NodeDef& node, std::vector<RankCase> cases, std::string_view refusal)
      : in_(in), node_(&node), cases_(std::move(cases)), possible_cases_(cases_.size()), refusal_(refusal) {
    const auto offered = std::ranges::find_if(cases_, [&](const RankCase& one) {
      const std::optional<Tensor> likely = session().knowledge.likely(one.holds);
      return likely && likely->integer(0) != 0;
    });
    is_offered_ = offered != cases_.end();
    if (is_offered_) std::rotate(cases_.begin(), offered, offered + 1);
  }

  void add(const GraphDef* around) {
    if (around != nullptr && look_ahead(*around)) {
      keep_declared_ranks(*around);
    } else {
      cases_.resize(1);
    }
    Values allowed;
    for (const RankCase& one : cases_) allowed.push_back(one.holds);
    if (cases_.size() < possible_cases_) {
      const Value is_allowed = cast(chain(Function::bit_or, allowed), DType::i64);
      in_.require_equal(in_.size(is_allowed), 1, refusal_);
      if (session().depth == 0) session().knowledge.assume(is_allowed, Tensor::from_integers(DType::i64, {}, Ints{1}));
    }
    if (cases_.size() == 1) {
      add_case(in_.scope(), cases_[0]);
      return;
    }
    const Values results = add_branches(in_.scope(), 0);
    auto result = results.begin();
    for (const std::string& name : affected_) in_.scope().define(name, with_chosen_sizes(*result++, name));
    for (const std::string& name : affected_) {
      if (!has_one_rank(name)) session().squeezed_axes[name] = squeezed_axes(name).value();
    }
    for (const NodeDef* node : absorbed_) in_.scope().mark_added(*node);
  }

 private:
  Session& session() const { return in_.scope().session(); }

  /// Tries the following nodes in every case. Returns whether the ranks came to agree.
  bool look_ahead(const GraphDef& around) {
    const Session::LastReads& reads = last_reads_in(session(), around);
    const std::span<const NodeDef> rest(node_ + 1, around.nodes.data() + around.nodes.size());
    for (RankCase& one : cases_) {
      one.trial = std::make_shared<Scope>(in_.scope(), *session().make_graph());
      add_case(*one.trial, one);
    }
    const auto agree_after = [&](const NodeDef& node) {
      std::erase_if(affected_, [&](const std::string& name) {
        const auto read = reads.find(name);
        return name.empty() || read == reads.end() || !(read->second.is_output || read->second.is_after(node));
      });
      following_ = {rest.data(), &node + 1};
      return std::ranges::all_of(
          affected_, [&](const std::string& name) { return can_join(name, reads.at(name).is_after(node)); });
    };
    affected_.insert(node_->outputs.begin(), node_->outputs.end());
    if (agree_after(*node_)) return true;
    for (const NodeDef& node : rest.first(std::min(rest.size(), most_following_nodes))) {
      if (!try_in_each(node)) return false;
      if (note_if_affected(node) && agree_after(node)) return true;
    }
    if (!is_offered_ && session().depth == 0 && rest.size() <= most_following_nodes) {
      session().has_output_of_varying_rank = true;
    }
    return false;
  }

  /// If a model declares an output's rank, and some cases give it, the model means those.
  void keep_declared_ranks(const GraphDef& around) {
    if (is_offered_ || session().depth > 0) return;
    for (const ValueDef& output : around.outputs) {
      if (!output.shape || !affected_.contains(output.name)) continue;
      const auto differs = [&](const RankCase& one) {
        return one.trial->find(output.name).rank() != std::ssize(*output.shape);
      };
      if (differs(cases_[0]) && !std::ranges::all_of(cases_, differs)) std::erase_if(cases_, differs);
    }
  }

  void add_case(Scope& scope, const RankCase& one) const {
    const Values results = one.add(scope);
    require(results.size() >= node_->outputs.size(), "it has no output number {}", results.size());
    for (size_t i = 0; i < node_->outputs.size(); ++i) scope.define(node_->outputs[i], results[i]);
  }

  /// Adds the cases from `first` on, each with the following nodes.
  Values add_branches(Scope& scope, size_t first) const {
    const auto branch = [&](Scope& inner) {
      add_case(inner, cases_[first]);
      for (const NodeDef& node : following_) inner.add_node(node);
      Values results;
      for (const std::string& name : affected_) {
        const Value result = inner.look_up(name);
        const Value usual = cases_[0].trial->find(name);
        results.push_back(result.rank() == usual.rank() ? result : reshape(result, usual.shape()));
      }
      return results;
    };
    if (first + 1 == cases_.size()) return branch(scope);
    Call call = in_.inside(scope);
    return choose(call, scope.capture(cases_[first].holds), branch,
                  [&](Scope& inner) { return add_branches(inner, first + 1); });
  }

  /// A node that fails in some cases shows that the model means the others. Returns whether several are left.
  bool try_in_each(const NodeDef& node) {
    std::vector<RankCase> working;
    for (const RankCase& one : cases_) {
      if (works_in(*one.trial, node)) working.push_back(one);
    }
    if (working.empty() || (is_offered_ && working[0].trial != cases_[0].trial)) return false;
    cases_ = std::move(working);
    return cases_.size() > 1;
  }

  static bool works_in(Scope& trial, const NodeDef& node) {
    try {
      trial.add_node(node);
      return true;
    } catch (const Error&) {
      return false;
    } catch (const AlreadyReported&) {
      return false;
    }
  }

  bool note_if_affected(const NodeDef& node) {
    bool is_affected = false;
    for_each_name_read(node,
                       [&](const std::string& name) { is_affected |= !name.empty() && affected_.contains(name); });
    // Another Squeeze of the same sizes goes the same way.
    for (const std::string& name : node.outputs) {
      const Value usual = cases_[0].trial->find(name);
      const auto differs_in_rank = [&](const RankCase& one) { return one.trial->find(name).rank() != usual.rank(); };
      is_affected = is_affected || (usual && std::ranges::any_of(cases_, differs_in_rank));
    }
    if (!is_affected) return false;
    affected_.insert(node.outputs.begin(), node.outputs.end());
    absorbed_.push_back(&node);
    return true;
  }

  /// What comes out of an If is no longer known while importing, so nothing that later nodes may need is given up.
  bool can_join(const std::string& name, bool is_read_later) const {
    const Value usual = cases_[0].trial->find(name);
    return std::ranges::all_of(cases_, [&](const RankCase& one) {
      const Value other = one.trial->find(name);
      if (!usual || !other || !usual.type().is_tensor() || !other.type().is_tensor()) return false;
      if (usual.dtype() != other.dtype()) return false;
      if (usual.rank() != other.rank()) return !is_read_later && session().depth == 0 && squeezed_axes(name);
      const auto stays_known = [](const Dim& a, const Dim& b) { return a == b || !a.is_constant(); };
      return !is_read_later || (!known_sizes(usual) && std::ranges::equal(usual.shape(), other.shape(), stays_known));
    });
  }

  bool has_one_rank(const std::string& name) const {
    const int usual = cases_[0].trial->find(name).rank();
    return std::ranges::all_of(cases_, [&](const RankCase& one) { return one.trial->find(name).rank() == usual; });
  }

  /// A graph's output has one rank, so it keeps the axes that a Squeeze would remove, and the run reports it without
  /// them. Returns those, if the cases differ in nothing else.
  std::optional<Ints> squeezed_axes(const std::string& name) const {
    const Shape& usual = cases_[0].trial->find(name).shape();
    std::set<int64_t> axes;
    for (const RankCase& one : cases_) {
      Shape left;
      for (int64_t axis = 0; axis < std::ssize(usual); ++axis) {
        if (usual[axis].is_constant() || std::ranges::count(one.ones, usual[axis]) == 0) {
          left.push_back(usual[axis]);
        } else {
          axes.insert(axis);
        }
      }
      const Value own = one.trial->find(name);
      if (!own || own.shape() != left) return std::nullopt;
    }
    return Ints(axes.begin(), axes.end());
  }

  /// If the case follows from sizes, the result's sizes need not wait for a run.
  Value with_chosen_sizes(Value result, const std::string& name) const {
    const Shape& usual = cases_[0].trial->find(name).shape();
    Shape chosen = usual;
    for (const RankCase& one : cases_) {
      const std::optional<Shape> holds = known_sizes(cast(one.holds, DType::i64));
      if (!holds) return result;
      const Shape& own = one.trial->find(name).shape();
      if (own.size() != usual.size()) continue;
      for (size_t axis = 0; axis < own.size(); ++axis) chosen[axis] += holds->front() * (own[axis] - usual[axis]);
    }
    std::set<std::string> outer;
    for (const Value input : result.node->inputs) {
      for (const Dim& size : input.shape()) size.collect_symbols(outer);
    }
    Shape shape = result.shape();
    for (int axis = 0; axis < result.rank(); ++axis) {
      const Dim size = max(chosen[axis], 0);
      const bool is_usable = only_mentions(size, outer) && to_string(size).size() <= longest_chosen_size;
      if (is_usable && !only_mentions(shape[axis], outer)) shape[axis] = size;
    }
    return reshape(result, shape);
  }

  Call in_;
  const NodeDef* node_;
  /// Those that are still possible, the expected one first.
  std::vector<RankCase> cases_;
  size_t possible_cases_;
  /// What a run is told if its case was not built.
  std::string_view refusal_;
  bool is_offered_ = false;
  /// The names whose values depend on the case, and are still to be read.
  std::set<std::string> affected_;
  std::span<const NodeDef> following_;
  /// Those of `following_` that depend on the case. The others are added again in their turn.
  std::vector<const NodeDef*> absorbed_;
};

/// Whether an earlier node of the graph holds the size to 1.
bool must_be_one(const Graph& graph, const Dim& size) {
  return std::ranges::any_of(graph.conditions(), [&](const Condition& condition) {
    return condition.relation == Condition::Relation::equal &&
           ((condition.left == size && condition.right == 1) || (condition.left == 1 && condition.right == size));
  });
}

/// The case of a Squeeze in which the `undecided` sizes whose bits are set are 1.
RankCase squeeze_case(Value x, const NodeDef& node, const Shape& decided, const Shape& undecided, unsigned bits) {
  Graph& graph = graph_of(x);
  RankCase one = {.holds = scalar(graph, DType::boolean, 1), .ones = decided};
  for (size_t i = 0; i < undecided.size(); ++i) {
    const Value is_one = equal(sizes(graph, {undecided[i]}, {}), 1);
    const bool is_set = (bits >> i & 1) != 0;
    one.holds = one.holds & (is_set ? is_one : inverted(is_one));
    if (is_set) one.ones.push_back(undecided[i]);
  }
  one.add = [&node, ones = one.ones](Scope& scope) {
    const Value input = scope.look_up(node.inputs[0]);
    Shape shape = input.shape();
    for (const Dim& size : ones) {
      // This also decides any later Squeeze of the same size.
      scope.graph().add_condition({size, Condition::Relation::equal, 1, "a size that is squeezed must be 1"});
      std::erase(shape, size);
    }
    scope.graph().set_origins({scope.layer_name(node)});
    return Values{reshape(input, shape)};
  };
  return one;
}

}  // namespace

void add_uneven_if(Scope& scope, const NodeDef& node, const GraphDef* around, const RanksDiffer& ranks) {
  const Values inputs = {as_scalar(scope.look_up(node.inputs[0]))};
  const Attributes attributes = scope.resolved_attributes(node);
  const Call in(scope, node, inputs, attributes, 0);
  const auto branch = [&](std::string_view name) {
    return [&body = in.body(name)](Scope& outer) { return Scope(outer, outer.graph()).add_graph(body, {}); };
  };
  std::vector<RankCase> cases = {{inputs[0], branch("then_branch")}, {inverted(inputs[0]), branch("else_branch")}};
  // Exporters write the squeeze of an axis that may not be 1 like this, and the author expected that it would be.
  if (!ranks.lower_if_true) std::ranges::reverse(cases);
  constexpr std::string_view refusal =
      "its branches differ in rank, so the condition must be as it was for the inputs that it was built with";
  UnevenNode(in, node, std::move(cases), refusal).add(around);
}

bool add_uneven_squeeze(Scope& scope, const NodeDef& node, const Values& inputs, const GraphDef* around) {
  const bool is_squeeze = full_type(node.domain, node.type) == "Squeeze" && node.outputs.size() == 1;
  if (!is_squeeze || !node.attributes.empty() || !node.references.empty()) return false;
  const Call in(scope, node, inputs, node.attributes, 0);
  const bool names_axes = inputs.size() > 2 || (in.has(1) && in[1].type().count() != 0);
  if (names_axes || in.any(0).dtype() == DType::string) return false;

  Shape decided = {1};
  Shape undecided;
  for (const Dim& size : in[0].shape()) {
    if (size.is_constant() || known_at_most(2, size) || std::ranges::count(undecided, size) > 0) continue;
    Shape& list = must_be_one(scope.graph(), size) ? decided : undecided;
    list.push_back(size);
  }
  if (decided.size() == 1 && undecided.empty()) return false;

  constexpr std::string_view refusal =
      "it names no axes, so its result's rank depends on which sizes are 1; build the engine with inputs like these, "
      "or name the axes";
  for (; undecided.size() > most_undecided_axes; undecided.pop_back()) {
    in.require_at_most(1, max(undecided.back() - 1, 1 - undecided.back()), refusal);
  }
  scope.graph().set_origins({scope.layer_name(node)});
  std::vector<RankCase> cases;
  for (unsigned bits = 0; bits < 1U << undecided.size(); ++bits) {
    cases.push_back(squeeze_case(in[0], node, decided, undecided, bits));
  }
  const bool has_choice = cases.size() > 1;
  UnevenNode(in, node, std::move(cases), refusal).add(has_choice ? around : nullptr);
  return true;
}

}  // namespace ingot::onnx
