#include "graph/weights.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "graph/build.hpp"

namespace ingot {
namespace {

bool is_same_weight(const ops::Weight& a, const ops::Weight& b) {
  return a.type == b.type &&
         (a.value.identity() == b.value.identity() || std::ranges::equal(a.value.bytes(), b.value.bytes()));
}

void collect_weights(const Graph& graph, Weights& weights) {
  const std::vector<bool> live = graph.live_nodes();
  for (const Node& node : graph.nodes()) {
    if (!live[node.id]) continue;
    if (const auto* found = node.op.as<ops::Weight>()) {
      const ops::Weight& first = weights.try_emplace(found->label, *found).first->second;
      require(is_same_weight(first, *found), "two weights that differ are both named {}", quote(found->label));
    }
    if (node.op.role() != Role::control) continue;
    for (const Field& field : node.op.fields()) {
      if (GraphPtr* const* nested = std::get_if<GraphPtr*>(&field.value)) collect_weights(***nested, weights);
    }
  }
}

}  // namespace

Value weight(Graph& graph, std::string label, Tensor value) {
  return graph.add(ops::Weight{std::move(label), value.type(), std::move(value)}, {}).result();
}

const Tensor* present_elements(Value value) {
  const auto* op = value.as<ops::Weight>();
  return op && op->has_value() ? &op->value : constant_of(value);
}

bool depends_on_weights(Value value) {
  std::unordered_set<const Node*> seen;
  for (Values pending = {value}; !pending.empty();) {
    const Node& node = *pending.back().node;
    pending.pop_back();
    if (node.op.as<ops::Weight>()) return true;
    if (seen.insert(&node).second) pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
  return false;
}

Weights weights_in(const Graph& graph) {
  Weights weights;
  collect_weights(graph, weights);
  return weights;
}

uint64_t digest_of(const Tensor& tensor) {
  const Tensor elements = tensor.transient();
  const uint64_t digest = hash_bytes(elements.bytes());
  evict_pages(elements.bytes());
  return digest;
}

}  // namespace ingot
