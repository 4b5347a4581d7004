#include "passes/fusion/horizontal.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/movement.hpp"
#include "passes/driver/copier.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot {
namespace {

/// Only the latest few kernels are tried, which keeps the pass linear.
constexpr size_t most_waiting = 16;

/// It takes the inputs of `first`, and then those of `second` that `places` puts after them.
GraphPtr side_by_side(const Graph& first, const Graph& second, const Ints& places) {
  const auto body = std::make_shared<Graph>();
  const auto add_input = [&](Value like) { return body->add_input(text("in{}", body->inputs().size()), like.type()); };
  for (const Value input : first.inputs()) add_input(input);
  Values results = inline_graph(*body, first, Values(body->inputs()));
  Values arguments;
  for (const Value input : second.inputs()) {
    const auto place = static_cast<size_t>(places[arguments.size()]);
    arguments.push_back(place < body->inputs().size() ? body->inputs()[place] : add_input(input));
  }
  std::ranges::copy(inline_graph(*body, second, arguments), std::back_inserter(results));
  for (const Value result : results) body->add_output(text("out{}", body->outputs().size()), result);
  return body;
}

/// A kernel that moved past a branch, a wait for a size or a write in place could run later, or force a copy.
bool is_barrier(const Node& node) {
  const auto* fused = node.op.as<ops::Fused>();
  if (fused == nullptr) return node.op.role() != Role::source && !node.op.as<ops::Reshape>();
  const Node* anchor = anchor_of(*fused->body);
  return anchor != nullptr && anchor->op.as<ops::Write>();
}

class HorizontalFuser {
 public:
  explicit HorizontalFuser(const MergeRule& can_merge) : can_merge_(can_merge) {}

  GraphPtr run(const Graph& graph) {
    const UseLists use_lists(graph);
    Copier copier(graph);
    std::vector<Members> waiting;
    for (const Node* node : use_lists.nodes()) {
      const auto is_read = [&](const Node* member) {
        return std::ranges::count(node->inputs, member, &Value::node) > 0;
      };
      std::erase_if(waiting, [&](const Members& kernel) { return std::ranges::any_of(kernel, is_read); });
      if (is_barrier(*node)) waiting.clear();
      copier.copy(*node, with_nested_graphs(node->op, [&](const Graph& nested) { return run(nested); }),
                  copier[node->inputs]);
      if (!node->op.as<ops::Fused>() || use_lists.is_fixed(*node)) continue;

      const auto partner = std::ranges::find_if(waiting, [&](const Members& kernel) {
        return can_merge_(body_of(*copier[kernel[0]->result()].node), body_of(*node));
      });
      if (partner != waiting.end()) {
        merge(*partner, *node, copier);
      } else {
        if (waiting.size() == most_waiting) waiting.erase(waiting.begin());
        waiting.push_back({node});
      }
    }
    return copier.finish();
  }

 private:
  /// The nodes of the source that one kernel computes, in the order of its results.
  using Members = std::vector<const Node*>;

  static const Graph& body_of(const Node& node) { return *node.op.as<ops::Fused>()->body; }

  void merge(Members& members, const Node& node, Copier& copier) {
    const Node& earlier = *copier[members[0]->result()].node;
    Values inputs = earlier.inputs;
    Ints places;
    for (const Value input : copier[node.inputs]) {
      places.push_back(std::ranges::find(inputs, input) - inputs.begin());
      if (places.back() == std::ssize(inputs)) inputs.push_back(input);
    }
    GraphPtr& body = bodies_[{&body_of(earlier), &body_of(node), places}];
    if (!body) body = side_by_side(body_of(earlier), body_of(node), places);

    Origins origins = earlier.origins;
    append_origins(origins, node.origins);
    copier.target().set_origins(std::move(origins));
    const Values results = copier.target().add(ops::Fused{body}, std::move(inputs)).results();
    members.push_back(&node);
    auto next = results.begin();
    for (const Node* member : members) {
      copier.set(*member, {next, next + std::ssize(member->types)});
      next += std::ssize(member->types);
    }
  }

  const MergeRule& can_merge_;
  /// Equal bodies must be one object for their kernels to be shared.
  std::map<std::tuple<const Graph*, const Graph*, Ints>, GraphPtr> bodies_;
};

}  // namespace

GraphPtr fuse_horizontally(const Graph& fused, const MergeRule& can_merge) {
  return HorizontalFuser(can_merge).run(fused);
}

}  // namespace ingot
