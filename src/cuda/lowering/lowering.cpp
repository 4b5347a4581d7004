#include "cuda/lowering/lowering.hpp"

#include <algorithm>

#include "cuda/lowering/merging.hpp"
#include "cuda/lowering/rules.hpp"
#include "cuda/tactics/attention.hpp"
#include "cuda/tactics/direct_conv.hpp"
#include "cuda/tactics/gemm/problem.hpp"
#include "cuda/tactics/gemv.hpp"
#include "cuda/tactics/paged_attention.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/packed.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/definitions.hpp"
#include "plan/shapes.hpp"

namespace ingot::cuda {
namespace {

bool has_kernel_type(const Type& type) {
  return type.is_tensor() && type.dtype != DType::string && bits_of(type.dtype) >= (is_float(type.dtype) ? 16 : 8);
}

bool takes_epilogue(const Node& anchor) { return anchor.op.traits().takes_epilogue; }

/// Kernels do no arithmetic in FP8: they move it, multiply it, and convert it from and to f32.
bool may_take_fp8(const Node& node) {
  if (node.op.as<ops::Cast>()) {
    const DType from = node.inputs[0].dtype();
    return from == DType::f8e4m3 ? node.types[0].dtype != from : computed_type(from) == DType::f32;
  }
  return node.op.role() == Role::view || node.op.as<ops::Concat>() || node.op.as<ops::Pad>() ||
         node.op.as<ops::Gather>() || is_quantized_gemm(node) ||
         (node.op.as<ops::Elementwise>() && is_a(Function::select, node.result()));
}

bool accepts(const Node& node) {
  const auto usable = [&](const Type& type) {
    return type.is_tensor() && type.dtype == DType::f8e4m3 ? may_take_fp8(node) : has_kernel_type(type);
  };
  return std::ranges::all_of(node.inputs, usable, &Value::type) && std::ranges::all_of(node.types, usable);
}

Access access(const Node& anchor, size_t operand, const Architecture& architecture) {
  if (operand == 0 && needs_direct_conv(anchor, architecture)) return Access::computed;
  if (anchor.op.reduced_axes() || anchor.op.as<ops::Scatter>() || anchor.op.as<ops::Scan>()) return Access::computed;
  if (anchor.op.as<ops::Write>() || anchor.op.as<ops::Sample>()) return Access::computed;
  if (anchor.op.as<ops::PagedAttention>())
    return operand == 0 ? Access::computed : operand < 3 ? Access::rows : Access::dense;
  const auto* conv = anchor.op.as<ops::Conv>();
  if (operand == 0 && (conv != nullptr ? !is_depthwise(anchor) : anchor.op.as<ops::MatMul>() != nullptr)) {
    return (conv == nullptr || conv->groups == 1) && is_readable_in_parts(anchor.inputs[0]) ? Access::parts
                                                                                            : Access::rows;
  }
  if (anchor.op.as<ops::MatMul>()) return operand < 2 ? Access::rows : Access::strided;
  if (const auto* attention = anchor.op.as<ops::Attention>()) {
    if (operand > 4 || (operand == 4 && attention->has_key_ranges)) return Access::dense;
    return operand < 3 ? Access::rows : Access::inner_loop;
  }
  if (anchor.op.as<ops::Recurrent>()) return operand < 2 ? Access::strided : Access::computed;
  return Access::dense;
}

/// This is asked of the ops that have a definition in simpler ones.
bool has_kernel(const Node& node, const Architecture& architecture, const Bindings& hint) {
  if (node.op.as<ops::PagedAttention>()) return has_paged_attention_kernel(node, architecture);
  if (const auto* grouped = node.op.as<ops::GroupedMatMul>()) {
    // Float weights have only the GEMV, which reads an expert once for each token that has chosen it.
    const Dim spare = node.inputs[2].size(0) - node.inputs[1].type().count();
    const bool has_few_tokens = is_bound(symbols_in(Shape{spare}), hint) && spare.evaluate(hint) >= 0;
    return has_gemv_kernel(node, architecture) && (grouped->is_packed || has_few_tokens);
  }
  return node.op.as<ops::Write>() || node.op.as<ops::PackedMatMul>() || node.op.as<ops::Sample>();
}

}  // namespace

FusionRules fusion_rules(const Architecture& architecture, const Bindings& hint) {
  const FusionCosts costs = {
      .vector_width = 8, .operations_per_launch = 1 << 20, .cached_bytes = 16 << 20, .hint = hint};
  return {.accepts = accepts,
          .access = [=](const Node& anchor, size_t operand) { return access(anchor, operand, architecture); },
          .takes_epilogue = takes_epilogue,
          .rearranges_rows = true,
          .rearranges_pairs = [=](const Node& anchor) { return finishes_pairs(anchor, architecture, hint); },
          .costs = costs};
}

PackingOptions packing_options(const Architecture& architecture) {
  // The run waits for the number of tokens, which only a millisecond of work repays.
  return {.row_multiple = 128,
          .least_tokens = 8192,
          .least_work = 3e11,
          .least_work_per_copy = 2000,
          .skips_hidden_keys = [&](const Node& attention) { return has_attention_kernel(attention, architecture); }};
}

GraphPtr lower(const Graph& portable, const Architecture& architecture, Bindings hint) {
  const GraphPtr packed = pack_tokens(portable, packing_options(architecture), hint);
  std::vector<Rule> rules = matrix_rules(architecture, hint);
  std::ranges::move(row_rules(architecture, hint), std::back_inserter(rules));
  rules.push_back(definition_rule([&](const Node& node) { return has_kernel(node, architecture, hint); }));
  const GraphPtr fused =
      fuse(*read_masks_by_diagonal(rewrite(packed ? *packed : portable, rules)), fusion_rules(architecture, hint));
  return merge_kernels(*fused, architecture, hint);
}

}  // namespace ingot::cuda
