#include "passes/placement.hpp"

#include <algorithm>
#include <cmath>

#include "graph/half.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "passes/constants.hpp"
#include "passes/copier.hpp"
#include "passes/operands.hpp"

namespace ingot {
namespace {

constexpr int64_t least_quantized_depth = 16;
constexpr int64_t least_quantized_outputs = 8;
constexpr float largest_e4m3 = 448;
/// A float loses next to nothing by leaving room above the range, and then inputs past it are not clipped.
constexpr double e4m3_headroom = 2;
/// Keeps a scale, its reciprocal and the product of two of them normal.
constexpr float smallest_scale = 1e-18F;

bool is_rearrangement(Value value) { return value.as<ops::Reshape>() || value.as<ops::Transpose>(); }

/// By node id: whether its construction shows that no element is negative.
std::vector<bool> find_non_negative(const Graph& graph, const Survey& survey) {
  using enum Function;
  std::vector<bool> known(graph.nodes().size());
  const auto is_known = [&](Value value) -> bool { return known[value.node->id]; };
  for (const Node* node : survey.nodes()) {
    if (node->types.size() != 1 || !is_float(node->types[0].dtype)) continue;
    const Value value = node->result();
    const auto is_any = [&](auto... functions) { return (is_a(functions, value) || ...); };
    if (constant_of(value)) {
      known[node->id] = uniform_value(value).value_or(-1) >= 0;
    } else if (const auto* softmax = value.as<ops::Softmax>()) {
      known[node->id] = !softmax->log;
    } else if (is_any(max)) {
      known[node->id] = std::ranges::any_of(node->inputs, is_known);
    } else if (is_any(min, add, mul, div) || value.as<ops::Concat>() || value.as<ops::Pad>()) {
      known[node->id] = std::ranges::all_of(node->inputs, is_known);
    } else if (node->op.role() == Role::view || value.as<ops::Gather>() || value.as<ops::Pool>() ||
               value.as<ops::Reduce>()) {
      known[node->id] = is_known(node->inputs[0]);
    } else {
      known[node->id] = is_any(abs, exp, sqrt, sigmoid);
    }
  }
  return known;
}

/// For each row of the weights, the least scale that holds it. Empty if a weight is not finite.
std::vector<float> row_scales(const Tensor& weights, Precision precision) {
  std::vector<float> scales(weights.shape()[0]);
  const int64_t length = weights.count() / std::ssize(scales);
  for (int64_t row = 0; row < std::ssize(scales); ++row) {
    const std::span<const float> numbers = weights.elements<float>().subspan(row * length, length);
    float largest = 0;
    for (int64_t k = 0; k < length; ++k) {
      if (!std::isfinite(numbers[k])) return {};
      largest = std::max(largest, std::abs(numbers[k]));
      // Many processors add two neighbouring products in 16 bits. Room for that costs less than half a bit.
      if (precision == Precision::int8 && k % 2 == 1)
        largest = std::max(largest, std::abs(numbers[k - 1] + numbers[k]));
    }
    scales[row] = std::max(largest / (precision == Precision::int8 ? INT8_MAX : largest_e4m3), smallest_scale);
  }
  return scales;
}

Value quantized_rows(Graph& graph, const Tensor& weights, std::span<const float> scales, Precision precision) {
  const bool is_int8 = precision == Precision::int8;
  const Tensor bytes(is_int8 ? DType::i8 : DType::f8e4m3, weights.shape());
  const int64_t length = weights.count() / std::ssize(scales);
  for (int64_t row = 0; row < std::ssize(scales); ++row) {
    const auto to_byte = [is_int8, scale = scales[row]](float weight) {
      return is_int8 ? static_cast<uint8_t>(std::lrint(weight / scale)) : to_small_float(DType::f8e4m3, weight / scale);
    };
    std::ranges::transform(weights.elements<float>().subspan(row * length, length),
                           &bytes.elements<uint8_t>()[row * length], to_byte);
  }
  Ints by_row(weights.shape().size(), 1);
  by_row[0] = std::ssize(scales);
  const Tensor stored_scales(DType::f32, by_row);
  std::ranges::copy(scales, stored_scales.elements<float>().begin());
  return dequantize(constant(graph, bytes), constant(graph, stored_scales), {});
}

bool is_pointwise(const Node& product) {
  const auto* conv = product.op.as<ops::Conv>();
  return !conv || (conv->groups == 1 && ingot::product(conv->window.taps) == 1);
}

class Placer {
 public:
  Placer(const Graph& graph, const LayerPrecisions& precisions)
      : precisions_(precisions),
        survey_(graph),
        copier_(graph),
        is_non_negative_(find_non_negative(graph, survey_)),
        is_chosen_(graph.nodes().size()),
        follows_quantized_conv_(graph.nodes().size()) {}

