#include "onnx/arithmetic.hpp"

#include <algorithm>

#include "graph/ops/matrix.hpp"
#include "graph/ops/ordering.hpp"

namespace ingot::onnx {
namespace {

Value summable(Value x) { return x.dtype() == DType::boolean ? cast(x, DType::i64) : x; }

}  // namespace

Value modulo(Value x, Value divisor) {
  const Value rest = x % divisor;
  if (is_unsigned(x.dtype())) return rest;
  if (scalar_of(divisor).value_or(0) > 0) return select(less(rest, 0), rest + divisor, rest);
  return select((less(rest, 0) & less(0, divisor)) | (less(0, rest) & less(divisor, 0)), rest + divisor, rest);
}

Value chain(Function function, const Values& operands) {
  require(!operands.empty(), "it needs at least one input");
  Value result = operands[0];
  for (const Value next : std::span(operands).subspan(1)) result = apply(function, result, next);
  return result;
}

Value size_like(Value like, const Dim& size) {
  if (size.is_constant() && is_float(like.dtype())) {
    return scalar(graph_of(like), like.dtype(), static_cast<double>(size.constant()));
  }
  return cast(sizes(graph_of(like), {size}, {}), like.dtype());
}

Value filled(Graph& graph, DType dtype, Shape shape, double number) {
  return broadcast(scalar(graph, dtype, number), std::move(shape));
}

Value at_least_f32(Value x) { return x.dtype() == DType::f64 ? x : cast(x, DType::f32); }

Value with_room_for_sums(Value x) { return x.dtype() == DType::f16 ? cast(x, DType::f32) : x; }

Ints axes_between(int64_t first, int64_t end) {
  Ints axes;
  for (int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Ints normalize_axes(Ints axes, int rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  return axes;
}

Shape sizes_between(Value x, int64_t first, int64_t end) {
  require(0 <= first && first <= end && end <= x.rank(), "{} has too few axes", x.type());
  return {x.shape().begin() + first, x.shape().begin() + end};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

void require_rank(Value x, int least, int most, std::string_view meaning) {
  require(x.rank() >= least, "{} must have {}{} axes, but is {}", meaning, least < most ? "at least " : "", least,
          x.type());
  require(x.rank() <= most, "{} must have {}{} axes, but is {}", meaning, least < most ? "at most " : "", most,
          x.type());
}

Value flatten(Value x) { return reshape(x, {x.type().count()}); }

Value as_scalar(Value x) { return reshape(x, {}); }

Value with_shape(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::string meaning = text("expected the shape {} for {}", shape, x.type());
  require(x.rank() == std::ssize(shape), "{}", meaning);
  for (int axis = 0; axis < x.rank(); ++axis) {
    graph_of(x).add_condition({x.size(axis), Condition::Relation::equal, shape[axis], meaning});
  }
  return reshape(x, shape);
}

Value with_length(Value list, size_t length) {
  return !list || list.type().count().is_constant() ? list : with_shape(flatten(list), {static_cast<int64_t>(length)});
}

Value insert_axis(Value x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalize_axis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Value remove_axes(Value x, const Ints& axes) {
  const Ints removed = normalize_axes(axes, x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(removed, axis) == 0) shape.push_back(x.size(axis));
  }
  return reshape(x, shape);
}

Value pick(Value x, int64_t axis, const Dim& index) { return remove_axes(slice(x, axis, index, 1), {axis}); }

Value reversed(Value x, int64_t axis) { return slice(x, axis, x.size(axis) - 1, x.size(axis), -1); }

Value stack(const Values& parts, int64_t axis) {
  Values raised;
  for (const Value part : parts) raised.push_back(insert_axis(part, axis));
  return concat(raised, axis);
}

Value along(Value vector, int64_t axis, int rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = vector.type().count();
  return reshape(vector, shape);
}

Value positions(Value x, int64_t axis) {
  axis = normalize_axis(axis, x.rank());
  return along(iota(graph_of(x), x.size(axis)), axis, x.rank());
}

Value wrapped(Value indices, const Dim& size) {
  require(is_integer(indices.dtype()), "indices must be integers, but are {}", indices.type());
  const Value wide = cast(indices, DType::i64);
  return select(less(wide, 0), wide + size_like(wide, size), wide);
}

Value element_places(Value x, Value indices, int64_t axis) {
  require_rank(indices, x.rank(), x.rank(), "the indices");
  axis = normalize_axis(axis, x.rank());
  Value place;
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis && x.size(other) == 1) continue;
    const Value index = other == axis ? indices : positions(indices, other);
    place = place ? place * size_like(place, x.size(other)) + index : index;
  }
  return place;
}

Value gather_elements(Value x, Value indices, int64_t axis) {
  return gather(flatten(x), element_places(x, indices, axis), 0);
}

Value running_sum(Value x) { return add_op(ops::Scan{}, {summable(x)}); }

Value total(Value x) { return as_scalar(reduce(Reduction::sum, summable(x), axes_between(0, x.rank()))); }

Value sorted_places(Value x, const Dim& count, bool descending) { return add_op(ops::Sort{count, descending}, {x}); }

Value segment_numbers(Value ends, const Dim& count) {
  Graph& graph = graph_of(ends);
  const Values inputs = {filled(graph, DType::i64, {count}), cast(ends, DType::i64),
                         filled(graph, DType::i64, ends.shape(), 1)};
  return running_sum(add_op(ops::Scatter{Update::add}, inputs));
}

Values unflattened(Value places, const Shape& shape) {
  Values coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    const Value size = size_like(places, shape[axis]);
    coordinates[axis] = axis == 0 ? places : places % size;
    places = places / size;
  }
  return coordinates;
}

Value resized(Value x, int64_t axis, const Dim& size, double filler) {
  axis = normalize_axis(axis, x.rank());
  if (known_at_most(size, x.size(axis))) return slice(x, axis, 0, size);
  Shape after(x.rank(), 0);
  after[axis] = size - x.size(axis);
  return pad(x, Shape(x.rank(), 0), after, filler);
}

Value matmul(Value a, Value b) {
  require(a.rank() > 0 && b.rank() > 0, "cannot multiply {} by {}: one is a scalar", a.type(), b.type());
  if (a.rank() == 1) return remove_axes(matmul(insert_axis(a, 0), b), {b.rank() == 1 ? -1 : -2});
  if (b.rank() == 1) return remove_axes(matmul_transposed(a, insert_axis(b, 0)), {-1});
  return matmul_transposed(a, move_axis(b, -1, -2));
}

Value matmul_transposed(Value a, Value b) {
  const int rank = std::max(a.rank(), b.rank());
  a = raise_rank(a, rank);
  b = raise_rank(b, rank);
  if (sizes_between(b, 0, rank - 2) == Shape(rank - 2, 1)) {
    return add_op(ops::MatMul{}, {a, reshape(b, sizes_from(b, rank - 2))});
  }
  const Shape batch = broadcast_shapes(graph_of(a), sizes_between(a, 0, rank - 2), sizes_between(b, 0, rank - 2));
  const auto fitted = [&](Value x) {
    Shape shape = x.shape();
    for (size_t axis = 0; axis < batch.size(); ++axis) {
      if (shape[axis] != 1) shape[axis] = batch[axis];
    }
    return broadcast(x, shape);
  };
  return add_op(ops::MatMul{}, {fitted(a), fitted(b)});
}

}  // namespace ingot::onnx
