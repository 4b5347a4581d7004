#include "cpu/packed_weights.hpp"

#include "graph/build.hpp"
#include "graph/ops/packed.hpp"
#include "passes/rules/definitions.hpp"

namespace ingot::cpu {
namespace {

/// The kernel reads codes a word at a time, with one scale.
bool has_whole_words(const Node& node) {
  const WeightFormat* format = weight_format_of(node.op);
  return format == nullptr || format->block * format->bits() % 32 == 0;
}

/// The scales and the zeros, or the float weights of experts, are then converted once, at load.
Value widen_weights(Value result, const Uses& /*uses*/) {
  if (!result.as<ops::PackedMatMul>() && !result.as<ops::GroupedMatMul>()) return {};
  Values inputs = result.node->inputs;
  for (Value& input : std::span(inputs).subspan(2)) {
    if (is_float(input.dtype())) input = cast(input, DType::f32);
  }
  return add_op(result.node->op, inputs);
}

}  // namespace

std::vector<Rule> packed_weight_rules() {
  return {definition_rule(has_whole_words), rule("widen-weights", widen_weights)};
}

}  // namespace ingot::cpu
