#include "graph/ops/decoding.hpp"
#include "graph/ops/ordering.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

/// Of a row and the updates that land on it. Integers round down.
Value scattered_mean(Value rows, Value numbers, Value updates) {
  const auto wide = [](Value x) { return is_float(x.dtype()) ? at_least_f32(x) : cast(x, DType::i64); };
  const auto ones = [](Value x) { return filled(graph_of(x), DType::i64, {x.size(0)}, 1); };
  const Value sums = add_op(ops::Scatter{Update::add}, {wide(rows), numbers, wide(updates)});
  const Value counts = along(
      cast(add_op(ops::Scatter{Update::add}, {ones(rows), numbers, ones(numbers)}), sums.dtype()), 0, sums.rank());
  return cast((is_float(sums.dtype()) ? sums : sums - modulo(sums, counts)) / counts, rows.dtype());
}

Value scattered(Call& in, Value rows, Value numbers, Value updates) {
  const std::string_view name = in.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (name == "mean") return scattered_mean(rows, numbers, updates);
  using enum Update;
  const Update update = name == "add" ? add : name == "mul" ? mul : name == "min" ? min : name == "max" ? max : replace;
  return add_op(ops::Scatter{update}, {rows, numbers, updates});
}

/// The core op skips a negative place. `is_valid` may be null.
Value skipped_where_invalid(Value places, Value is_valid) {
  return flatten(is_valid ? select(is_valid, places, -1) : places);
}

Value scatter_elements(Call& in) {
  const Value x = in[0];
  const int64_t axis = in.axis(x.rank(), 0);
  const auto [indices, is_valid] = element_indices(in, x, in[1], axis);
  const Value places = skipped_where_invalid(element_places(x, indices, axis), is_valid);
  return reshape(scattered(in, flatten(x), places, flatten(with_shape(in[2], indices.shape()))), x.shape());
}

Value scatter_nd(Call& in) {
  // The ranks say how long each index is, even if its size is not fixed.
  const Dim depth = in[0].rank() + in[1].rank() - 1 - in[2].rank();
  const Value indices = with_shape(in[1], joined(sizes_between(in[1], 0, in[1].rank() - 1), {depth}));
  const auto [rows, numbers, is_valid] = RowsByIndex(in, in[0], indices, 0);
  const Value updates = reshape(in[2], joined({numbers.type().count()}, sizes_from(rows, 1)));
  return reshape(scattered(in, rows, skipped_where_invalid(numbers, is_valid), updates), in[0].shape());
}

Value tensor_scatter(Call& in) {
  const Value cache = in[0];
  const int64_t axis = in.axis(cache.rank(), -2);
  Shape shape = cache.shape();
  require_rank(in[1], cache.rank(), cache.rank(), "the update");
  shape[axis] = in[1].size(axis);
  const Value update = with_shape(in[1], shape);
  const Dim& length = cache.size(axis);
  in.require_at_most(shape[axis], length, "the update must be no longer than the cache");

  const Value first =
      in.has(2) ? along(cast(in[2], DType::i64), 0, static_cast<int>(axis) + 1) : scalar(in.graph(), DType::i64, 0);
  Value places = first + iota(in.graph(), shape[axis]);
  if (in.choice("mode", {"linear", "circular"}) == "circular") {
    places = modulo(places, size_like(first, length));
  } else if (in.has(2)) {
    // If the last place does not exist, the run fails, and writes none of that sample's.
    const Value last = checked_indices(in, first + size_like(first, max(shape[axis] - 1, 0)), length);
    places = select(equal(last - size_like(first, max(shape[axis] - 1, 0)), first), places, -1);
  }
  const Shape front = sizes_between(cache, 0, axis);
  const Dim inner = product(sizes_from(cache, axis + 1));
  const Dim rows = product(front) * shape[axis];
  in.require_at_most(product(front) * length, INT32_MAX, "the cache has too many rows");
  const Value starts = reshape(iota(in.graph(), product(front)), joined(front, {1})) * size_like(first, length);
  const Value slots = select(within(places, size_like(first, length)), starts + places, -1);
  const Values inputs = {reshape(cache, {product(front) * length, inner}), reshape(cast(slots, DType::i32), {rows}),
                         reshape(update, {rows, inner})};
  return reshape(add_op(ops::Write{}, inputs), cache.shape());
}

constexpr Operator scattering_table[] = {
    {"Scatter", scatter_elements, 3, "axis"},
    {"ScatterElements", scatter_elements, 3, "axis reduction"},
    {"ScatterND", scatter_nd, 3, "reduction"},
    {"TensorScatter", tensor_scatter, 3, "axis mode"},
};

}  // namespace

Operators scattering_operators() { return scattering_table; }

}  // namespace ingot::onnx
