#include "passes/precision/large_values.hpp"

#include <algorithm>
#include <cmath>

#include "graph/checks.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/weights.hpp"
#include "passes/driver/operands.hpp"
#include "passes/precision/half_safety.hpp"
#include "passes/rules/constants.hpp"

namespace ingot {
namespace {

bool is_product(const Node& node) {
  return (node.op.as<ops::MatMul>() || node.op.as<ops::Conv>()) && node.inputs[0].dtype() == DType::f32;
}

/// How many products each element of the result sums.
Dim summed_count(const Node& product) {
  const Shape& weights = product.inputs[1].shape();
  return product.op.as<ops::Conv>() ? ingot::product(std::span(weights).subspan(1)) : weights.back();
}

/// An estimate of a value's root mean square. It errs low, and is 0 where nothing is known.
struct Scale {
  double magnitude = 0;
  /// How many products lie between it and what set the scale.
  int products = 0;
};

double sampled_magnitude(const Tensor& tensor) {
  constexpr int64_t most_samples = 1021;
  const int64_t count = std::min(tensor.count(), most_samples);
  double squares = 0;
  for (int64_t sample = 0; sample < count; ++sample)
    squares += std::pow(tensor.number(sample * tensor.count() / count), 2);
  return std::isfinite(squares) && count > 0 ? std::sqrt(squares / static_cast<double>(count)) : 0;
}

double magnitude_of_function(Value value, double a, double b) {
  switch (value.as<ops::Elementwise>()->function) {
    case Function::neg:
    case Function::abs: return a;
    case Function::gelu:
    case Function::gelu_tanh: return a / 2;
    case Function::sigmoid: return 0.5;
    case Function::add:
    case Function::sub: return std::max(a, b);
    case Function::mul: return a * b;
    case Function::div: return constant_of(behind_views(value.input(1))) && b > 0 ? a / b : 0;
    case Function::max: return uniform_value(value.input(1)) == 0 ? a / 2 : 0;
    default: return 0;
  }
}

Scale scale_of(const Node& node, const std::vector<Scale>& scales, const UseLists& use_lists) {
  // Trained weights are not random, so each product adds to the estimate's error.
  constexpr int most_products = 3;
  if (node.types.empty() || node.types[0].dtype != DType::f32 || !node.types[0].is_tensor()) return {};
  if (const Tensor* tensor = present_elements(node.result())) return {sampled_magnitude(*tensor)};
  if (node.op.as<ops::Normalize>()) return {1};
  if (node.inputs.empty()) return {};
  const Scale& first = scales[node.inputs[0].node->id];
  if (node.op.role() == Role::view || node.op.as<ops::Gather>() || node.op.as<ops::Pad>()) return first;
  const Scale& second = scales[node.inputs.back().node->id];
  if (node.op.as<ops::Elementwise>()) {
    return {magnitude_of_function(node.result(), first.magnitude, second.magnitude),
            std::max(first.products, second.products)};
  }
  if (!is_product(node) || !use_lists.is_fixed(*node.inputs[1].node) || first.products >= most_products) return {};
  const double gain = scales[node.inputs[1].node->id].magnitude * std::sqrt(summed_count(node).constant());
  return {first.magnitude * gain, first.products + 1};
}

bool is_long_positive_sum(const Node& node, const UseLists& use_lists) {
  constexpr int64_t longest_harmless = 1023;
  const auto is_rectified = [](Value x) {
    x = behind_views(x);
    return is_a(Function::max, x) && uniform_value(x.input(1)) == 0;
  };
  return node.op.as<ops::MatMul>() && !use_lists.is_fixed(*node.inputs[0].node) &&
         !use_lists.is_fixed(*node.inputs[1].node) && !known_at_most(summed_count(node), longest_harmless) &&
         (is_rectified(node.inputs[0]) || is_rectified(node.inputs[1]));
}

/// Walks back from a logarithm, through at most one filter bank and then a square, to the transform.
class SpectrogramFinder {
 public:
  SpectrogramFinder(const UseLists& use_lists, std::vector<bool>& is_large)
      : use_lists_(use_lists), is_large_(is_large) {}

  void search(const Node& logarithm) {
    constexpr int most_visits = 64;
    visits_left_ = most_visits;
    walk(*logarithm.inputs[0].node, Stage::bands);
  }

 private:
  enum class Stage : uint8_t { bands, powers, amplitudes };

  /// Returns whether a square lies behind the node.
  bool walk(const Node& node, Stage stage) {
    if (--visits_left_ < 0 || use_lists_.is_fixed(node) || node.inputs.empty() || node.types.empty()) return false;
    if (is_product(node)) {
      const auto has_square = [&](Value operand) { return walk(*operand.node, Stage::powers); };
      const bool belongs = stage == Stage::amplitudes ||
                           (stage == Stage::bands && std::ranges::any_of(std::span(node.inputs).first(2), has_square));
      if (belongs) is_large_[node.id] = true;
      return belongs;
    }
    const bool is_light = node.op.role() != Role::kernel && node.op.role() != Role::control;
    if (has_bounded_result(node) || !(is_light || node.op.as<ops::Reduce>())) return false;
    const bool is_square = is_a(Function::mul, node.result()) && node.inputs[0] == node.inputs[1];
    bool found = is_square;
    for (const Value input : std::span(node.inputs).first(is_square ? 1 : node.inputs.size())) {
      found |= walk(*input.node, is_square ? Stage::amplitudes : stage);
    }
    return found;
  }

  const UseLists& use_lists_;
  std::vector<bool>& is_large_;
  int visits_left_ = 0;
};

}  // namespace

std::vector<bool> find_large_products(const Graph& graph, const UseLists& use_lists) {
  // The largest of many elements is some four times their root mean square.
  constexpr double largest_safe_magnitude = largest_f16 / 4;
  std::vector<bool> is_large(graph.nodes().size());
  std::vector<Scale> scales(graph.nodes().size());
  for (const Node* node : use_lists.nodes()) {
    scales[node->id] = scale_of(*node, scales, use_lists);
    if (is_product(*node)) {
      is_large[node->id] =
          scales[node->id].magnitude > largest_safe_magnitude || is_long_positive_sum(*node, use_lists);
    } else if (!node->types.empty() && is_a(Function::log, node->result())) {
      SpectrogramFinder(use_lists, is_large).search(*node);
    }
  }
  return is_large;
}

bool has_vanishing_channel(const Node& product) {
  // Below this f16 keeps fewer than 8 bits.
  constexpr float smallest_precise = 0x1p-17F;
  constexpr int64_t most_weights = int64_t{1} << 24;
  const Value weights = product.inputs[1];
  if (!is_product(product) || !known_at_most(weights.type().count(), most_weights)) return false;
  const Tensor elements = evaluate_present(weights);
  std::vector<float> largest(weights.size(-1).constant());
  size_t channel = 0;
  for (const float weight : elements.elements<float>()) {
    largest[channel] = std::max(largest[channel], std::abs(weight));
    if (++channel == largest.size()) channel = 0;
  }
  return std::ranges::any_of(largest, [](float magnitude) { return magnitude > 0 && magnitude < smallest_precise; });
}

}  // namespace ingot
