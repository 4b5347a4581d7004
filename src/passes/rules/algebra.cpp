#include <algorithm>
#include <cmath>

#include "graph/ops/movement.hpp"
#include "graph/ops/reductions.hpp"
#include "graph/ops/sources.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"

namespace ingot {
namespace {

Value filled_like(Value result, double number) {
  return broadcast(scalar(*result.node->graph, result.dtype(), number), result.shape());
}

/// An operand whose elements are all the same becomes a scalar, and a broadcast one stays small.
Value shrink_operands(Value result, const Uses& /*uses*/) {
  if (result.node->op.role() != Role::elementwise) return {};
  Values operands = result.node->inputs;
  for (Value& operand : operands) {
    const std::optional<double> number = operand.rank() > 0 ? uniform_value(operand) : std::nullopt;
    operand = number ? scalar(*result.node->graph, operand.dtype(), *number) : unbroadcast(operand);
  }
  return operands == result.node->inputs ? Value() : broadcast(redo(result, operands), result.shape());
}

/// Whether `number`, as the operand on this side, leaves the other operand as it is.
bool is_neutral(Function function, int side, double number, DType dtype) {
  switch (function) {
    case Function::bit_or:
    case Function::bit_xor: return number == 0;
    // -0 + 0 is +0, and a division can tell them apart.
    case Function::add: return number == 0 && (!is_float(dtype) || std::signbit(number));
    case Function::sub: return side == 1 && number == 0 && !std::signbit(number);
    case Function::mul: return number == 1;
    case Function::div:
    case Function::pow: return side == 1 && number == 1;
    case Function::bit_and: return dtype == DType::boolean && number == 1;
    case Function::min: return number == std::numeric_limits<double>::infinity();
    case Function::max: return number == -std::numeric_limits<double>::infinity();
    default: return false;
  }
}

/// Exporters write a group norm as an instance norm with a bias of zeros. The sign of a centred zero is an accident of
/// rounding, so that bias may go.
bool is_zero_bias_of_norm(Function function, double number, Value other) {
  const auto* norm = behind_views(other).as<ops::Normalize>();
  return function == Function::add && number == 0 && norm != nullptr && norm->centered;
}

/// x + 0, x * 1, x and true, ... = x
Value drop_neutral(Value result, const Uses& /*uses*/) {
  const auto* op = result.as<ops::Elementwise>();
  if (!op || arity(op->function) != 2) return {};
  for (int side = 0; side < 2; ++side) {
    const std::optional<double> number = result.input(side).rank() == 0 ? scalar_of(result.input(side)) : std::nullopt;
    const Value other = result.input(1 - side);
    if (number &&
        (is_neutral(op->function, side, *number, result.dtype()) || is_zero_bias_of_norm(op->function, *number, other)))
      return other;
  }
  return {};
}

/// --x = x, and likewise for invert.
Value drop_double_negation(Value result, const Uses& /*uses*/) {
  for (const Function function : {Function::neg, Function::invert}) {
    if (is_a(function, result) && is_a(function, result.input(0))) return result.input(0).input(0);
  }
  return {};
}

/// Whether `value` is plainly made of squares, such as a variance and its epsilon.
bool is_never_negative(Value value, int reach = 8) {
  using enum Function;
  value = behind_views(value);
  if (const std::optional<double> number = scalar_of(value)) return !std::signbit(*number);
  if (is_a(abs, value) || is_a(exp, value) || (is_a(mul, value) && value.input(0) == value.input(1))) return true;
  const bool keeps_sign = is_a(add, value) || is_a(mul, value) || is_a(div, value) || is_a(max, value) ||
                          value.as<ops::Reduce>() || (value.as<ops::Cast>() && is_float(value.dtype()));
  return keeps_sign && reach > 0 &&
         std::ranges::all_of(value.node->inputs, [&](Value input) { return is_never_negative(input, reach - 1); });
}

/// Unlike a square root, a power of 0.5 is positive for -0 and for -inf.
Value power_of_half(Value x) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return is_never_negative(x) ? sqrt(x) : select(equal(x, -infinity), infinity, abs(sqrt(x)));
}

Value expand_power(Value result, const Uses& /*uses*/) {
  if (!is_a(Function::pow, result) || !is_float(result.dtype()) || result.input(1).rank() > 0) return {};
  const Value x = result.input(0);
  const std::optional<double> exponent = scalar_of(result.input(1));
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5) return power_of_half(x);
  if (exponent == -0.5) return 1 / power_of_half(x);
  if (exponent == -1) return 1 / x;
  return {};
}

Value simplify_select(Value result, const Uses& /*uses*/) {
  if (!is_a(Function::select, result)) return {};
  const Value condition = result.input(0);
  if (const auto known = uniform_value(condition)) return broadcast(result.input(*known != 0 ? 1 : 2), result.shape());
  if (result.input(1) == result.input(2)) return broadcast(result.input(1), result.shape());
  if (is_a(Function::invert, condition)) return select(condition.input(0), result.input(2), result.input(1));
  return {};
}

/// 0 <= iota, which is how exporters spell "every position".
Value compare_positions(Value result, const Uses& /*uses*/) {
  const auto is_position = [](Value value) { return behind_views(value).as<ops::Iota>() != nullptr; };
  if (is_a(Function::less_equal, result) && is_position(result.input(1)) && uniform_value(result.input(0)) == 0) {
    return filled_like(result, 1);
  }
  if (is_a(Function::less, result) && is_position(result.input(0)) && uniform_value(result.input(1)) == 0) {
    return filled_like(result, 0);
  }
  return {};
}

bool holds_exactly(DType wide, DType narrow) {
  if (wide == DType::string || narrow == DType::string) return false;
  if (narrow == DType::boolean) return bits_of(wide) >= 16 || wide == DType::u8;
  if (bits_of(wide) <= bits_of(narrow)) return false;
  if (is_float(wide)) return is_float(narrow) && bits_of(wide) >= 32;
  return is_integer(wide) && is_integer(narrow) && (is_unsigned(narrow) || !is_unsigned(wide));
}

/// A cast that loses nothing does not matter to the cast after it.
Value merge_casts(Value result, const Uses& /*uses*/) {
  if (!result.as<ops::Cast>()) return {};
  const Value middle = result.input(0);
  if (middle.dtype() == result.dtype()) return middle;
  if (!middle.as<ops::Cast>() || !holds_exactly(middle.dtype(), middle.input(0).dtype())) return {};
  return cast(middle.input(0), result.dtype());
}

}  // namespace

Rules algebra_rules() {
  return {rule("shrink-operands", shrink_operands),
          rule("drop-neutral", drop_neutral),
          rule("drop-double-negation", drop_double_negation),
          rule("expand-power", expand_power),
          rule("simplify-select", simplify_select),
          rule("compare-positions", compare_positions),
          rule("merge-casts", merge_casts)};
}

}  // namespace ingot
