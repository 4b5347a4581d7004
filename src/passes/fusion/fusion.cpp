#include "passes/fusion/fusion.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "graph/build.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/text_form.hpp"
#include "passes/driver/rewrite.hpp"
#include "passes/fusion/grouping.hpp"

namespace ingot {
namespace {

/// A group as a graph of its own.
class Body {
 public:
  explicit Body(const Group& group) {
    const Node* last = nullptr;
    for (const Node* member : group.members) {
      Values inputs;
      for (size_t operand = 0; operand < member->inputs.size(); ++operand) {
        const Value input = member->inputs[operand];
        const bool in_memory = member == group.anchor && !group.bases[operand].empty();
        inputs.push_back(in_memory ? read_from(group.bases[operand], input) : compute(input));
      }
      last = &graph_->add(member->op, std::move(inputs));
      computed_[member->result()] = last->result();
    }
    for (const Value result : last->results()) graph_->add_output(text("out{}", result.index), result);
  }

  GraphPtr graph() const { return graph_; }
  /// The values outside that its inputs stand for.
  const Values& arguments() const { return arguments_; }

 private:
  Value load(Value value) {
    const size_t position = std::ranges::find(arguments_, value) - arguments_.begin();
    if (position == arguments_.size()) {
      arguments_.push_back(value);
      graph_->add_input(text("in{}", position), value.type());
    }
    return graph_->inputs()[position];
  }

  Value compute(Value value) {
    if (const auto found = computed_.find(value); found != computed_.end()) return found->second;
    return is_literal(value) ? graph_->add(value.node->op, {}).result() : load(value);
  }

  Value view_from(Value base, Value view) {
    return view == base ? load(base) : graph_->add(view.node->op, {view_from(base, view.input(0))}).result();
  }

  Value read_from(const Values& bases, Value operand) {
    if (bases.size() == 1) return view_from(bases[0], operand);
    Values parts;
    for (const Value base : bases) parts.push_back(view_from(base, operand.input(static_cast<int>(parts.size()))));
    return graph_->add(operand.node->op, std::move(parts)).result();
  }

  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Values arguments_;
  std::unordered_map<Value, Value> computed_;
};

Origins origins_of(const Group& group) {
  Origins origins = group.anchor ? group.anchor->origins : Origins();
  for (const Node* member : group.members) append_origins(origins, member->origins);
  return origins;
}

bool is_wide_concat(const Node& node) { return node.op.as<ops::Concat>() && node.inputs.size() > most_body_inputs; }

Value split_wide_concat(Value result, const Uses& /*uses*/) {
  if (!is_wide_concat(*result.node)) return {};
  const int64_t axis = result.as<ops::Concat>()->axis;
  const Values& parts = result.node->inputs;
  Values joined;
  for (auto begin = parts.begin(); begin != parts.end();) {
    const auto end = begin + std::min<ptrdiff_t>(most_body_inputs, parts.end() - begin);
    joined.push_back(concat({begin, end}, axis));
    begin = end;
  }
  return concat(joined, axis);
}

class Fuser {
 public:
  explicit Fuser(const FusionRules& rules) : rules_(rules) {}

  GraphPtr run(const Graph& graph) {
    if (std::ranges::none_of(graph.nodes(), is_wide_concat)) return fuse_groups(graph);
    const Rule split = rule("split-wide-concat", split_wide_concat);
    return fuse_groups(*rewrite(graph, {&split, 1}));
  }

 private:
  GraphPtr fuse_groups(const Graph& graph) {
    const UseLists use_lists(graph);
    const Grouping grouping = group_nodes(graph, use_lists, rules_);
    Copier copier(graph);
    // A kernel takes its root's place, which is after every member's, and so after the binders of their symbols.
    for (const Node* node : use_lists.nodes()) {
      if (const int group = grouping.group_at[node->id]; group >= 0) {
        add_kernel(copier, grouping.groups[group]);
      } else if (grouping.is_stored[node->id]) {
        const Op op = with_nested_graphs(node->op, [&](const Graph& nested) { return run(nested); });
        copier.copy(*node, op, copier[node->inputs]);
      }
    }
    return copier.finish();
  }

  void add_kernel(Copier& copier, const Group& group) {
    const Body body(group);
    const GraphPtr& shared = bodies_.try_emplace(to_string(*body.graph()), body.graph()).first->second;
    copier.target().set_origins(origins_of(group));
    copier.set(*group.root, copier.target().add(ops::Fused{shared}, copier[body.arguments()]).results());
  }

  const FusionRules& rules_;
  /// Ops compare graphs by identity, so equal bodies must be one object for their kernels to be shared.
  std::unordered_map<std::string, GraphPtr> bodies_;
};

}  // namespace

GraphPtr fuse(const Graph& graph, const FusionRules& rules) { return Fuser(rules).run(graph); }

Values parts_of(Value value) {
  const auto* concat = value.as<ops::Concat>();
  return concat != nullptr && concat->axis == value.rank() - 1 && value.node->inputs.size() > 1 ? value.node->inputs
                                                                                                : Values{value};
}

std::vector<const Node*> anchors_of(const Graph& body) {
  std::vector<const Node*> anchors;
  for (const Node& node : body.nodes()) {
    if (node.op.role() == Role::kernel) anchors.push_back(&node);
  }
  return anchors;
}

const Node* anchor_of(const Graph& body) {
  const std::vector<const Node*> anchors = anchors_of(body);
  return anchors.empty() ? nullptr : anchors.back();
}

}  // namespace ingot
