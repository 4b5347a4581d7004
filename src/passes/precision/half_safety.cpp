#include "passes/precision/half_safety.hpp"

#include <algorithm>
#include <bit>

#include "graph/checks.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"
#include "graph/quantized.hpp"
#include "graph/weights.hpp"
#include "passes/driver/operands.hpp"
#include "passes/precision/coordinates.hpp"
#include "passes/precision/large_values.hpp"
#include "passes/rules/constants.hpp"

namespace ingot {
namespace {

constexpr float smallest_normal_half = 0x1p-14F;
/// A constant with this many elements is a weight, which is worth storing in f16.
constexpr int64_t least_weight_count = 4096;
constexpr int64_t most_evaluated_count = int64_t{1} << 27;

/// How a value would fare in f16, from best to worst.
enum class Risk : uint8_t {
  none,
  tiny,      ///< It may vanish, which stops mattering once it is added to something ordinary.
  delicate,  ///< It may overflow or lose whole numbers, though no more than a matrix op's operands usually do.
  huge,      ///< It is likely to overflow.
};

/// Why a value's readers want it in f32.
enum class Need : uint8_t {
  none,
  quantized,  ///< Injective work will quantise it, and would gain nothing from f16 on the way.
  output,     ///< Only outputs follow from it, by injective work.
  exact,
};

Risk risk_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::f32) return Risk::none;
  // Magnitudes are ordered as their bits are, and comparing those is several times faster.
  constexpr int32_t infinity_bits = 0x7f800000;
  int32_t largest_bits = 0;
  for (const float element : tensor.elements<float>()) {
    const int32_t bits = std::bit_cast<int32_t>(element) & INT32_MAX;
    largest_bits = std::max(largest_bits, bits < infinity_bits ? bits : 0);
  }
  const auto largest = std::bit_cast<float>(largest_bits);
  if (largest > largest_f16) return Risk::huge;
  return largest > 0 && largest < smallest_normal_half ? Risk::tiny : Risk::none;
}

/// The risk that a node adds, whatever its operands are.
Risk own_risk(Value value) {
  using enum Function;
  if (const Tensor* tensor = present_elements(value)) return risk_of(*tensor);
  if (value.dtype() != DType::f32) return Risk::none;
  if (is_any(value, {exp, sinh, cosh})) return Risk::huge;
  const auto* reduce = value.as<ops::Reduce>();
  const bool grows = reduce && (reduce->reduction == Reduction::sum || reduce->reduction == Reduction::product);
  const bool is_square = is_a(mul, value) && value.input(0) == value.input(1);
  const bool widens = value.as<ops::Cast>() && value.input(0).dtype() != DType::f16 &&
                      (value.input(0).dtype() == DType::string || bits_of(value.input(0).dtype()) > 8);
  return grows || is_square || widens || is_a(pow, value) ? Risk::delicate : Risk::none;
}

bool needs_every_bit(const Node& reader) {
  using enum Function;
  if (reader.types.size() != 1) return false;
  const Value value = reader.result();
  if (const auto* norm = value.as<ops::Normalize>()) return !norm->centered;
  if (value.as<ops::Cast>()) return is_integer(value.dtype()) && !Unrounded::of(value);
  return is_any(value, {floor, ceil, round, rem, sin, cos, tan});
}

bool is_light(const Node& node) { return node.op.role() != Role::kernel && node.op.role() != Role::control; }

/// Before a quantisation, f16 still pays for a function that has a quicker form there, and for a sum of products, one
/// of which must be stored.
bool is_better_in_half(const Node& node) {
  using enum Function;
  if (!node.op.as<ops::Elementwise>()) return false;
  const auto is_product = [](Value input) { return is_quantized_gemm(*input.node); };
  return is_any(node.result(), {gelu, gelu_tanh, sigmoid, tanh}) ||
         (is_a(add, node.result()) && std::ranges::all_of(node.inputs, is_product));
}

class Chooser {
 public:
  Chooser(const Graph& graph, const UseLists& use_lists)
      : use_lists_(use_lists),
        is_large_(find_large_products(graph, use_lists)),
        is_coordinate_(find_coordinates(graph, use_lists)),
        needs_(graph.nodes().size()),
        risks_(graph.nodes().size()),
        is_rounded_(graph.nodes().size()),
        is_half_(graph.nodes().size()) {}