  GraphPtr run() {
    for (const Node* node : survey_.nodes()) choose(*node);
    for (const Node* node : survey_.nodes()) {
      Values inputs = copier_[node->inputs];
      for (size_t operand = 0; operand < inputs.size(); ++operand) {
        if (reads_quantized(*node, operand)) inputs[operand] = quantized_input(node->inputs[operand], *node);
      }
      if (is_chosen_[node->id]) inputs[1] = quantized_weights(*node);
      copier_.copy(*node, node->op, std::move(inputs));
    }
    return copier_.finish();
  }

 private:
  /// A computed tensor that is to be quantised.
  struct Activation {
    double range = 0;
    /// Whether every reader takes the quantised form, so that only bytes are stored. A transformer's residual stream
    /// would not survive that, so it is for images alone.
    bool is_shared = false;
  };
  /// How an activation is quantised.
  struct Form {
    DType dtype;
    double step;
  };
  using Key = std::pair<std::pair<int, int>, Precision>;

  static Key key_of(Value value, Precision precision) { return {{value.node->id, value.index}, precision}; }

  void choose(const Node& node) {
    const auto follows = [&](Value input) -> bool { return follows_quantized_conv_[input.node->id]; };
    if (node.op.role() != Role::kernel) follows_quantized_conv_[node.id] = std::ranges::any_of(node.inputs, follows);
    if (node.op.role() != Role::kernel || survey_.is_fixed(node)) return;
    const Precision precision = precisions_.of(node);
    const double range = precisions_.input_range(node);
    if (!is_quantized(precision) || range == 0 || node.inputs[0].dtype() != DType::f32) return;

    const bool has_fixed_weights = node.inputs.size() > 1 && survey_.is_fixed(*node.inputs[1].node);
    if (is_worth_quantizing(node, has_fixed_weights) && !reads_bytes(node)) {
      is_chosen_[node.id] = true;
      follows_quantized_conv_[node.id] = node.op.as<ops::Conv>() != nullptr;
    } else if (!is_global_pool(node) || !follows(node.inputs[0])) {
      return;
    }
    const Value input = behind_rearrangement(node.inputs[0]);
    Activation& activation = activations_[key_of(input, precision)];
    activation.range = std::max(activation.range, range);
    const bool is_stored_anyway = input.node->op.role() == Role::source || survey_.is_output(*input.node);
    activation.is_shared |= !node.op.as<ops::MatMul>() && !is_stored_anyway;
  }

  /// The other product of a sum of two, as of a residual block's last convolution and its shortcut.
  const Node* partner_of(const Node& product) const {
    const auto is_term = [&](const Node& node) {
      return is_chosen_[node.id] && is_pointwise(node) && survey_.readers(node).size() == 1 &&
             survey_.readers(*node.inputs[1].node).size() == 1 && node.types == product.types &&
             precisions_.of(node) == precisions_.of(product);
    };
    if (!is_term(product) || !is_a(Function::add, survey_.readers(product)[0]->result())) return nullptr;
    const Values& terms = survey_.readers(product)[0]->inputs;
    const Node* other = terms[terms[0].node == &product ? 1 : 0].node;
    return is_term(*other) ? other : nullptr;
  }

  Value quantized_weights(const Node& product) {
    const Precision precision = precisions_.of(product);
    const auto [entry, is_new] =
        made_weights_.try_emplace(key_of(product.inputs[1], precision), copier_[product.inputs[1]]);
    if (!is_new) return entry->second;
    const Tensor weights = evaluate_fixed(product.inputs[1]);
    std::vector<float> scales = row_scales(weights, precision);
    if (scales.empty()) return entry->second;
    // Two integer sums of one scale can be added as they are, in one kernel.
    if (const Node* partner = precision == Precision::int8 ? partner_of(product) : nullptr) {
      const std::vector<float> others = row_scales(evaluate_fixed(partner->inputs[1]), precision);
      const double ratio = form_of(partner->inputs[0], precision).step / form_of(product.inputs[0], precision).step;
      for (size_t row = 0; row < others.size(); ++row)
        scales[row] = std::max(scales[row], static_cast<float>(others[row] * ratio));
    }
    copier_.target().set_origins(product.origins);
    return entry->second = quantized_rows(copier_.target(), weights, scales, precision);
  }

