#include "passes/quantization/qdq_placement.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/threads.hpp"
#include "graph/half.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "graph/weights.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"

namespace ingot {
namespace {

constexpr int64_t least_quantized_depth = 16;
constexpr int64_t least_quantized_outputs = 8;
constexpr int most_quantizing_threads = 8;
constexpr float largest_e4m3 = 448;
/// A float loses next to nothing by leaving room above the range, and then inputs past it are not clipped.
constexpr double e4m3_headroom = 2;
/// Keeps a scale, its reciprocal and the product of two of them normal.
constexpr float smallest_scale = 1e-18F;

bool is_rearrangement(Value value) { return value.as<ops::Reshape>() || value.as<ops::Transpose>(); }

/// By node id: whether its construction shows that no element is negative.
std::vector<bool> find_non_negative(const Graph& graph, const UseLists& use_lists) {
  using enum Function;
  std::vector<bool> known(graph.nodes().size());
  const auto is_known = [&](Value value) -> bool { return known[value.node->id]; };
  for (const Node* node : use_lists.nodes()) {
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

/// Infinite or NaN if a weight is.
float scale_of(std::span<const float> row, Precision precision) {
  // Magnitudes are ordered as their bits are, and comparing those is several times faster.
  const auto magnitude = [](float x) { return std::bit_cast<int32_t>(x) & INT32_MAX; };
  int32_t largest_bits = 0;
  for (const float weight : row) largest_bits = std::max(largest_bits, magnitude(weight));
  const auto largest = std::bit_cast<float>(largest_bits);
  if (precision == Precision::fp8 || largest == 0) return largest / largest_e4m3;

  // Many processors add two neighbouring products in 16 bits. Room for that costs less than half a bit.
  int32_t reach_bits = largest_bits;
  for (size_t k = 1; k < row.size(); k += 2) reach_bits = std::max(reach_bits, magnitude(row[k - 1] + row[k]));
  // With the largest weight on a step, equal weights, as in a sum or a mean, are exact.
  return largest / std::floor(largest / std::bit_cast<float>(reach_bits) * INT8_MAX);
}

void quantize_row(std::span<const float> row, float scale, Precision precision, uint8_t* quantized) {
  if (precision == Precision::fp8) {
    for (const float weight : row) *quantized++ = to_small_float(DType::f8e4m3, weight / scale);
  } else {
    // Adding this leaves the rounded number in the lowest bits.
    for (const float weight : row) *quantized++ = std::bit_cast<uint32_t>(weight / scale + 0x1.8p23F);
  }
}

/// Weights as one row for each output channel.
class Rows {
 public:
  Rows(Value weights, Precision precision, ThreadPool& pool)
      : weights_(evaluate_present(weights)), precision_(precision), pool_(pool), scales_(weights_.shape()[0]) {
    pool.for_each(std::ssize(scales_), [&](int64_t index, int /*thread*/) {
      scales_[index] = std::max(scale_of(row(index), precision), smallest_scale);
    });
  }

  bool are_finite() const {
    return std::ranges::all_of(scales_, [](float scale) { return std::isfinite(scale); });
  }

  /// Raises each scale to at least the other's times `ratio`.
  void cover(const Rows& other, double ratio) {
    for (size_t index = 0; index < scales_.size(); ++index) {
      scales_[index] = std::max(scales_[index], static_cast<float>(other.scales_[index] * ratio));
    }
  }

  Value through_bytes(Graph& graph) const {
    const Tensor quantized(precision_ == Precision::int8 ? DType::i8 : DType::f8e4m3, weights_.shape());
    pool_.for_each(std::ssize(scales_), [&](int64_t index, int /*thread*/) {
      quantize_row(row(index), scales_[index], precision_, quantized.elements<uint8_t>().data() + index * length());
    });
    Ints by_row(weights_.shape().size(), 1);
    by_row[0] = std::ssize(scales_);
    const Tensor scales(DType::f32, by_row);
    std::ranges::copy(scales_, scales.elements<float>().begin());
    return dequantize(constant(graph, quantized), constant(graph, scales), {});
  }

 private:
  int64_t length() const { return weights_.count() / std::ssize(scales_); }
  std::span<const float> row(int64_t index) const {
    return weights_.elements<float>().subspan(index * length(), length());
  }

  Tensor weights_;
  Precision precision_;
  ThreadPool& pool_;
  std::vector<float> scales_;
};

/// What Rows does, as ops that run again at each refit. A row's scale follows from that row alone.
Value through_bytes_at_refit(Value weights, Precision precision) {
  const bool is_integer = precision == Precision::int8;
  Shape by_row(weights.rank(), 1);
  by_row[0] = weights.size(0);
  const Value largest =
      reduce(Reduction::max, abs(reshape(weights, {by_row[0], product(std::span(weights.shape()).subspan(1))})), {1});
  const Value scales = reshape(maximum(largest / (is_integer ? INT8_MAX : largest_e4m3), smallest_scale), by_row);
  return dequantize(quantize(weights, scales, {}, is_integer ? DType::i8 : DType::f8e4m3), scales, {});
}

bool is_pointwise(const Node& product) {
  const auto* conv = product.op.as<ops::Conv>();
  return !conv || (conv->groups == 1 && ingot::product(conv->window.taps) == 1);
}

class Placer {
 public:
  Placer(const Graph& graph, const LayerPrecisions& precisions)
      : precisions_(precisions),
        use_lists_(graph),
        copier_(graph),
        is_non_negative_(find_non_negative(graph, use_lists_)),
        is_chosen_(graph.nodes().size()),
        follows_quantized_conv_(graph.nodes().size()) {}

  GraphPtr run() {
    for (const Node* node : use_lists_.nodes()) choose(*node);
    for (const Node* node : use_lists_.nodes()) {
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
    /// Whether every reader takes the quantised form, so that no other is stored. A transformer's residual stream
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
    if (node.op.role() != Role::kernel || use_lists_.is_fixed(node)) return;
    const Precision precision = precisions_.of(node);
    const double range = precisions_.input_range(node);
    if (!is_quantized(precision) || range == 0 || node.inputs[0].dtype() != DType::f32) return;

    const bool has_fixed_weights = node.inputs.size() > 1 && use_lists_.is_fixed(*node.inputs[1].node);
    if (is_worth_quantizing(node, has_fixed_weights) && !is_already_quantized(node) && !expands_for_depthwise(node)) {
      is_chosen_[node.id] = true;
      follows_quantized_conv_[node.id] = node.op.as<ops::Conv>() != nullptr;
    } else if (!is_global_pool(node) || !follows(node.inputs[0])) {
      return;
    }
    const Value input = behind_rearrangement(node.inputs[0]);
    Activation& activation = activations_[key_of(input, precision)];
    activation.range = std::max(activation.range, range);
    const bool is_stored_anyway = input.node->op.role() == Role::source || use_lists_.is_output(*input.node);
    activation.is_shared |= !node.op.as<ops::MatMul>() && !is_stored_anyway;
  }

  /// A shallow convolution that feeds only a depthwise one. A GPU makes one kernel of the two, in floats.
  bool expands_for_depthwise(const Node& node) const {
    constexpr int64_t deepest = 128;
    constexpr int longest_activation = 8;
    const Value weights = node.inputs[1];
    if (!node.op.as<ops::Conv>() || !known_at_most(weights.type().count(), weights.size(0) * deepest)) return false;
    const Node* last = &node;
    for (int step = 0; step < longest_activation && !use_lists_.readers(*last).empty(); ++step) {
      const std::vector<const Node*>& readers = use_lists_.readers(*last);
      if (const auto* conv = readers[0]->op.as<ops::Conv>(); conv && readers.size() == 1) {
        return conv->groups > 1 && readers[0]->inputs[1].size(-1) == 1;
      }
      if (!std::ranges::all_of(readers,
                               [](const Node* reader) { return reader->op.as<ops::Elementwise>() != nullptr; }))
        break;
      last = readers.back();
    }
    return false;
  }

  /// The other product of a sum of two, as of a residual block's last convolution and its shortcut.
  const Node* partner_of(const Node& product) const {
    const auto is_term = [&](const Node& node) {
      return is_chosen_[node.id] && is_pointwise(node) && use_lists_.readers(node).size() == 1 &&
             use_lists_.readers(*node.inputs[1].node).size() == 1 && node.types == product.types &&
             precisions_.of(node) == precisions_.of(product);
    };
    if (!is_term(product) || !is_a(Function::add, use_lists_.readers(product)[0]->result())) return nullptr;
    const Values& terms = use_lists_.readers(product)[0]->inputs;
    const Node* other = terms[terms[0].node == &product ? 1 : 0].node;
    return is_term(*other) ? other : nullptr;
  }

  Value quantized_weights(const Node& product) {
    const Precision precision = precisions_.of(product);
    const auto [entry, is_new] =
        made_weights_.try_emplace(key_of(product.inputs[1], precision), copier_[product.inputs[1]]);
    if (!is_new) return entry->second;
    copier_.target().set_origins(product.origins);
    if (depends_on_weights(entry->second)) return entry->second = through_bytes_at_refit(entry->second, precision);
    Rows rows(product.inputs[1], precision, pool_);
    // Two integer sums of one scale can be added as they are, in one kernel.
    if (const Node* partner = precision == Precision::int8 ? partner_of(product) : nullptr) {
      rows.cover(Rows(partner->inputs[1], precision, pool_),
                 form_of(partner->inputs[0], precision).step / form_of(product.inputs[0], precision).step);
    }
    if (rows.are_finite()) entry->second = rows.through_bytes(copier_.target());
    return entry->second;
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
  ThreadPool pool_{std::min(usable_cores(), most_quantizing_threads)};
  UseLists use_lists_;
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
  return is_float(weights.dtype()) && !is_quantized_gemm(node) && weights.dtype() != DType::f64 &&
         known_at_most(least_quantized_depth, weights.size(-1)) &&
         known_at_most(least_quantized_outputs, weights.size(0));
}

bool is_global_pool(const Node& node) {
  const auto* reduce = node.op.as<ops::Reduce>();
  return reduce && reduce->reduction == Reduction::mean && node.inputs[0].rank() > 2 &&
         std::ssize(reduce->axes) == node.inputs[0].rank() - 2 && is_float(node.inputs[0].dtype());
}

bool is_already_quantized(const Node& node) {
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
