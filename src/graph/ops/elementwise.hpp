#pragma once

#include "graph/op.hpp"

namespace ingot {

/// Engine files store these by name.
enum class Function : uint8_t {
  // One operand.
  neg,
  abs,
  sign,
  floor,
  ceil,
  round,  ///< Halves go to the even neighbour.
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  erf,
  tanh,
  sigmoid,
  gelu,
  gelu_tanh,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  is_nan,
  invert,  ///< Logical for booleans and bitwise for integers, as are bit_and, bit_or and bit_xor.
  // Two operands. Integers wrap round.
  add,
  sub,
  mul,
  div,  ///< Integers round towards zero, and give 0 for a divisor of 0.
  rem,  ///< Has the dividend's sign. Integers give 0 for a divisor of 0.
  pow,
  min,  ///< NaN wins, as it does in max.
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< Shifting by the width or more shifts every bit out.
  shift_right,
  check_index,  ///< The first operand. The run fails unless that lies in [-size, size), the second being the size.
  equal,
  less,
  less_equal,
  // Three: a condition and two choices.
  select,
};

std::span<const std::string_view> names_of(Function);
std::string to_string(Function function);
int arity(Function function);

namespace ops {

/// Operands have one element type. Each is a scalar of rank 0, or has the result's rank, and then each of its sizes is
/// the result's or the constant 1. Any other broadcast is a Broadcast op: `apply` in graph/build.hpp adds them.
struct Elementwise {
  static constexpr std::string_view name = "elementwise";
  static constexpr Role role = Role::elementwise;
  Function function = Function::add;

  Fields fields() { return {{1, "function", EnumField(function)}}; }
  Types infer(const Operands& in) const;
  static Dim flops(const Types& /*in*/, const Types& out) { return out[0].count(); }
};

/// Floats round to nearest even, and towards zero when they become integers. Integers wrap round.
struct Cast {
  static constexpr std::string_view name = "cast";
  static constexpr Role role = Role::elementwise;
  DType to = DType::f32;

  Fields fields() { return {{1, "to", EnumField(to)}}; }
  Types infer(const Operands& in) const;
};

}  // namespace ops
}  // namespace ingot