  Form form_of(Value input, Precision precision) const {
    const Value stored = behind_rearrangement(input);
    const auto in_steps = [range = activations_.at(key_of(stored, precision)).range](DType dtype, double steps) {
      return Form{dtype, std::max(static_cast<float>(range / steps), smallest_scale)};
    };
    if (precision == Precision::fp8) return in_steps(DType::f8e4m3, largest_e4m3 / e4m3_headroom);
    return is_non_negative_[stored.node->id] ? in_steps(DType::u8, UINT8_MAX) : in_steps(DType::i8, INT8_MAX);
  }

  bool reads_quantized(const Node& node, size_t operand) const {
    if (is_chosen_[node.id]) return operand == 0;
    if (node.types.size() != 1 || is_rearrangement(node.result())) return false;
    const auto found = activations_.find(key_of(behind_rearrangement(node.inputs[operand]), precisions_.of(node)));
    return found != activations_.end() && found->second.is_shared;
  }

  /// The graph merges equal nodes, so each tensor is quantised once however often this is asked.
  Value quantized_input(Value input, const Node& reader) {
    const Value stored = behind_rearrangement(input);
    const auto [dtype, step] = form_of(input, precisions_.of(reader));
    copier_.target().set_origins(stored.node->origins);
    const Value scale = scalar(copier_.target(), DType::f32, step);
    Value result = dequantize(quantize(copier_[stored], scale, {}, dtype), scale, {});
    Values views;
    for (; input != stored; input = input.input(0)) views.push_back(input);
    for (auto view = views.rbegin(); view != views.rend(); ++view) result = redo(*view, {result});
    return result;
  }

  const LayerPrecisions& precisions_;
  Survey survey_;
  Copier copier_;
  std::vector<bool> is_non_negative_;
  /// By node id: whether it is a product that is quantised.
  std::vector<bool> is_chosen_;
  std::vector<bool> follows_quantized_conv_;
  std::map<Key, Activation> activations_;
  std::map<Key, Value> made_weights_;
};

}  // namespace

bool is_worth_quantizing(const Node& node, bool has_fixed_weights) {
  const auto* conv = node.op.as<ops::Conv>();
  if (!has_fixed_weights || !(conv || (node.op.as<ops::MatMul>() && node.inputs[1].rank() == 2))) return false;
  const Value weights = node.inputs[1];
  return is_float(weights.dtype()) && !is_byte_product(node) && weights.dtype() != DType::f64 &&
         known_at_most(least_quantized_depth, weights.size(-1)) &&
         known_at_most(least_quantized_outputs, weights.size(0));
}

bool is_global_pool(const Node& node) {
  const auto* reduce = node.op.as<ops::Reduce>();
  return reduce && reduce->reduction == Reduction::mean && node.inputs[0].rank() > 2 &&
         std::ssize(reduce->axes) == node.inputs[0].rank() - 2 && is_float(node.inputs[0].dtype());
}

bool reads_bytes(const Node& node) {
  // Views, a scale, a zero point and casts may lie between.
  constexpr int most_steps = 8;
  Value value = behind_views(node.inputs[0]);
  for (int step = 0; step < most_steps && bits_of(value.dtype()) > 8; ++step) {
    if (!value.as<ops::Cast>() && !is_a(Function::mul, value) && !is_a(Function::sub, value)) return false;
    value = behind_views(value.input(0));
  }
  return bits_of(value.dtype()) <= 8 && value.dtype() != DType::boolean;
}

Value behind_rearrangement(Value value) {
  constexpr int longest_chain = 16;
  for (int step = 0; step < longest_chain && is_rearrangement(value); ++step) value = value.input(0);
  return value;
}

GraphPtr place_quantization(const Graph& graph, const LayerPrecisions& precisions) {
  return Placer(graph, precisions).run();
}

}  // namespace ingot
