#include "graph/ops/ordering.hpp"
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

/// An index outside its axis is skipped, where it would otherwise land in a neighbouring row.
Value scatter_along(Call& in, Value x, Value indices, Value updates, int64_t axis) {
  const Value inside = within(indices, size_like(indices, x.size(axis)));
  const Value places = select(inside, element_places(x, indices, axis), -1);
  return reshape(scattered(in, flatten(x), flatten(places), flatten(with_shape(updates, indices.shape()))), x.shape());
}

Value scatter_elements(Call& in) {
  const int64_t axis = in.axis(in[0].rank(), 0);
  return scatter_along(in, in[0], wrapped(in[1], in[0].size(axis)), in[2], axis);
}

Value scatter_nd(Call& in) {
  // The ranks say how long each index is, even if its size is not fixed.
  const Dim depth = in[0].rank() + in[1].rank() - 1 - in[2].rank();
  const Value indices = with_shape(in[1], joined(sizes_between(in[1], 0, in[1].rank() - 1), {depth}));
  const auto [rows, numbers] = rows_by_index(in[0], indices, 0);
  const Value updates = reshape(in[2], joined({numbers.type().count()}, sizes_from(rows, 1)));
  return reshape(scattered(in, rows, flatten(numbers), updates), in[0].shape());
}

/// Each place of the cache looks up the update that lands on it, so this is one pass with no scatter.
Value tensor_scatter(Call& in) {
  const Value cache = in[0];
  const int64_t axis = in.axis(cache.rank(), -2);
  Shape shape = cache.shape();
  require_rank(in[1], cache.rank(), cache.rank(), "the update");
  shape[axis] = in[1].size(axis);
  const Value update = with_shape(in[1], shape);
  Value source = positions(cache, axis);
  if (in.has(2)) source = source - along(in[2], 0, cache.rank());
  if (in.choice("mode", {"linear", "circular"}) == "circular") {
    source = modulo(source, size_like(source, cache.size(axis)));
  }
  const Value written = gather_elements(update, broadcast(source, cache.shape()), axis);
  return select(within(source, size_like(source, shape[axis])), written, cache);
}

constexpr Operator scattering_table[] = {
    {"Scatter", scatter_elements, 3, "axis"},
    {"ScatterElements", scatter_elements, 3, "axis reduction", "An index that is out of range is skipped."},
    {"ScatterND", scatter_nd, 3, "reduction"},
    {"TensorScatter", tensor_scatter, 3, "axis mode"},
};

}  // namespace

Operators scattering_operators() { return scattering_table; }

}  // namespace ingot::onnx
