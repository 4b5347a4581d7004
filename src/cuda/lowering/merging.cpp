#include "cuda/lowering/merging.hpp"

#include <algorithm>

#include "cuda/lowering/gemv_chains.hpp"
#include "cuda/lowering/rules.hpp"
#include "cuda/tactics/conv_depthwise.hpp"
#include "cuda/tactics/direct_conv.hpp"
#include "cuda/tactics/gemm/back_to_back.hpp"
#include "cuda/tactics/gemm/gated.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/chaining.hpp"
#include "passes/fusion/fusion.hpp"
#include "passes/fusion/grouping.hpp"
#include "passes/fusion/horizontal.hpp"

namespace ingot::cuda {
namespace {

/// Whether each element of a body's result needs only the same element of `input`.
bool maps_in_place(const Graph& body, Value input) {
  const auto stays_in_place = [](const Node& node) {
    return node.op.role() == Role::elementwise || node.op.as<ops::Reshape>() || node.op.as<ops::Input>() ||
           is_literal(node.result());
  };
  return body.outputs().front().value.type().count() == input.type().count() &&
         std::ranges::all_of(body.nodes(), stays_in_place);
}

bool only_quantizes(const Graph& body) {
  return body.inputs().size() == 1 && is_quantized(body.outputs().front().value.dtype()) &&
         maps_in_place(body, body.inputs().front());
}

/// A norm or a softmax whose result is read both as it is and, say, quantised or with positions added stores both.
bool stores_both_forms(const Graph& first, const Graph& second, Value input) {
  const Node* anchor = anchor_of(first);
  return anchor != nullptr && (anchor->op.as<ops::Normalize>() || anchor->op.as<ops::Softmax>()) &&
         first.inputs().size() + second.inputs().size() <= most_body_inputs && maps_in_place(second, input);
}

/// A norm computes its input where others read that too, as they do a residual sum, and stores both.
bool stores_input_of_norm(const Graph& first, const Graph& second, Value input) {
  constexpr size_t most_nodes = 24;  // They are computed once for the moments and once to be stored.
  const Node* anchor = anchor_of(second);
  return anchor != nullptr && is_norm_of_rows(anchor->result()) && anchor_of(first) == nullptr &&
         first.nodes().size() <= most_nodes && first.inputs().size() + second.inputs().size() <= most_body_inputs &&
         anchor->inputs[0] == input;
}

/// Whether a kernel stores so little that its launch is most of its time.
bool is_small(const Graph& body, const Bindings& hint) {
  constexpr int64_t most_elements = 1 << 17;
  const int64_t count = likely(body.outputs().front().value.type().count(), hint);
  return count > 0 && count <= most_elements;
}

bool fit_one_body(const Graph& first, const Graph& second) {
  constexpr size_t most_outputs = 4;
  return first.inputs().size() + second.inputs().size() <= most_body_inputs &&
         first.nodes().size() + second.nodes().size() <= most_body_nodes &&
         first.outputs().size() + second.outputs().size() <= most_outputs;
}

/// The kernel that transposes through shared memory stores only one result.
bool is_plain_pointwise(const Graph& body) {
  return anchor_of(body) == nullptr &&
         std::ranges::none_of(body.nodes(), [](const Node& node) { return node.op.as<ops::Transpose>() != nullptr; });
}

/// A small GEMM or pointwise kernel also stores what the next makes of each element, such as a cast or a sum.
bool stores_next_form(const Graph& first, const Graph& second, Value input, const Bindings& hint) {
  const std::vector<const Node*> anchors = anchors_of(first);
  const bool is_gemm = anchors.size() == 1 && anchors[0]->op.as<ops::MatMul>();
  return (is_gemm || is_plain_pointwise(first)) && is_small(first, hint) && fit_one_body(first, second) &&
         maps_in_place(second, input);
}

/// Each thread of a pointwise kernel computes the same elements of all its results.
bool share_a_launch(const Graph& first, const Graph& second, const Bindings& hint) {
  return is_plain_pointwise(first) && is_plain_pointwise(second) && is_small(first, hint) &&
         first.outputs().front().value.type().count() == second.outputs().front().value.type().count() &&
         fit_one_body(first, second);
}

bool chains_attention_to_quantization(const Graph& first, const Graph& second, Value input) {
  const Node* anchor = anchor_of(first);
  return anchor != nullptr && anchor->op.as<ops::Attention>() && anchor->result() == first.outputs().front().value &&
         input.size(-1).is_multiple_of(16) && only_quantizes(second);
}

}  // namespace

GraphPtr merge_kernels(const Graph& fused, const Architecture& architecture, const Bindings& hint) {
  const auto on_tensor_cores = [&](const Graph& first, const Graph& second, Value input) {
    return architecture.multiplies(input.dtype()) && chains_conv_to_depthwise(first, second, input);
  };
  const auto on_the_way = [](const Graph& first, const Graph& second, Value input) {
    return chains_pointwise_ops_to_conv(first, second, input) || chains_attention_to_quantization(first, second, input);
  };
  const auto back_to_back = [&](const Graph& first, const Graph& second, Value input) {
    return can_run_back_to_back(first, second, input, architecture, hint);
  };
  const GraphPtr chained = chain_gemvs(*chain(*chain(fused, on_tensor_cores), on_the_way), architecture, hint);
  const auto storing_both = [&](const Graph& first, const Graph& second, Value input) {
    return stores_both_forms(first, second, input) || stores_input_of_norm(first, second, input) ||
           stores_next_form(first, second, input, hint);
  };
  const auto small = [&](const Graph& first, const Graph& second) { return share_a_launch(first, second, hint); };
  const auto gated = [&](const Graph& first, const Graph& second, Value input) {
    return may_be_gated(first, second, input, architecture, hint);
  };
  const GraphPtr merged = fuse_horizontally(*chain_keeping_both(*chained, storing_both), small);
  return pair_up(*pair_up_sharing_inputs(*merged, gated, multiply_one_input), back_to_back);
}

}  // namespace ingot::cuda
