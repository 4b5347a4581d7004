#include "cuda/lowering/lowering.hpp"

#include <algorithm>

#include "cuda/lowering/rules.hpp"
#include "cuda/tactics/conv_channelwise.hpp"
#include "cuda/tactics/pair.hpp"
#include "cuda/tactics/product.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/chaining.hpp"

namespace ingot::cuda {
namespace {

bool has_kernel_type(const Type& type) {
  return type.is_tensor() && type.dtype != DType::string && bits_of(type.dtype) >= (is_float(type.dtype) ? 16 : 8);
}

bool works_on_rows(const Op& op) {
  return op.as<ops::Reduce>() || op.as<ops::ArgReduce>() || op.as<ops::Softmax>() || op.as<ops::Normalize>();
}

bool takes_epilogue(const Node& anchor) {
  return works_on_rows(anchor.op) || anchor.op.as<ops::MatMul>() || anchor.op.as<ops::Conv>() ||
         anchor.op.as<ops::Pool>();
}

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

bool chains_attention_to_quantization(const Graph& first, const Graph& second, Value input) {
  const Node* anchor = anchor_of(first);
  return anchor != nullptr && anchor->op.as<ops::Attention>() && anchor->result() == first.outputs().front().value &&
         input.size(-1).is_multiple_of(16) && only_quantizes(second);
}

Access access(const Node& anchor, size_t operand) {
  if (works_on_rows(anchor.op) || anchor.op.as<ops::Scatter>() || anchor.op.as<ops::Scan>()) return Access::computed;
  const auto* conv = anchor.op.as<ops::Conv>();
  if (operand == 0 && (conv != nullptr ? !is_depthwise(anchor) : anchor.op.as<ops::MatMul>() != nullptr)) {
    return (conv == nullptr || conv->groups == 1) && is_readable_in_parts(anchor.inputs[0]) ? Access::parts
                                                                                            : Access::rows;
  }
  if (anchor.op.as<ops::MatMul>()) return operand < 2 ? Access::rows : Access::strided;
  if (anchor.op.as<ops::Attention>()) return operand < 3 ? Access::rows : Access::strided;
  if (anchor.op.as<ops::Recurrent>()) return operand < 2 ? Access::strided : Access::computed;
  return Access::dense;
}

}  // namespace

FusionRules fusion_rules() { return {accepts, access, takes_epilogue}; }

GraphPtr lower(const Graph& portable, const Architecture& architecture, const Bindings& hint) {
  std::vector<Rule> rules = matrix_rules(architecture, hint);
  std::ranges::move(row_rules(architecture, hint), std::back_inserter(rules));
  const GraphPtr fused = fuse(*rewrite(portable, rules), fusion_rules());
  const auto on_tensor_cores = [&](const Graph& first, const Graph& second, Value input) {
    return architecture.multiplies(input.dtype()) && chains_conv_to_channelwise(first, second, input);
  };
  const auto on_the_way = [](const Graph& first, const Graph& second, Value input) {
    return chains_light_ops_to_conv(first, second, input) || chains_attention_to_quantization(first, second, input);
  };
  const auto with_two_results = [&](const Graph& first, const Graph& second, Value input) {
    const Node* anchor = anchor_of(first);
    return pairs_rows_with_quantization(first, second) ||
           (architecture.has_wgmma() && pairs_products(first, second, input, hint) &&
            runs_on_tensor_cores(*anchor, architecture));
  };
  return pair_up(*chain(*chain(*fused, on_tensor_cores), on_the_way), with_two_results);
}

}  // namespace ingot::cuda
