#include "passes/precision/bounds.hpp"

#include <algorithm>
#include <cmath>

#include "graph/checks.hpp"
#include "graph/half.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/precision/half_safety.hpp"

namespace ingot {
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

Range range_of_constant(const Tensor& tensor) {
  constexpr int64_t most_read = 1 << 16;
  if (tensor.count() == 0 || tensor.count() > most_read || tensor.is_deferred()) return {};
  Range range = {HUGE_VAL, -HUGE_VAL};
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double number = tensor.number(i);
    if (!std::isfinite(number)) return {};
    range = {std::min(range.low, number), std::max(range.high, number)};
  }
  return range;
}

/// No element of a row lies further from its mean than the root of its length, in deviations.
Range range_of_norm(const ops::Normalize& norm, const Shape& shape) {
  Dim length = 1;
  for (const int64_t axis : norm.axes) length *= shape[axis];
  return length.is_constant() && norm.epsilon > 0 ? Range::within(std::sqrt(length.constant())) : Range();
}

/// The operands' types bound them, so the weights need not be read.
Range range_of_quantized_product(const Node& product, const std::vector<Range>& in) {
  const Value weights = product.inputs[1];
  const Dim k =
      product.op.as<ops::Conv>() ? floor_div(weights.type().count(), max(weights.size(0), 1)) : weights.size(-1);
  if (!k.is_constant() || k == 0) return {};
  const double largest_term = is_float(weights.dtype()) ? 448 * 448 : 255 * 128;
  const double sum = static_cast<double>(k.constant()) * largest_term;
  return Range::within(sum * in[3].magnitude() + in[2].magnitude());
}

/// A result is at most the largest input times the 1-norm of its weights.
Range range_of_product(const Node& product, const std::vector<Range>& in) {
  const Tensor* weights = constant_of(product.inputs[1]);
  if (in[0].magnitude() >= largest_f16 || weights == nullptr || weights->dtype() != DType::f16 ||
      weights->count() == 0 || weights->is_deferred())
    return {};
  const int64_t k = product.op.as<ops::Conv>() ? weights->count() / weights->shape().front() : weights->shape().back();
  const auto* halves = reinterpret_cast<const uint16_t*>(weights->bytes().data());
  double largest = 0;
  for (int64_t first = 0; first < weights->count(); first += k) {
    float sum = 0;
    for (const uint16_t bits : std::span(halves + first, k)) sum += std::abs(from_f16(bits));
    if (!std::isfinite(sum)) return {};
    largest = std::max<double>(largest, sum);
  }
  return Range::within(in[0].magnitude() * largest + (in.size() > 2 ? in[2].magnitude() : 0));
}

Range range_of(const Node& node, const std::vector<Range>& in) {
  const Op& op = node.op;
  if (const auto* constant = op.as<ops::Constant>()) return range_of_constant(constant->value);
  if (op.as<ops::Input>()) return node.types[0].dtype == DType::f16 ? Range::within(largest_f16) : Range();
  if (is_rounding_cast(node.result())) {
    const double rounded_up = 1.01 * in[0].magnitude();
    return Range::within(node.types[0].dtype == DType::f16 ? std::min<double>(rounded_up, largest_f16) : rounded_up);
  }
  if (const auto* elementwise = op.as<ops::Elementwise>()) return range_of_function(elementwise->function, in);
  if (op.as<ops::Concat>() || op.as<ops::Pad>()) {
    return Range::within(std::ranges::max(in, {}, &Range::magnitude).magnitude());
  }
  if (const auto* norm = op.as<ops::Normalize>()) return range_of_norm(*norm, node.types[0].shape);
  if (is_quantized_gemm(node)) return range_of_quantized_product(node, in);
  if (op.as<ops::MatMul>() || op.as<ops::Conv>()) return range_of_product(node, in);
  if (const auto* pool = op.as<ops::Pool>(); pool != nullptr && pool->reduction == Reduction::max) {
    // A pool reads its input from memory.
    return Range::within(
        std::min<double>(in[0].magnitude(), node.types[0].dtype == DType::f16 ? largest_f16 : HUGE_VAL));
  }
  if (op.role() == Role::view || op.as<ops::Gather>() || op.as<ops::Cast>()) return in[0];
  return op.as<ops::Softmax>() && has_bounded_result(node) ? Range::within(1) : Range();
}

/// By node id.
std::vector<Range> find_ranges(const Graph& graph) {
  std::vector<Range> ranges;
  for (const Node& node : graph.nodes()) {
    std::vector<Range> operands;
    for (const Value input : node.inputs) operands.push_back(ranges[input.node->id]);
    // Integers may wrap round.
    const bool is_real = node.types.size() == 1 && node.types[0].is_tensor() && is_float(node.types[0].dtype);
    ranges.push_back(is_real ? range_of(node, operands) : Range());
  }
  return ranges;
}

}  // namespace

bool fits_f16(Value value) { return find_ranges(*value.node->graph)[value.node->id].magnitude() <= largest_f16; }

Layers bounded_layers(const Graph& graph) {
  // The margin is for the roundings on the way.
  constexpr double limit = 0.9 * largest_f16;
  const std::vector<Range> ranges = find_ranges(graph);
  const auto is_bounded = [&](Value value) {
    return value.dtype() != DType::f16 ||
           ranges[(is_rounding_cast(value) ? value.input(0) : value).node->id].magnitude() <= limit;
  };
  // A cast, and any other work that belongs to no layer, is checked with the layers that read it.
  const auto needs_readers_check = [&](Value value) {
    return !value.node->inputs.empty() && (value.as<ops::Cast>() || value.node->origins.empty()) && !is_bounded(value);
  };
  Layers bounded;
  Layers others;
  for (const Node& node : graph.nodes()) {
    if (node.op.role() == Role::control) return {};
    if (node.inputs.empty()) continue;
    const bool is_safe =
        std::ranges::all_of(node.results(), is_bounded) && std::ranges::none_of(node.inputs, needs_readers_check);
    (is_safe ? bounded : others).insert(node.origins.begin(), node.origins.end());
  }
  std::erase_if(bounded, [&](const std::string& layer) { return others.contains(layer); });
  return bounded;
}

}  // namespace ingot
