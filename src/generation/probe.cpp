#include "generation/probe.hpp"

#include <algorithm>
#include <map>

#include "graph/ops/control.hpp"
#include "graph/ops/sources.hpp"
#include "reference/reference.hpp"

namespace ingot::generation {
namespace {

constexpr int64_t most_elements = int64_t{1} << 26;

/// By id: the values' nodes and all that they follow from.
std::map<int, const Node*> ancestors_of(Values pending) {
  std::map<int, const Node*> found;
  while (!pending.empty()) {
    const Node* next = pending.back().node;
    pending.pop_back();
    if (found.emplace(next->id, next).second) pending.insert(pending.end(), next->inputs.begin(), next->inputs.end());
  }
  return found;
}

}  // namespace

std::vector<Tensor> Probe::evaluate(const Values& values) const {
  Bindings bindings = sizes();
  std::map<int, std::vector<Tensor>> results;
  const auto results_for = [&](const Values& wanted) {
    std::vector<Tensor> tensors;
    for (const Value value : wanted) tensors.push_back(results.at(value.node->id)[value.index]);
    return tensors;
  };
  for (const auto& [id, node] : ancestors_of(values)) {
    if (node->op.as<ops::Input>()) {
      const Ports::Input& input = *std::ranges::find(ports->inputs, node->result(), &Ports::Input::value);
      require(input.follows_from_length(), "its mask or its positions depend on data");
      results[id] = {ports->fill(input, earlier, std::vector<int32_t>(fresh), room())};
      continue;
    }
    const bool is_small =
        node->op.role() != Role::control && node->types[0].count().evaluate(bindings) <= most_elements;
    require(is_small || node->op.as<ops::If>(), "its mask or its positions are too costly to evaluate");
    results[id] = reference::evaluate(node->op, results_for(node->inputs), bindings);
  }
  return results_for(values);
}

}  // namespace ingot::generation
