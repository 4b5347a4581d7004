#include "cuda/codegen/overflow.hpp"

#include <algorithm>
#include <cmath>

#include "graph/checks.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/precision/half_safety.hpp"

namespace ingot::cuda {
namespace {

/// Where the finite elements of a value lie.
struct Range {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  static Range within(double magnitude) { return {-magnitude, magnitude}; }
  double magnitude() const { return std::max(-low, high); }
};

Range range_of_function(Function function, const std::vector<Range>& in) {
  switch (function) {
    case Function::neg:
    case Function::abs:
    case Function::gelu:
    case Function::gelu_tanh: return Range::within(in[0].magnitude());
    case Function::sigmoid:
    case Function::tanh:
    case Function::erf:
    case Function::sin:
    case Function::cos: return Range::within(1);
    case Function::min: return {std::min(in[0].low, in[1].low), std::min(in[0].high, in[1].high)};
    case Function::max: return {std::max(in[0].low, in[1].low), std::max(in[0].high, in[1].high)};
    case Function::select: return {std::min(in[1].low, in[2].low), std::max(in[1].high, in[2].high)};
    case Function::add:
    case Function::sub: return Range::within(in[0].magnitude() + in[1].magnitude());
    case Function::mul: {
      const double product = in[0].magnitude() * in[1].magnitude();
      return std::isnan(product) ? Range() : Range::within(product);
    }
    default: return {};
  }
}

Range range_of(const Node& node, const std::vector<Range>& in) {
  const Op& op = node.op;
  if (const auto* constant = op.as<ops::Constant>()) {
    const double number = constant->value.number(0);
    return std::isfinite(number) ? Range{number, number} : Range();
  }
  if (op.as<ops::Input>() || is_rounding_cast(node.result())) {
    return node.types[0].dtype == DType::f16 ? Range::within(largest_f16) : Range();
  }
  if (const auto* elementwise = op.as<ops::Elementwise>()) return range_of_function(elementwise->function, in);
  if (op.as<ops::Concat>() || op.as<ops::Pad>()) {
    return Range::within(std::ranges::max(in, {}, &Range::magnitude).magnitude());
  }
  const auto* pool = op.as<ops::Pool>();
  const bool only_moves = op.role() == Role::view || op.as<ops::Gather>() || op.as<ops::Cast>() ||
                          (pool != nullptr && pool->reduction == Reduction::max);
  if (only_moves) return in[0];
  return op.as<ops::Softmax>() && has_bounded_result(node) ? Range::within(1) : Range();
}

bool fits_f16(Value value) {
  std::vector<Range> ranges;
  for (const Node& node : value.node->graph->nodes()) {
    std::vector<Range> operands;
    for (const Value input : node.inputs) operands.push_back(ranges[input.node->id]);
    ranges.push_back(range_of(node, operands));
  }
  return ranges[value.node->id].magnitude() <= largest_f16;
}

/// Whether finite operands give it no infinity, short of overflowing f32.
bool keeps_finite(const Node& node) {
  using enum Function;
  if (const auto* constant = node.op.as<ops::Constant>()) return std::isfinite(constant->value.number(0));
  const auto* op = node.op.as<ops::Elementwise>();
  constexpr std::array finite = {neg, abs, add, sub, mul, min, max, select, less, sigmoid, tanh, erf, gelu, gelu_tanh};
  return op == nullptr || std::ranges::count(finite, op->function) > 0;
}

}  // namespace

OverflowCheck overflow_check(const Job& job, Value value) {
  if (!job.task.checks_overflow || value.dtype() != DType::f16) return OverflowCheck::none;
  if (fits_f16(is_rounding_cast(value) ? value.input(0) : value)) return OverflowCheck::none;
  const bool has_weights =
      (job.anchor_as<ops::MatMul>() || job.anchor_as<ops::Conv>()) && job.is_fixed(job.anchor->inputs[1]);
  return has_weights && std::ranges::all_of(job.body.nodes(), keeps_finite) ? OverflowCheck::of_finite
                                                                            : OverflowCheck::of_any;
}

bool is_stored(Value value) {
  const Graph& body = *value.node->graph;
  const auto reads_from_memory = [&](const Node& node) {
    if (node.op.as<ops::Write>()) return node.inputs[2] == value;
    const bool rounds_first_input = node.op.traits().multiplied_inputs > 0 || node.op.as<ops::Pool>() ||
                                    node.op.as<ops::PagedAttention>() || weight_format_of(node.op) != nullptr;
    return rounds_first_input && node.inputs[0] == value;
  };
  return std::ranges::count(body.outputs(), value, &Graph::Output::value) > 0 ||
         std::ranges::any_of(body.nodes(), reads_from_memory);
}

}  // namespace ingot::cuda
