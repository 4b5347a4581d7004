#include "passes/fusion/grouping.hpp"

#include <algorithm>
#include <set>

#include "graph/ops/decoding.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/reductions.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/recomputation.hpp"

namespace ingot {
namespace {

constexpr size_t longest_view_chain = 16;
constexpr size_t longest_epilogue = 48;
/// An epilogue is computed again for each place that its slices read.
constexpr int most_epilogue_moves = 6;
/// An inner loop is unrolled many times, and has few registers to spare.
constexpr int most_inner_loop_nodes = 24;

/// How much a group has taken in.
struct Load {
  double nodes = 0;
  std::unordered_set<Value> inputs;
};

int count_loads(const Values& inputs) {
  return static_cast<int>(std::ranges::count_if(inputs, [](Value input) { return !is_literal(input); }));
}

bool fits(const View& view, Access access) {
  if (access != Access::rows && access != Access::parts) return true;
  return view.shape.empty() || view.shape.back() == 1 || view.strides.back() == 1;
}

/// The first axis along which a Slice or a Concat moves elements.
std::optional<int64_t> first_moved_axis(const Node& node) {
  if (const auto* concat = node.op.as<ops::Concat>()) return concat->axis;
  const auto* slice = node.op.as<ops::Slice>();
  for (int64_t axis = 0; slice != nullptr && axis < std::ssize(slice->shape); ++axis) {
    if (slice->steps[axis] != 1 || slice->shape[axis] != node.inputs[0].size(axis)) return axis;
  }
  return std::nullopt;
}

/// If `run` holds a norm over the last axis and work within its rows, this says whether `node` is such work too.
bool stays_within_rows(const Node& node, const std::vector<const Node*>& run) {
  const Value x = run.front()->result();
  if (!is_norm_of_rows(x) || !known_at_most(2, x.size(-1))) return false;
  const Shape& shape = node.types[0].shape;
  if (node.op.role() == Role::elementwise) {
    return std::ranges::none_of(
        node.inputs, [&](Value input) { return std::ranges::count(run, input.node) > 0 && input.shape() != shape; });
  }
  const std::optional<int64_t> axis = first_moved_axis(node);
  if (!axis) return node.op.as<ops::Reshape>() != nullptr;
  const Dim rows = product(std::span(x.shape()).first(x.rank() - 1));
  const Dim untouched = product(std::span(shape).first(*axis));
  const auto moves = std::ranges::count_if(run, [](const Node* one) { return first_moved_axis(*one).has_value(); });
  return moves < most_epilogue_moves && floor_div(untouched, rows) * rows == untouched;
}

/// Whether `node` takes one element of each pair of the anchor's, works on those alone, or makes pairs of them again.
bool stays_within_pairs(const Node& node, const std::vector<const Node*>& run) {
  const Dim count = run.front()->types[0].count();
  const Type& type = node.types[0];
  if (node.op.role() == Role::elementwise || node.op.as<ops::Reshape>()) {
    return std::ranges::none_of(node.inputs, [&](Value input) {
      return std::ranges::count(run, input.node) > 0 && input.type().count() != type.count();
    });
  }
  if (first_moved_axis(node) != type.rank() - 1) return false;
  const Type& first = node.inputs[0].type();
  const auto are_pairs = [&](const Type& pairs, const Type& half) {
    return pairs.count() == count && pairs.shape.back() == 2 && half.shape.back() == 1;
  };
  if (const auto* slice = node.op.as<ops::Slice>()) return slice->starts.back().is_constant() && are_pairs(first, type);
  return node.inputs.size() == 2 && are_pairs(type, first);
}

/// First each anchor claims its epilogue. Then, from the last node to the first, each injective node either joins the
/// kernels that want it or is stored by a kernel of its own.
class Grouper {
 public:
  Grouper(const Graph& graph, const UseLists& use_lists, const FusionRules& rules)
      : use_lists_(use_lists),
        rules_(rules),
        recomputation_(graph, use_lists, rules),
        owner_(graph.nodes().size(), -1),
        demands_(graph.nodes().size()) {
    result_.is_stored.resize(graph.nodes().size());
    result_.group_at.resize(graph.nodes().size(), -1);
  }

  Grouping run() {
    const std::vector<const Node*> backwards(use_lists_.nodes().rbegin(), use_lists_.nodes().rend());
    for (const Node* node : backwards) {
      if (node->op.role() == Role::kernel && is_fusible(*node)) claim_epilogue(*node);
    }
    for (const Node* node : backwards) place(*node);
    for (Group& group : result_.groups) {
      std::ranges::reverse(group.members);
      group.members.erase(std::unique(group.members.begin(), group.members.end()), group.members.end());
    }
    return std::move(result_);
  }