  std::vector<bool> run() {
    for (auto node = use_lists_.nodes().rbegin(); node != use_lists_.nodes().rend(); ++node) find_need(**node);
    for (const Node* node : use_lists_.nodes()) {
      if (node->types.empty() || !(node->op.traits().takes_any_float || node->inputs.empty())) continue;
      if (is_quantized_gemm(*node)) {
        is_rounded_[node->id] = true;
      } else if (is_matrix_op(node->op)) {
        choose_for_matrix_op(*node);
      } else {
        choose(*node);
      }
    }
    return std::move(is_half_);
  }

 private:
  bool is_weight(Value value) const {
    const Value stored = behind_views(value);
    return stored.dtype() == DType::f32 && use_lists_.is_fixed(*stored.node) &&
           known_at_most(least_weight_count, stored.type().count());
  }

  bool is_embedding(const Node& node) const {
    return node.op.as<ops::Gather>() && !use_lists_.is_fixed(node) && is_weight(node.inputs[0]);
  }

  /// Whether this is the last arithmetic on a constant, whose elements then say more than its operands do.
  bool is_worth_evaluating(const Node& node) const {
    const auto is_arithmetic_on_constants = [&](const Node* other) {
      return use_lists_.is_fixed(*other) && other->op.role() == Role::elementwise;
    };
    return is_arithmetic_on_constants(&node) && node.types[0].dtype == DType::f32 &&
           known_at_most(node.types[0].count(), most_evaluated_count) &&
           std::ranges::none_of(use_lists_.readers(node), is_arithmetic_on_constants);
  }

  Need need_of_reader(const Node& node, const Node& reader) const {
    if (reader.op.as<ops::Cast>() && Unrounded::of(reader.result())) return Need::quantized;
    if (needs_[reader.id] == Need::quantized && is_a(Function::round, reader.result())) return Need::quantized;
    if (needs_every_bit(reader)) return Need::exact;
    if (is_matrix_op(reader.op)) {
      for (size_t operand = 0; operand < reader.inputs.size(); ++operand) {
        if (reader.inputs[operand].node == &node && is_addend(reader, operand)) return Need::exact;
      }
    }
    if (is_coordinate_[node.id] && reader.op.role() == Role::elementwise && reader.types[0].dtype == DType::boolean) {
      return Need::exact;
    }
    // Any other comparison takes as much from an f16 operand as there is to take.
    const bool passes_on = is_light(reader) && reader.types[0].dtype == DType::f32;
    return passes_on ? needs_[reader.id] : Need::none;
  }

  void find_need(const Node& node) {
    Need least = Need::output;
    Need most = Need::none;
    for (const Node* reader : use_lists_.readers(node)) {
      const Need need = need_of_reader(node, *reader);
      least = std::min(least, need);
      most = std::max(most, need);
    }
    needs_[node.id] = most == Need::exact ? most : least;
    if (needs_[node.id] == Need::quantized && is_better_in_half(node)) needs_[node.id] = Need::none;
  }

  Risk risk(Value value) const { return value.dtype() == DType::f32 ? risks_[value.node->id] : Risk::none; }

