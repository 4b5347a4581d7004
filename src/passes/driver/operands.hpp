#pragma once

#include <optional>

#include "graph/build.hpp"
#include "passes/driver/rewrite.hpp"

// Small questions about values that several families of rules ask.
namespace ingot {

/// Whether an Elementwise op with this function makes `value`.
bool is_a(Function function, Value value);

/// Whether the op multiplies matrices: a product, a convolution, attention or a recurrent layer.
bool is_matrix_op(const Op& op);

/// Whether a Normalize over the last axis alone makes `value`.
bool is_norm_of_rows(Value value);

/// Whether every row of an elementwise op gets the same elements of this operand, as it does of a gain or a bias.
bool is_by_column(Value operand);

/// Whether a Reshape that leaves the last two axes as they are makes `value`.
bool keeps_matrices(Value value);

/// Whether a Transpose of the last two axes alone makes `value`.
bool swaps_last_axes(Value value);

/// The shape of `value`, with rows of another length.
Shape with_last_size(Value value, const Dim& size);

/// The same op on other inputs.
Value redo(Value value, const Values& inputs);

/// The same, with the origins of `value` alone, so that it takes no pin or range from the node that a rule replaces.
Value redo_as_its_layer(Value value, const Values& inputs);

/// The nearest value, from `value` back, that no view op makes. It gives up on long chains.
Value behind_views(Value value);

/// The values that lead from `source` to `ends`, in order and with both. It is empty if there are more than a few
/// dozen, or if anything else reads one of them, the ends' one reader aside.
Values values_between(Value source, const Values& ends, const Uses& uses);

/// The number in every element of a constant, or of a view of one.
std::optional<double> uniform_value(Value value);

/// The input of a Broadcast, if an elementwise op could take it as it is; else `value`.
Value unbroadcast(Value value);

/// Of the operands of an elementwise op or a Concat, the one whose layout the others should follow: the last computed
/// of those that are neither constant nor broadcast. Null if there is none.
Value leading_operand(Value result, const Uses& uses);

/// `operand` broadcasts against the shape `from`. This makes it broadcast in the same way against `to`, a reshape of
/// `from`. Where `to` merges an axis that is broadcast with one that is not, the operand grows.
Value reshape_operand(Value operand, const Shape& from, const Shape& to);

/// If `indices` are an Iota, or a sum of two that are seen through views, they are evenly spaced along each axis and
/// never negative. This then gives a number that none exceeds.
std::optional<Dim> largest_of_even_indices(Value indices);

/// A value times a number.
struct Scaled {
  Value value;
  double factor = 1;
};

/// Nothing unless `value` is a float times, or divided by, a scalar constant, and the factor is finite and not zero.
std::optional<Scaled> as_scaled(Value value);

}  // namespace ingot
