#include "passes/fusion/chaining.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "graph/ops/control.hpp"
#include "passes/driver/copier.hpp"

namespace ingot {
namespace {

enum class Joint : uint8_t { chained, recomputing, keeping_both, paired, paired_keeping_both };

bool keeps_both(Joint joint) { return joint == Joint::keeping_both || joint == Joint::paired_keeping_both; }
bool is_paired(Joint joint) { return joint == Joint::paired || joint == Joint::paired_keeping_both; }

/// Its inputs are those of `second`, with those of `first` in place of the one at `position`.
GraphPtr joined_body(const GraphPtr& first, const GraphPtr& second, size_t position, Joint joint) {
  const auto body = std::make_shared<Graph>();
  const auto add_input = [&](Value like) { return body->add_input(text("in{}", body->inputs().size()), like.type()); };
  const auto add_part = [&](const GraphPtr& part, const Values& arguments) {
    return is_paired(joint) ? body->add(ops::Fused{part}, arguments).results() : inline_graph(*body, *part, arguments);
  };
  Values arguments;
  for (const Value input : second->inputs()) {
    if (arguments.size() != position) {
      arguments.push_back(add_input(input));
      continue;
    }
    Values first_arguments;
    for (const Value first_input : first->inputs()) first_arguments.push_back(add_input(first_input));
    arguments.push_back(add_part(first, first_arguments)[0]);
  }
  Values results = add_part(second, arguments);
  if (keeps_both(joint)) results.insert(results.begin(), arguments[position]);
  for (const Value result : results) body->add_output(text("out{}", body->outputs().size()), result);
  return body;
}

/// `places` says, for each input of the body, which input of the new one it becomes.
GraphPtr with_shared_inputs(const Graph& body, const Ints& places) {
  const auto shared = std::make_shared<Graph>();
  Values arguments;
  for (const Value input : body.inputs()) {
    const auto place = static_cast<size_t>(places[arguments.size()]);
    if (place == shared->inputs().size()) shared->add_input(text("in{}", place), input.type());
    arguments.push_back(shared->inputs()[place]);
  }
  for (const Value result : inline_graph(*shared, body, arguments))
    shared->add_output(text("out{}", shared->outputs().size()), result);
  return shared;
}

class Chainer {
 public:
  Chainer(const ChainRule& can_chain, Joint joint, std::function<bool(const Graph&)> accepts_shared = {})
      : can_chain_(can_chain), joint_(joint), accepts_shared_(std::move(accepts_shared)) {}

  GraphPtr run(const Graph& graph) {
    const UseLists use_lists(graph);
    Copier copier(graph);
    for (const Node* node : use_lists.nodes()) {
      if (try_to_chain(*node, use_lists, copier)) continue;
      copier.copy(*node, with_nested_graphs(node->op, [&](const Graph& nested) { return run(nested); }),
                  copier[node->inputs]);
    }
    return copier.finish();
  }

 private:
  bool may_join(const Node& source, const Node& reader, const UseLists& use_lists) const {
    const std::vector<const Node*>& readers = use_lists.readers(source);
    if (use_lists.is_fixed(source) || std::ranges::count(readers, &reader) > 1) return false;
    if (joint_ == Joint::recomputing) return true;
    if (readers.front() != &reader) return false;
    return keeps_both(joint_) || (readers.size() == 1 && !use_lists.is_output(source));
  }

  /// Removes the repeats from `inputs`, and gives the body that takes the rest.
  GraphPtr share_inputs(const GraphPtr& body, Values& inputs) {
    Ints places;
    for (const Value input : std::exchange(inputs, {})) {
      places.push_back(std::ranges::find(inputs, input) - inputs.begin());
      if (places.back() == std::ssize(inputs)) inputs.push_back(input);
    }
    GraphPtr& shared = shared_bodies_[{body, places}];
    if (!shared) shared = with_shared_inputs(*body, places);
    return shared;
  }

  bool try_to_chain(const Node& node, const UseLists& use_lists, Copier& copier) {
    const auto* second = node.op.as<ops::Fused>();
    for (size_t position = 0; second != nullptr && position < node.inputs.size(); ++position) {
      const Node& source = *node.inputs[position].node;
      const Node& copied = *copier[node.inputs[position]].node;
      const auto* first = copied.op.as<ops::Fused>();
      if (first == nullptr || copied.types.size() != 1 || !may_join(source, node, use_lists) ||
          !can_chain_(*first->body, *second->body, second->body->inputs()[position])) {
        continue;
      }
      GraphPtr& body = bodies_[{first->body, second->body, position}];
      if (!body) body = joined_body(first->body, second->body, position, joint_);

      Values inputs = copier[node.inputs];
      inputs.insert(inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(position)), copied.inputs.begin(),
                    copied.inputs.end());
      const GraphPtr own_body = accepts_shared_ ? share_inputs(body, inputs) : body;
      if (accepts_shared_ && !accepts_shared_(*own_body)) continue;
      Origins origins = copied.origins;
      append_origins(origins, node.origins);
      copier.target().set_origins(std::move(origins));
      Values results = copier.target().add(ops::Fused{own_body}, std::move(inputs)).results();
      if (keeps_both(joint_)) {
        copier.set(source, {results.front()});
        results.erase(results.begin());
      }
      copier.set(node, std::move(results));
      return true;
    }
    return false;
  }

  const ChainRule& can_chain_;
  Joint joint_;
  std::function<bool(const Graph&)> accepts_shared_;
  /// Equal bodies must be one object for their kernels to be shared.
  std::map<std::tuple<GraphPtr, GraphPtr, size_t>, GraphPtr> bodies_;
  std::map<std::pair<GraphPtr, Ints>, GraphPtr> shared_bodies_;
};

}  // namespace

GraphPtr chain(const Graph& fused, const ChainRule& can_chain) { return Chainer(can_chain, Joint::chained).run(fused); }

GraphPtr chain_recomputing(const Graph& fused, const ChainRule& can_chain) {
  return Chainer(can_chain, Joint::recomputing).run(fused);
}

GraphPtr chain_sharing_inputs(const Graph& fused, const ChainRule& can_chain,
                              const std::function<bool(const Graph&)>& accepts) {
  return Chainer(can_chain, Joint::chained, accepts).run(fused);
}

GraphPtr chain_keeping_both(const Graph& fused, const ChainRule& can_chain) {
  return Chainer(can_chain, Joint::keeping_both).run(fused);
}

GraphPtr pair_up(const Graph& fused, const ChainRule& can_chain) {
  return Chainer(can_chain, Joint::paired_keeping_both).run(fused);
}

GraphPtr pair_up_sharing_inputs(const Graph& fused, const ChainRule& can_chain,
                                const std::function<bool(const Graph&)>& accepts) {
  return Chainer(can_chain, Joint::paired, accepts).run(fused);
}

}  // namespace ingot
