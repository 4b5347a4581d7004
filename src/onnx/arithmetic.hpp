#pragma once

#include <limits>

#include "base/error.hpp"
#include "graph/build.hpp"

// More of graph/build.hpp's arithmetic, for importers. Index arithmetic is cheap: it fuses into the gather that uses
// it.
namespace ingot::onnx {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline Graph& graph_of(Value value) { return *value.node->graph; }

inline Value inverted(Value x) { return apply(Function::invert, {x}); }
inline Value operator&(const Operand& a, const Operand& b) { return apply(Function::bit_and, a, b); }
inline Value operator|(const Operand& a, const Operand& b) { return apply(Function::bit_or, a, b); }
inline Value operator%(const Operand& a, const Operand& b) { return apply(Function::rem, a, b); }
inline Value floor(Value x) { return apply(Function::floor, {x}); }
inline Value ceil(Value x) { return apply(Function::ceil, {x}); }
inline Value round(Value x) { return apply(Function::round, {x}); }
inline Value clamp(Value x, const Operand& low, const Operand& high) { return minimum(maximum(x, low), high); }
/// Whether 0 <= x < end.
inline Value within(Value x, const Operand& end) { return less_equal(0, x) & less(x, end); }
/// The remainder that has the divisor's sign.
Value modulo(Value x, Value divisor);
/// A function of two operands, applied from the first of `operands` to the last.
Value chain(Function function, const Values& operands);

/// A size as a scalar of `like`'s graph and element type.
Value size_like(Value like, const Dim& size);
Value filled(Graph& graph, DType dtype, Shape shape, double number = 0);
/// Widens f16 and narrower floats, for arithmetic that needs the range or the digits.
Value at_least_f32(Value x);

/// Widens f16, whose sums and squares may overflow on the way to a result that fits.
Value with_room_for_sums(Value x);

/// first, first + 1, ..., end - 1.
Ints axes_between(int64_t first, int64_t end);
Ints normalize_axes(Ints axes, int rank);
/// The sizes of axes `first` to `end` - 1.
Shape sizes_between(Value x, int64_t first, int64_t end);
inline Shape sizes_from(Value x, int64_t first) { return sizes_between(x, first, x.rank()); }
Shape joined(Shape front, const Shape& back);
void require_rank(Value x, int least, int most, std::string_view meaning);

Value flatten(Value x);
/// `x`, which has one element, with rank 0.
Value as_scalar(Value x);
/// `x` under sizes that must equal its own, though that may not be known until a run.
Value with_shape(Value x, const Shape& shape);
/// A list whose length an operator implies, though the model may leave it free. It may be null.
Value with_length(Value list, size_t length);
Value insert_axis(Value x, int64_t axis);
/// The axes have size 1.
Value remove_axes(Value x, const Ints& axes);
/// The slice at `index`, without that axis.
Value pick(Value x, int64_t axis, const Dim& index);
Value reversed(Value x, int64_t axis);
Value stack(const Values& parts, int64_t axis);
inline Value channels_last(Value x) { return move_axis(x, 1, -1); }
inline Value channels_first(Value x) { return move_axis(x, -1, 1); }

/// A vector, laid along one axis of a tensor of this rank so that it broadcasts.
Value along(Value vector, int64_t axis, int rank);
/// Each element's own index along `axis`, ready to broadcast over `x`.
Value positions(Value x, int64_t axis);
/// As i64, and a negative one counts from the end.
Value wrapped(Value indices, const Dim& size);
/// Where in the flattened `x` are the elements with `indices` along `axis`, and their own places along the others.
Value element_places(Value x, Value indices, int64_t axis);
/// ONNX's GatherElements, for indices that are not negative.
Value gather_elements(Value x, Value indices, int64_t axis);

/// Along the last axis, element i is the sum of elements 0 to i. Booleans are counted, as i64.
Value running_sum(Value x);
/// The sum of all the elements, as a scalar. Booleans are counted, as i64.
Value total(Value x);
/// Along the last axis, the places of the first `count` elements in a stable order.
Value sorted_places(Value x, const Dim& count, bool descending = false);
/// For each of `count` places, the number of the segment that it lies in. `ends` is a rising vector of integers.
Value segment_numbers(Value ends, const Dim& count);
/// For each axis of `shape`, the coordinates of these places in a flattened tensor.
Values unflattened(Value places, const Shape& shape);
/// Crops the axis to this size, or pads its end.
Value resized(Value x, int64_t axis, const Dim& size, double filler = 0);

/// NumPy's matmul.
Value matmul(Value a, Value b);
/// a[..., M, K] times the transpose of b[..., N, K], with the leading axes broadcast.
Value matmul_transposed(Value a, Value b);

}  // namespace ingot::onnx
