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

/// Each place of the cache looks up the update that lands on it, so this is one pass with no scatter.
Value tensor_scatter(Call& in) {
  const Value cache = in[0];
  const int64_t axis = in.axis(cache.rank(), -2);
  Shape shape = cache.shape();
  require_rank(in[1], cache.rank(), cache.rank(), "the update");
  shape[axis] = in[1].size(axis);
  const Value update = with_shape(in[1], shape);
  const bool is_circular = in.choice("mode", {"linear", "circular"}) == "circular";
  in.require_at_most(shape[axis], cache.size(axis), "the update must be no longer than the cache");
  Value source = positions(cache, axis);
  if (in.has(2)) {
    Value first = cast(in[2], DType::i64);
    if (!is_circular) {
      // The last place that is written must exist too.
      const Value reach = size_like(first, max(shape[axis] - 1, 0));
      first = checked_indices(in, first + reach, cache.size(axis)) - reach;
    }
    source = source - along(first, 0, cache.rank());
  }
  if (is_circular) source = modulo(source, size_like(source, cache.size(axis)));
  const Value written = gather_elements(update, broadcast(source, cache.shape()), axis);
  return select(within(source, size_like(source, shape[axis])), written, cache);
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