 private:
  bool is_fusible(const Node& node) const {
    const Role role = node.op.role();
    return role != Role::source && role != Role::control && node.op.binds().empty() && rules_.accepts(node);
  }

  int open_group(const Node& root) {
    const int group = static_cast<int>(result_.groups.size());
    result_.groups.push_back({.root = &root});
    loads_.emplace_back();
    result_.is_stored[root.id] = true;
    result_.group_at[root.id] = group;
    return group;
  }

  bool continues_epilogue(const Node& node, const std::vector<const Node*>& run) const {
    const Node& anchor = *run.front();
    if (owner_[node.id] >= 0 || use_lists_.is_fixed(node) != use_lists_.is_fixed(anchor) || !is_fusible(node))
      return false;
    if (rules_.rearranges_rows && stays_within_rows(node, run)) return true;
    if (rules_.rearranges_pairs(anchor)) return stays_within_pairs(node, run);
    const auto keeps_count = [&](const Node* one) { return one->types[0].count() == anchor.types[0].count(); };
    return (node.op.role() == Role::elementwise || node.op.as<ops::Reshape>()) && keeps_count(&node) &&
           std::ranges::all_of(run, keeps_count);
  }

  /// The anchor, then the longest run of nodes after it of which only the last is read from outside.
  std::vector<const Node*> find_epilogue(const Node& anchor) const {
    std::vector<const Node*> run = {&anchor};
    if (anchor.types.size() != 1 || anchor.op.as<ops::Write>() || !rules_.takes_epilogue(anchor)) return run;
    std::set<int> waiting;
    size_t closed = 1;
    int inputs = count_loads(anchor.inputs);
    while (!use_lists_.is_output(*run.back()) && run.size() < longest_epilogue) {
      for (const Node* reader : use_lists_.readers(*run.back())) waiting.insert(reader->id);
      if (waiting.empty()) break;
      const Node& next = anchor.graph->nodes()[waiting.extract(waiting.begin()).value()];
      if (!continues_epilogue(next, run)) break;
      for (const Value input : next.inputs) {
        if (!is_literal(input) && std::ranges::find(run, input.node) == run.end()) ++inputs;
      }
      if (inputs > most_body_inputs / 2) break;
      run.push_back(&next);
      const bool is_whole = next.types[0].count() == anchor.types[0].count();
      if (waiting.empty() && is_whole && !next.op.as<ops::Reshape>()) closed = run.size();
    }
    run.resize(closed);
    run.resize(length_without_dequantization(run));
    return run;
  }

  /// Bytes are the better thing to store, if the one reader of their real values can compute those itself.
  size_t length_without_dequantization(const std::vector<const Node*>& run) const {
    const std::vector<const Node*>& readers = use_lists_.readers(*run.back());
    if (use_lists_.is_output(*run.back()) || readers.size() != 1 || !is_fusible(*readers[0])) return run.size();
    if (readers[0]->op.role() == Role::kernel && rules_.access(*readers[0], 0) != Access::computed) return run.size();
    for (size_t length = run.size(); length > 1; --length) {
      const Node& last = *run[length - 1];
      if (last.types[0].count() != run[0]->types[0].count()) break;
      if (is_quantized(last.types[0].dtype)) return length;
      const auto is_at_hand = [&](Value input) { return is_literal(input) || input.node == run[length - 2]; };
      if (!is_simple(last) || !std::ranges::all_of(last.inputs, is_at_hand)) break;
    }
    return run.size();
  }

  void claim_epilogue(const Node& anchor) {
    const std::vector<const Node*> run = find_epilogue(anchor);
    const int group = open_group(*run.back());
    result_.groups[group].anchor = &anchor;
    for (const Node* node : run) owner_[node->id] = group;
    for (const Node* node : run) {
      ++loads_[group].nodes;
      for (const Value input : node->inputs) {
        if (!is_literal(input) && owner_[input.node->id] != group) loads_[group].inputs.insert(input);
      }
    }
  }

  void place(const Node& node) {
    if (use_lists_.is_output(node)) result_.is_stored[node.id] = true;
    const int owner = owner_[node.id];
    if (owner >= 0 && result_.groups[owner].anchor == &node) {
      place_anchor(node, owner);
    } else if (owner >= 0) {
      join(node, {.group = owner});
    } else if (is_fusible(node)) {
      place_injective(node);
    } else {
      leave_outside(node);
    }
    demands_[node.id] = {};
  }

