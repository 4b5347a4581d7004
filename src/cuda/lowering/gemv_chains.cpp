#include "cuda/lowering/gemv_chains.hpp"

#include <algorithm>

#include "cuda/lowering/rules.hpp"
#include "cuda/tactics/gemv.hpp"
#include "cuda/tactics/packed_weights.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"
#include "graph/ops/reductions.hpp"
#include "passes/fusion/chaining.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

Value behind_reshapes(Value x) {
  while (x.as<ops::Reshape>()) x = x.input(0);
  return x;
}

/// Whether element i of the body's output needs only element i of each anchor's result.
bool keeps_places(const Graph& body) {
  std::vector<bool> follows_anchor(body.nodes().size());
  return std::ranges::all_of(body.nodes(), [&](const Node& node) {
    const auto follows = [&](Value input) { return bool(follows_anchor[input.node->id]); };
    const bool is_in_epilogue = std::ranges::any_of(node.inputs, follows);
    follows_anchor[node.id] = is_in_epilogue || node.op.role() == Role::kernel;
    const auto has_same_count = [&](Value input) {
      return !follows(input) || input.type().count() == node.types[0].count();
    };
    return !is_in_epilogue || ((node.op.role() == Role::elementwise || node.op.as<ops::Reshape>()) &&
                               std::ranges::all_of(node.inputs, has_same_count));
  });
}

bool is_only_multiplied(const Graph& body, Value input) {
  return std::ranges::all_of(body.nodes(), [&](const Node& node) {
    const size_t allowed = node.op.as<ops::Reshape>() || node.op.role() == Role::kernel ? 1 : 0;
    return std::ranges::count(std::span(node.inputs).subspan(std::min(allowed, node.inputs.size())), input,
                              behind_reshapes) == 0;
  });
}

struct GemvRules {
  const Architecture& architecture;
  const Bindings& hint;

  /// Further tokens would take turns at the norm's barriers.
  bool is_gemv(const Node* node) const {
    if (!has_gemv_kernel(*node, architecture) || is_grouped(*node) || !has_aligned_weights(*node)) return false;
    const int64_t tokens = likely(rows_of(*node), hint);
    return tokens == 1 || tokens == 2;
  }

  bool is_one_gemv(const Graph& body) const {
    const std::vector<const Node*> anchors = anchors_of(body);
    return anchors.size() == 1 && is_gemv(anchors[0]);
  }

  static bool is_gated(const Graph& joined) {
    const std::vector<const Node*> products = anchors_of(joined);
    const Node& gate = *products.front();
    const Node& gated = *products.back();
    const bool has_bias = weight_format_of(gate.op) == nullptr && gate.inputs.size() > 2;
    return gate.op == gated.op && !has_bias &&
           std::ranges::equal(gate.inputs, gated.inputs, {}, &Value::type, &Value::type) &&
           behind_reshapes(gate.inputs[0]) == behind_reshapes(gated.inputs[0]) && keeps_places(joined);
  }

  /// A thread holds its share of the norm's row in registers.
  bool takes_norm(const Graph& first, const Graph& second, Value input) const {
    const std::vector<const Node*> before = anchors_of(first);
    const std::vector<const Node*> after = anchors_of(second);
    const auto* norm = before.size() == 1 ? before[0]->op.as<ops::Normalize>() : nullptr;
    const auto reads_it = [&](const Node* node) { return is_gemv(node) && behind_reshapes(node->inputs[0]) == input; };
    if (norm == nullptr || after.empty() || !std::ranges::all_of(after, reads_it)) return false;
    const Value normalized = before[0]->result();
    return keeps_places(first) && is_only_multiplied(second, input) && norm->axes == Ints{normalized.rank() - 1} &&
           computed_type(normalized.dtype()) == DType::f32 && normalized.size(-1) == after[0]->inputs[0].size(-1) &&
           normalized.size(-1).constant() <= 8192;
  }
};

}  // namespace

GraphPtr chain_gemvs(const Graph& fused, const Architecture& architecture, const Bindings& hint) {
  const GemvRules rules = {architecture, hint};
  const auto are_gemvs = [&](const Graph& first, const Graph& second, Value /*input*/) {
    return rules.is_one_gemv(first) && rules.is_one_gemv(second);
  };
  const GraphPtr gated = chain_sharing_inputs(fused, are_gemvs, GemvRules::is_gated);
  return chain_recomputing(*gated, std::bind_front(&GemvRules::takes_norm, rules));
}

}  // namespace ingot::cuda
