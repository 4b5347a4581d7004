#include "passes/siblings.hpp"

#include <algorithm>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "passes/copier.hpp"
#include "passes/operands.hpp"

namespace ingot {
namespace {

/// Slices must start where vector loads can.
constexpr int64_t column_alignment = 8;

using Family = std::vector<const Node*>;

/// Whether a slice would serve the readers as well. It would not if it had to be copied, or cost an epilogue.
bool may_be_sliced(const Node* node, const Survey& survey) {
  while (!survey.is_output(*node) && survey.readers(*node).size() == 1 &&
         survey.readers(*node).front()->op.as<ops::Reshape>()) {
    node = survey.readers(*node).front();
  }
  const auto is_elementwise = [](const Node* reader) { return reader->op.role() == Role::elementwise; };
  const auto needs_copy = [](const Node* reader) {
    return reader->op.as<ops::Conv>() || reader->op.as<ops::Pool>() || reader->op.role() == Role::control;
  };
  return !survey.is_output(*node) && !std::ranges::all_of(survey.readers(*node), is_elementwise) &&
         std::ranges::none_of(survey.readers(*node), needs_copy);
}

bool may_merge(const Node& node, const Survey& survey) {
  if (!node.op.as<ops::MatMul>() || survey.is_fixed(node)) return false;
  const Value weights = node.inputs[1];
  const auto is_fixed = [&](Value input) { return survey.is_fixed(*input.node); };
  const bool has_plain_bias = node.inputs.size() == 2 || node.inputs[2].dtype() == weights.dtype();
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed) && weights.rank() == 2 && has_plain_bias &&
         weights.size(1) == node.inputs[0].size(-1) && weights.size(0).is_multiple_of(column_alignment) &&
         survey.readers(*weights.node).size() == 1 && may_be_sliced(&node, survey);
}

void add_merged(const Family& family, Copier& copier) {
  Origins origins;
  Values weights;
  Values biases;
  for (const Node* member : family) {
    append_origins(origins, member->origins);
    weights.push_back(copier[member->inputs[1]]);
    const Value own = weights.back();
    biases.push_back(member->inputs.size() == 3
                         ? copier[member->inputs[2]]
                         : constant(copier.target(), Tensor(own.dtype(), {own.size(0).constant()})));
  }
  copier.target().set_origins(origins);
  Values inputs = {copier[family.front()->inputs[0]], concat(weights, 0)};
  if (std::ranges::any_of(family, [](const Node* member) { return member->inputs.size() == 3; })) {
    inputs.push_back(concat(biases, 0));
  }
  const Value product = add_op(ops::MatMul{}, inputs);
  Dim start = 0;
  for (const Node* member : family) {
    copier.target().set_origins(member->origins);
    copier.set(*member, {slice(product, -1, start, member->result().size(-1))});
    start += member->result().size(-1);
  }
}

}  // namespace

GraphPtr merge_sibling_matmuls(const Graph& graph) {
  const Survey survey(graph);
  std::unordered_map<Value, Family> families;
  for (const Node* node : survey.nodes()) {
    if (may_merge(*node, survey)) families[node->inputs[0]].push_back(node);
  }

  // Constants go first, since a family is merged where its first member stood.
  Copier copier(graph);
  for (const Node* node : survey.nodes()) {
    if (survey.is_fixed(*node)) copier.copy(*node);
  }
  for (const Node* node : survey.nodes()) {
    if (!node->types.empty() && copier[node->result()]) continue;
    const auto family = node->inputs.empty() ? families.end() : families.find(node->inputs[0]);
    if (family != families.end() && family->second.size() > 1 && family->second.front() == node) {
      add_merged(family->second, copier);
    } else {
      copier.copy(*node, with_nested_graphs(node->op, merge_sibling_matmuls), copier[node->inputs]);
    }
  }
  return copier.finish();
}

}  // namespace ingot