  void leave_outside(const Node& node) {
    result_.is_stored[node.id] = true;
    for (const Value input : node.inputs) result_.is_stored[input.node->id] = true;
  }

  void place_anchor(const Node& anchor, int group) {
    result_.groups[group].members.push_back(&anchor);
    for (size_t operand = 0; operand < anchor.inputs.size(); ++operand) {
      const bool is_updated = operand == 0 && anchor.op.as<ops::Write>();
      const Access access = is_updated ? Access::dense : rules_.access(anchor, operand);
      const Value value = anchor.inputs[operand];
      Values& bases = result_.groups[group].bases.emplace_back();
      if (access == Access::computed || access == Access::inner_loop) {
        demands_[value.node->id].push_back(demand_of(anchor, operand, group, access));
        continue;
      }
      for (const Value part : access == Access::parts ? parts_of(value) : Values{value}) {
        bases.push_back(base_of(part, access));
        result_.is_stored[bases.back().node->id] = true;
      }
    }
  }

  /// The earliest value that `operand` is a view of, in a way that `access` allows.
  Value base_of(Value operand, Access access) const {
    Values chain = {operand};
    const auto can_pass = [&](Value value) {
      const bool allowed =
          access == Access::dense ? value.as<ops::Reshape>() != nullptr : value.node->op.role() == Role::view;
      return allowed && is_fusible(*value.node);
    };
    while (chain.size() <= longest_view_chain && can_pass(chain.back())) chain.push_back(chain.back().input(0));

    for (; chain.size() > 1; chain.pop_back()) {
      std::optional<View> view = View::whole(chain.back());
      for (size_t step = chain.size() - 1; view && step-- > 0;) view = view->then(chain[step].node->op);
      if (view && fits(*view, access)) break;
    }
    return chain.back();
  }

  void place_injective(const Node& node) {
    std::vector<Demand>& demands = demands_[node.id];
    const auto key = [](const Demand& demand) { return std::pair(demand.group, demand.path); };
    std::ranges::stable_sort(demands, {}, key);
    demands.erase(std::ranges::unique(demands, {}, key).begin(), demands.end());

    std::vector<const Node*> roots;
    for (const Demand& demand : demands) roots.push_back(result_.groups[demand.group].root);
    bool store = result_.is_stored[node.id] || !recomputation_.pays(node, demands, roots);
    if (!store) {
      for (const Demand& demand : demands) store |= !try_to_join(node, demand);
    }

    if (store && node.op.as<ops::Reshape>()) {
      leave_outside(node);
    } else if (store) {
      const Demand own = {.group = open_group(node)};
      loads_[own.group] = with_node({}, node, own);
      join(node, own);
    }
  }

  Load with_node(Load load, const Node& node, const Demand& demand) const {
    const bool is_shared = demand.lanes == Lanes::shared || node.op.role() == Role::view;
    load.nodes += is_shared ? 1.0 / rules_.costs.vector_width : 1;
    load.inputs.erase(node.result());
    for (const Value input : node.inputs) {
      if (!is_literal(input)) load.inputs.insert(input);
    }
    return load;
  }

  bool try_to_join(const Node& node, const Demand& demand) {
    Load grown = with_node(loads_[demand.group], node, demand);
    const int most_nodes = demand.is_in_inner_loop ? most_inner_loop_nodes : most_body_nodes;
    if (grown.nodes > most_nodes || grown.inputs.size() > most_body_inputs) return false;
    loads_[demand.group] = std::move(grown);
    join(node, demand);
    return true;
  }

  void join(const Node& node, const Demand& demand) {
    result_.groups[demand.group].members.push_back(&node);
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      demands_[node.inputs[operand].node->id].push_back(passed_on(demand, node, operand, rules_.costs.vector_width));
    }
  }

  const UseLists& use_lists_;
  const FusionRules& rules_;
  Recomputation recomputation_;
  Grouping result_;
  /// By group.
  std::vector<Load> loads_;
  /// By node id: the group whose anchor or epilogue it is, or -1.
  std::vector<int> owner_;
  std::vector<std::vector<Demand>> demands_;
};

}  // namespace

bool is_literal(Value value) { return value.rank() == 0 && value.as<ops::Constant>(); }

Grouping group_nodes(const Graph& graph, const UseLists& use_lists, const FusionRules& rules) {
  return Grouper(graph, use_lists, rules).run();
}

}  // namespace ingot
