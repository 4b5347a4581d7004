#include "cuda/lowering/lowering.hpp"

#include <algorithm>

#include "cuda/lowering/rules.hpp"
#include "cuda/tactics/conv_channelwise.hpp"
#include "cuda/tactics/product.hpp"
#include "cuda/tactics/product_pair.hpp"
#include "graph/ops/ordering.hpp"
#include "passes/chaining.hpp"
#include "passes/fusion.hpp"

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

bool accepts(const Node& node) {
  const auto usable = [](Value value) { return has_kernel_type(value.type()); };
  return std::ranges::all_of(node.inputs, usable) && std::ranges::all_of(node.types, has_kernel_type);
}

Access access(const Node& anchor, size_t operand) {
  if (works_on_rows(anchor.op) || anchor.op.as<ops::Scatter>() || anchor.op.as<ops::Accumulate>())
    return Access::computed;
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

GraphPtr lower(const Graph& portable, const Architecture& architecture, const Bindings& hint) {
  std::vector<Rule> rules = matrix_rules(architecture);
  std::ranges::move(row_rules(architecture, hint), std::back_inserter(rules));
  const GraphPtr fused = fuse(*rewrite(portable, rules), {accepts, access, takes_epilogue});
  const auto on_tensor_cores = [&](const Graph& first, const Graph& second, Value input) {
    return architecture.multiplies(input.dtype()) && chains_conv_to_channelwise(first, second, input);
  };
  const auto on_hopper = [&](const Graph& first, const Graph& second, Value input) {
    return architecture.has_wgmma() && architecture.multiplies(input.dtype()) &&
           pairs_products(first, second, input, hint);
  };
  return pair_up(*chain(*chain(*fused, on_tensor_cores), chains_light_ops_to_conv), on_hopper);
}

}  // namespace ingot::cuda
