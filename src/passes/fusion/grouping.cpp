#include "passes/fusion/grouping.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/hash.hpp"
#include "graph/build.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "graph/view.hpp"

namespace ingot {
namespace {

constexpr size_t longest_view_chain = 16;
constexpr double most_repeats = 4;
constexpr size_t most_demands = 4;
constexpr double most_table_elements = 4096;
constexpr int64_t typical_size = 32;

/// A kernel's wish for the elements of a value.
struct Demand {
  int group = 0;
  /// Two demands of one group with the same path ask for the same element at the same time.
  uint64_t path = 0;
  /// About how often each element is asked for.
  double repeats = 1;
  /// About what part of the elements is asked for.
  double share = 1;
};

struct Load {
  int nodes = 0;
  int inputs = 0;
};

double typical_count(Value value) {
  double count = 1;
  for (const Dim& size : value.shape()) {
    const bool known = size.is_constant();
    count *= static_cast<double>(known ? std::max<int64_t>(size.constant(), 1) : typical_size);
  }
  return count;
}

int count_loads(const Values& inputs) {
  return static_cast<int>(std::ranges::count_if(inputs, [](Value input) { return !is_literal(input); }));
}

bool fits(const View& view, Access access) {
  if (access != Access::rows && access != Access::parts) return true;
  return view.shape.empty() || view.shape.back() == 1 || view.strides.back() == 1;
}

/// Views, counting, widening and casts of a graph's input cost no more than a load of their result would.
bool is_free(const Node& node) {
  if (node.op.as<ops::Cast>()) {
    const Value input = node.inputs[0];
    const bool is_narrow = is_quantized(input.dtype()) || (is_float(input.dtype()) && bits_of(input.dtype()) == 16);
    return input.as<ops::Input>() || (is_narrow && !constant_of(input) && !input.as<ops::Weight>());
  }
  return node.op.role() == Role::view || node.inputs.empty();
}

/// A lookup costs what a load of its stored result would, and index arithmetic hides behind the loads that it serves.
bool is_cheap(const Node& node) {
  const bool is_index_work = node.op.role() == Role::elementwise && !is_float(node.types[0].dtype);
  return is_index_work || node.op.as<ops::Cast>() || node.op.as<ops::Gather>();
}

/// Work that is done again in less time than storing it would take.
bool is_simple(const Node& node) {
  using enum Function;
  const auto* op = node.op.as<ops::Elementwise>();
  return op == nullptr || std::ranges::count(std::array{neg, add, sub, mul, min, max, select}, op->function) > 0;
}

Demand passed_on(Demand demand, const Node& reader, size_t operand) {
  const Value input = reader.inputs[operand];
  const bool elementwise = reader.op.role() == Role::elementwise;
  if (reader.op.as<ops::Reshape>() || (elementwise && input.shape() == reader.types[0].shape)) return demand;
  demand.path = hash_combine(hash_combine(demand.path, reader.id), operand);
  if (elementwise || reader.op.as<ops::Broadcast>() || reader.op.as<ops::Gather>()) {
    demand.repeats *= typical_count(reader.result()) / typical_count(input);
  } else if (reader.op.as<ops::Slice>()) {
    demand.share *= typical_count(reader.result()) / typical_count(input);
  }
  return demand;
}

/// First each anchor claims its epilogue. Then, from the last node to the first, each light node either joins the
/// kernels that want it or is stored by a kernel of its own.
class Grouper {
 public:
  Grouper(const Graph& graph, const UseLists& use_lists, const FusionRules& rules)
      : use_lists_(use_lists), rules_(rules), owner_(graph.nodes().size(), -1), demands_(graph.nodes().size()) {
    result_.is_stored.resize(graph.nodes().size());
    result_.group_at.resize(graph.nodes().size(), -1);
    follows_from_sizes_.resize(graph.nodes().size());
    const auto is_known = [&](Value input) {
      return use_lists.is_fixed(*input.node) || follows_from_sizes_[input.node->id];
    };
    for (const Node* node : use_lists.nodes()) {
      follows_from_sizes_[node->id] = node->op.role() != Role::source && node->op.role() != Role::kernel &&
                                      node->op.role() != Role::control && !use_lists.is_fixed(*node) &&
                                      std::ranges::all_of(node->inputs, is_known);
    }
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

  bool continues_epilogue(const Node& node, const Node& anchor) const {
    return owner_[node.id] < 0 && (node.op.role() == Role::elementwise || node.op.as<ops::Reshape>()) &&
           node.types[0].count() == anchor.types[0].count() &&
           use_lists_.is_fixed(node) == use_lists_.is_fixed(anchor) && is_fusible(node);
  }

  /// The anchor, then the longest run of nodes after it of which only the last is read from outside.
  std::vector<const Node*> find_epilogue(const Node& anchor) const {
    std::vector<const Node*> run = {&anchor};
    if (anchor.types.size() != 1 || anchor.op.as<ops::Write>() || !rules_.takes_epilogue(anchor)) return run;
    std::set<int> waiting;
    size_t closed = 1;
    int inputs = count_loads(anchor.inputs);
    while (!use_lists_.is_output(*run.back()) && run.size() < most_body_nodes / 2) {
      for (const Node* reader : use_lists_.readers(*run.back())) waiting.insert(reader->id);
      if (waiting.empty()) break;
      const Node& next = anchor.graph->nodes()[waiting.extract(waiting.begin()).value()];
      if (!continues_epilogue(next, anchor)) break;
      for (const Value input : next.inputs) {
        if (!is_literal(input) && std::ranges::find(run, input.node) == run.end()) ++inputs;
      }
      if (inputs > most_body_inputs / 2) break;
      run.push_back(&next);
      if (waiting.empty() && !next.op.as<ops::Reshape>()) closed = run.size();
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
        if (!is_literal(input) && owner_[input.node->id] != group) ++loads_[group].inputs;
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
      place_light(node);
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
      if (access == Access::computed) {
        demands_[value.node->id].push_back({.group = group, .path = operand + 1});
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

  void place_light(const Node& node) {
    std::vector<Demand>& demands = demands_[node.id];
    const auto key = [](const Demand& demand) { return std::pair(demand.group, demand.path); };
    std::ranges::stable_sort(demands, {}, key);
    demands.erase(std::ranges::unique(demands, {}, key).begin(), demands.end());

    bool store = result_.is_stored[node.id];
    // A constant is better transposed once, at load, than read across its rows in every run.
    const bool is_always_inlined = is_free(node) && !(node.op.as<ops::Transpose>() && use_lists_.is_fixed(node));
    if (store || (!is_always_inlined && !pays_to_inline(node, demands))) {
      store = true;
    } else {
      for (const Demand& demand : demands) store |= !try_to_join(node, demand);
    }

    if (store && node.op.as<ops::Reshape>()) {
      leave_outside(node);
    } else if (store) {
      const int group = open_group(node);
      loads_[group] = {.nodes = 1, .inputs = count_loads(node.inputs)};
      join(node, {.group = group});
    }
  }

  /// Whether only sizes go into the node and into the kernels that want it, as for the places and weights of a resize.
  /// Such tables are small, so a launch costs more than doing their work again.
  bool is_index_table(const Node& node, std::span<const Demand> demands) const {
    const auto is_for_a_table = [&](const Demand& demand) {
      const Node& root = *result_.groups[demand.group].root;
      return follows_from_sizes_[root.id] && typical_count(root.result()) <= most_table_elements;
    };
    return follows_from_sizes_[node.id] && !demands.empty() && demands.size() <= 2 * most_demands &&
           std::ranges::all_of(demands, is_for_a_table);
  }

  bool pays_to_inline(const Node& node, std::span<const Demand> demands) const {
    double work = 0;
    for (const Demand& demand : demands) {
      if (use_lists_.is_fixed(node) && !use_lists_.is_fixed(*result_.groups[demand.group].root)) return false;
      work += demand.repeats * demand.share;
    }
    if (is_index_table(node, demands)) return true;
    if (demands.size() == 1) return demands[0].repeats <= most_repeats || is_cheap(node);
    if (demands.empty() || demands.size() > most_demands || !rules_.computes_by_element) return false;
    // Readers that split a value between them repeat no work. One kernel that reads it at a few places, as an
    // interpolation does, finds its operands in the cache.
    const bool is_one_kernel = demands.front().group == demands.back().group;
    return work < 1.001 || (is_one_kernel && work <= most_repeats && is_simple(node));
  }

  bool try_to_join(const Node& node, const Demand& demand) {
    const Load& load = loads_[demand.group];
    const Load grown = {load.nodes + 1, load.inputs + std::max(count_loads(node.inputs) - 1, 0)};
    if (grown.nodes > most_body_nodes || grown.inputs > most_body_inputs) return false;
    loads_[demand.group] = grown;
    join(node, demand);
    return true;
  }

  void join(const Node& node, const Demand& demand) {
    result_.groups[demand.group].members.push_back(&node);
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      demands_[node.inputs[operand].node->id].push_back(passed_on(demand, node, operand));
    }
  }

  const UseLists& use_lists_;
  const FusionRules& rules_;
  Grouping result_;
  /// By group.
  std::vector<Load> loads_;
  /// By node id: the group whose anchor or epilogue it is, or -1.
  std::vector<int> owner_;
  std::vector<std::vector<Demand>> demands_;
  /// By node id: whether it is light work on constants and on the values of symbols.
  std::vector<bool> follows_from_sizes_;
};

}  // namespace

bool is_literal(Value value) { return value.rank() == 0 && value.as<ops::Constant>(); }

Grouping group_nodes(const Graph& graph, const UseLists& use_lists, const FusionRules& rules) {
  return Grouper(graph, use_lists, rules).run();
}

}  // namespace ingot
