#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/reductions.hpp"

// Arithmetic on values: each function adds nodes to its operands' graph, and none for a step that would change nothing.
// Small integer tensors are computed on the spot, as sizes. Here an axis may be negative, to count from the end.
namespace ingot {

Value constant(Graph& graph, Tensor value);
Value scalar(Graph& graph, DType dtype, double value);
/// A Constant if every value is one, else Sizes.
Value sizes(Graph& graph, const Shape& values, Ints shape, DType dtype = DType::i64);
Value iota(Graph& graph, const Dim& size);

/// Null unless `value` is a Constant.
const Tensor* constant_of(Value value);
/// The number in a constant of one element, seen through views.
std::optional<double> scalar_of(Value value);

/// Adds an op that has one result. `inputs` is not empty.
Value add_op(const Op& op, const Values& inputs);

/// Checks the range and makes the axis non-negative.
int64_t normalize_axis(int64_t axis, int rank);
/// NumPy's rule. Sizes that may or may not fit leave a condition in the graph.
Shape broadcast_shapes(Graph& graph, const Shape& a, const Shape& b);

Value reshape(Value x, Shape shape);
/// Puts axes of size 1 in front.
Value raise_rank(Value x, int rank);
Value transpose(Value x, Ints order);
Value move_axis(Value x, int64_t from, int64_t to);
Value slice(Value x, int64_t axis, const Dim& start, const Dim& size, int64_t step = 1);
Value broadcast(Value x, Shape shape);
Value concat(const Values& parts, int64_t axis);
Value pad(Value x, Shape before, Shape after, double filler = 0);
Value gather(Value x, Value indices, int64_t axis);
Value cast(Value x, DType dtype);
/// The axes stay, with size 1.
Value reduce(Reduction reduction, Value x, Ints axes);

/// Broadcasts as NumPy does.
Value apply(Function function, Values operands);

/// A value, or a number that takes the other operand's element type.
class Operand {
 public:
  Operand(Value value) : value_(value) {}      // NOLINT(google-explicit-constructor)
  Operand(double number) : number_(number) {}  // NOLINT(google-explicit-constructor)

  Value beside(const Operand& other) const;

 private:
  Value value_;
  double number_ = 0;
};

Value apply(Function function, const Operand& a, const Operand& b);
Value select(Value condition, const Operand& if_true, const Operand& if_false);

inline Value operator+(const Operand& a, const Operand& b) { return apply(Function::add, a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return apply(Function::sub, a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return apply(Function::mul, a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return apply(Function::div, a, b); }
inline Value operator-(Value x) { return apply(Function::neg, {x}); }
inline Value minimum(const Operand& a, const Operand& b) { return apply(Function::min, a, b); }
inline Value maximum(const Operand& a, const Operand& b) { return apply(Function::max, a, b); }
inline Value equal(const Operand& a, const Operand& b) { return apply(Function::equal, a, b); }
inline Value less(const Operand& a, const Operand& b) { return apply(Function::less, a, b); }
inline Value less_equal(const Operand& a, const Operand& b) { return apply(Function::less_equal, a, b); }
inline Value abs(Value x) { return apply(Function::abs, {x}); }
inline Value sqrt(Value x) { return apply(Function::sqrt, {x}); }
inline Value exp(Value x) { return apply(Function::exp, {x}); }
inline Value log(Value x) { return apply(Function::log, {x}); }
inline Value tanh(Value x) { return apply(Function::tanh, {x}); }
inline Value sigmoid(Value x) { return apply(Function::sigmoid, {x}); }

}  // namespace ingot
