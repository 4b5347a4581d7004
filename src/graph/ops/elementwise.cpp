#include "graph/ops/elementwise.hpp"

#include "graph/ops/checks.hpp"

namespace ingot {

std::span<const std::string_view> names_of(Function /*function*/) {
  static constexpr std::string_view names[] = {
      "neg",        "abs",         "sign",        "floor",  "ceil",   "round",      "sqrt",   "exp",
      "expm1",      "log",         "log1p",       "erf",    "tanh",   "sigmoid",    "gelu",   "gelu_tanh",
      "sin",        "cos",         "tan",         "asin",   "acos",   "atan",       "sinh",   "cosh",
      "asinh",      "acosh",       "atanh",       "is_nan", "invert", "add",        "sub",    "mul",
      "div",        "rem",         "pow",         "min",    "max",    "bit_and",    "bit_or", "bit_xor",
      "shift_left", "shift_right", "check_index", "equal",  "less",   "less_equal", "select"};
  static_assert(std::size(names) == static_cast<size_t>(Function::select) + 1);
  return names;
}

std::string to_string(Function function) { return std::string(names_of(function)[static_cast<size_t>(function)]); }

int arity(Function function) {
  if (function == Function::select) return 3;
  return function < Function::add ? 1 : 2;
}

namespace ops {
namespace {

bool is_defined_for(Function function, DType dtype) {
  using enum Function;
  if (function >= floor && function <= is_nan) return is_float(dtype);
  if (function == invert || (function >= bit_and && function <= check_index)) return !is_float(dtype);
  return true;
}

bool is_test(Function function) {
  using enum Function;
  return function == is_nan || function == equal || function == less || function == less_equal;
}

}  // namespace

Types Elementwise::infer(const Operands& in) const {
  in.require_count(arity(function), arity(function));
  const size_t first_value = function == Function::select ? 1 : 0;
  require(first_value == 0 || in[0].dtype == DType::boolean, "a condition must be boolean, but is {}", in[0]);
  const DType dtype = in[first_value].dtype;
  require(is_defined_for(function, dtype), "{} is not defined for {}", function, dtype);

  Shape shape;
  for (size_t i = 0; i < in.size(); ++i) {
    if (i > first_value) require_same_dtype(in[first_value], in[i]);
    if (in[i].rank() == 0) continue;
    if (shape.empty()) shape = in[i].shape;
    require_rank(in[i], static_cast<int>(shape.size()), "an operand");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Dim& size = in[i].shape[axis];
      if (shape[axis] == 1) shape[axis] = size;
      require(size == 1 || size == shape[axis], "{} does not fit the shape {}", in[i], shape);
    }
  }
  return {{is_test(function) ? DType::boolean : dtype, shape}};
}

Types Cast::infer(const Operands& in) const {
  in.require_count(1, 1);
  return {{to, in[0].shape}};
}

}  // namespace ops
}  // namespace ingot