  Risk worst_operand(const Node& node) const {
    Risk worst = Risk::none;
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      if (!is_addend(node, operand)) worst = std::max(worst, risk(node.inputs[operand]));
    }
    return worst;
  }

  void choose_for_matrix_op(const Node& node) {
    const bool has_bias = !node.op.as<ops::Attention>() && node.inputs.size() > 2;
    const bool is_huge =
        is_large_[node.id] || worst_operand(node) == Risk::huge || (has_bias && risk(node.inputs[2]) == Risk::huge);
    const bool is_tiny = risk(node.inputs[0]) == Risk::tiny || risk(node.inputs[1]) == Risk::tiny;
    // Such as positions times frequencies, on the way to a sine.
    const auto is_rounded = [&](Value input) { return is_rounded_[input.node->id] || is_weight(input); };
    const bool is_exact = needs_[node.id] == Need::exact && std::ranges::none_of(node.inputs, is_rounded);
    // Widening the layer after an overflow would not bring back what rounding its weights has lost.
    const bool reads_raw_features = !is_rounded_[node.inputs[0].node->id] &&
                                    use_lists_.is_fixed(*node.inputs[1].node) && has_vanishing_channel(node);

    is_half_[node.id] = !is_huge && !is_tiny && !is_exact && !reads_raw_features;
    is_rounded_[node.id] = !is_exact;
    if (!is_half_[node.id]) risks_[node.id] = is_tiny && !is_huge ? Risk::tiny : Risk::delicate;
    if (is_large_[node.id]) risks_[node.id] = Risk::huge;
  }

  /// What is left of the operands' risk in the result.
  Risk inherited_risk(Value value, Risk worst) const {
    if (value.dtype() != DType::f32 || has_bounded_result(*value.node)) return Risk::none;
    // A ratio to a computed size is how things are normalised.
    if (is_a(Function::div, value) && risk(value.input(1)) != Risk::none &&
        !use_lists_.is_fixed(*value.input(1).node) && !use_lists_.is_fixed(*value.input(0).node)) {
      return Risk::none;
    }
    if (is_a(Function::select, value)) return std::min(worst, Risk::delicate);
    if (worst != Risk::tiny) return worst;
    if (is_a(Function::div, value) && risk(value.input(1)) == Risk::tiny) return Risk::huge;
    // A tiny constant that is added, or is a bound, is there to keep its sum from zero.
    const auto is_guard = [&](Value input) { return risk(input) == Risk::tiny && use_lists_.is_fixed(*input.node); };
    if (!is_any(value, {Function::add, Function::sub, Function::max, Function::min})) return worst;
    if (std::ranges::any_of(value.node->inputs, is_guard)) return Risk::delicate;
    return risk(value.input(0)) == risk(value.input(1)) ? worst : Risk::none;
  }

  void choose(const Node& node) {
    if (is_worth_evaluating(node)) {
      risks_[node.id] = risk_of(evaluate_present(node.result()));
      return;
    }
    const Risk worst = worst_operand(node);
    const Risk own = own_risk(node.result());
    risks_[node.id] = std::max(own, node.inputs.empty() ? Risk::none : inherited_risk(node.result(), worst));
    const auto is_rounded = [&](Value input) { return input.dtype() == DType::f32 && is_rounded_[input.node->id]; };
    is_rounded_[node.id] = is_embedding(node) || std::ranges::any_of(node.inputs, is_rounded);

    const bool is_needed = needs_every_bit(node) || (is_light(node) && node.types[0].dtype == DType::f32 &&
                                                     needs_[node.id] != Need::none && !is_embedding(node));
    const auto is_coordinate = [&](Value input) { return is_coordinate_[input.node->id]; };
    const bool has_coordinates = node.op.role() == Role::elementwise ? std::ranges::any_of(node.inputs, is_coordinate)
                                                                     : is_light(node) && is_coordinate_[node.id];
    is_half_[node.id] = is_rounded_[node.id] && std::max(worst, own) == Risk::none && !is_needed && !has_coordinates;
  }

  const UseLists& use_lists_;
  std::vector<bool> is_large_;
  std::vector<bool> is_coordinate_;
  std::vector<Need> needs_;
  std::vector<Risk> risks_;
  /// Whether f16 work has gone into it.
  std::vector<bool> is_rounded_;
  std::vector<bool> is_half_;
};

}  // namespace

bool is_any(Value value, std::initializer_list<Function> functions) {
  return std::ranges::any_of(functions, [&](Function function) { return is_a(function, value); });
}

bool has_bounded_result(const Node& node) {
  using enum Function;
  const auto* softmax = node.op.as<ops::Softmax>();
  return (softmax && !softmax->log) || node.op.as<ops::Normalize>() ||
         is_any(node.result(), {sign, log, log1p, erf, tanh, sigmoid, sin, cos, asin, acos, atan, asinh, acosh});
}

bool is_addend(const Node& node, size_t operand) {
  if (is_quantized_gemm(node)) return operand >= 2;
  if (node.op.as<ops::PagedAttention>()) return operand == 6;
  // Scales for whole rows are few, and may be too small for f16.
  if (weight_format_of(node.op)) {
    return operand >= 2 && node.inputs.back().size(-1) == 1;
  }
  if (node.op.as<ops::GroupedMatMul>()) return false;
  return is_matrix_op(node.op) && operand == (node.op.as<ops::Attention>() ? 3 : 2);
}

std::vector<bool> choose_half_nodes(const Graph& graph, const UseLists& use_lists) {
  return Chooser(graph, use_lists).run();
}

}  // namespace ingot
