#include "engine/file/index_checks.hpp"

#include <algorithm>

#include "graph/build.hpp"
#include "graph/ops/movement.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"

namespace ingot {
namespace {

bool is_from_input(Value indices) {
  while (indices.node->op.role() == Role::view || indices.as<ops::Cast>()) indices = indices.input(0);
  return indices.as<ops::Input>() != nullptr;
}

/// A loss looks up the weight of every label, and then discards those of the labels that it ignores.
bool weighs_labels(const Node& gather, const UseLists& use_lists) {
  const auto compares = [](const Node* reader) { return is_a(Function::equal, reader->result()); };
  return gather.inputs[0].rank() == 1 && std::ranges::any_of(use_lists.readers(*gather.inputs[1].node), compares);
}

}  // namespace

GraphPtr with_index_checks(const Graph& graph) {
  const UseLists use_lists(graph);
  Copier copier(graph);
  for (const Node* node : use_lists.nodes()) {
    Values inputs = copier[node->inputs];
    const auto* gather = node->op.as<ops::Gather>();
    if (gather && is_from_input(node->inputs[1]) && !weighs_labels(*node, use_lists)) {
      copier.target().set_origins(node->origins);
      const Value size = sizes(copier.target(), {inputs[0].size(gather->axis)}, {});
      inputs[1] = apply(Function::check_index, cast(inputs[1], DType::i64), size);
    }
    copier.copy(*node, node->op, std::move(inputs));
  }
  return copier.finish();
}

}  // namespace ingot
