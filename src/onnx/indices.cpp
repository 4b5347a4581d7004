#include "onnx/indices.hpp"

#include "graph/checks.hpp"
#include "graph/known_sizes.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/sources.hpp"
#include "onnx/scope.hpp"

namespace ingot::onnx {
namespace {

/// Whether the way in which the indices are made keeps them in range.
bool is_in_range(Value indices, const Dim& size) {
  const auto keeps_values = [](Value x) {
    return x.node->op.role() == Role::view || (x.as<ops::Cast>() && is_integer(x.dtype()) && bits_of(x.dtype()) >= 32);
  };
  while (keeps_values(indices)) indices = indices.input(0);
  if (indices.as<ops::Iota>()) return known_at_most(indices.size(0), size);
  if (indices.as<ops::Sort>()) return known_at_most(indices.input(0).size(-1), size);
  const auto* extreme = indices.as<ops::ArgReduce>();
  return extreme != nullptr && known_at_most(indices.input(0).size(extreme->axis), size);
}

/// The least and the greatest of indices that follow from constants or from sizes. There is at least one index.
std::optional<std::pair<Dim, Dim>> known_extremes(Value indices) {
  if (const Tensor* tensor = constant_of(indices)) {
    int64_t least = tensor->integer(0);
    int64_t greatest = least;
    for (int64_t i = 1; i < tensor->count(); ++i) {
      least = std::min(least, tensor->integer(i));
      greatest = std::max(greatest, tensor->integer(i));
    }
    return std::pair<Dim, Dim>(least, greatest);
  }
  const std::optional<Shape> known = known_sizes(indices);
  if (!known) return std::nullopt;
  std::pair extremes(known->front(), known->front());
  for (const Dim& index : *known) extremes = {min(extremes.first, index), max(extremes.second, index)};
  return extremes;
}

}  // namespace

Value checked_indices(Call& in, Value indices, const Dim& size) {
  require(is_integer(indices.dtype()), "indices must be integers, but are {}", indices.type());
  const Dim count = indices.type().count();
  if (count == 0 || is_in_range(indices, size)) return indices;
  if (const auto extremes = known_extremes(indices)) {
    for (const Dim& index : {extremes->first, extremes->second}) {
      if (index.is_constant() && size.is_constant()) check_index(index.constant(), size.constant());
    }
    in.require_at_most(-size, extremes->first, "a negative index must be at least minus the size of its axis");
    in.require_at_most(extremes->second, size - 1, "an index must be at most the last place of its axis");
    return indices;
  }
  // From an empty axis no kernel reads an index.
  if (!known_at_most(1, size)) in.require_at_most(min(count, 1), size, "an empty axis takes no index");
  return apply(Function::check_index, cast(indices, DType::i64), sizes(in.graph(), {size}, {}));
}

Value checked_gather(Call& in, Value x, Value indices, int64_t axis) {
  return gather(x, checked_indices(in, indices, x.size(axis)), axis);
}

Value checked_lengths(Call& in, Value lengths, const Dim& steps) {
  const Dim size = max(steps, 1);
  const Value last = cast(lengths, DType::i64) - 1;
  // A negative length must not pass for an index from the end.
  return checked_indices(in, select(less(last, -1), last - size_like(last, size), last), size) + 1;
}

AxisIndices::AxisIndices(Call& in, Value given, const Dim& size) : indices(given) {
  if (in.scope().session().allows_out_of_range_indices && !is_in_range(given, size)) {
    const auto extremes = given.type().count() == 0 ? std::nullopt : known_extremes(given);
    if (extremes && known_at_most(-size, extremes->first) && known_at_most(extremes->second, size - 1)) return;
    const Value place = wrapped(given, size);
    is_valid = within(place, size_like(place, size));
  } else {
    indices = checked_indices(in, given, size);
  }
}

RowsByIndex::RowsByIndex(Call& in, Value x, Value indices, int64_t batch_axes) {
  require(batch_axes >= 0 && batch_axes < indices.rank(), "the indices {} have too few axes", indices.type());
  const int64_t end = batch_axes + indices.size(-1).constant();
  rows = reshape(x, joined({product(sizes_between(x, 0, end))}, sizes_from(x, end)));
  numbers = filled(in.graph(), DType::i64, sizes_between(indices, 0, indices.rank() - 1));
  for (int64_t axis = 0; axis < end; ++axis) {
    Value index;
    if (axis < batch_axes) {
      in.require_at_most(indices.size(axis), x.size(axis), "the indices must have no larger a batch than the data");
      index = positions(numbers, axis);
    } else {
      const AxisIndices column(in, pick(indices, -1, axis - batch_axes), x.size(axis));
      if (column.is_valid) is_valid = is_valid ? is_valid & column.is_valid : column.is_valid;
      index = wrapped(column.indices, x.size(axis));
    }
    numbers = axis == 0 ? broadcast(index, numbers.shape()) : numbers * size_like(numbers, x.size(axis)) + index;
  }
}

AxisIndices element_indices(Call& in, Value x, Value indices, int64_t axis) {
  require_rank(indices, x.rank(), x.rank(), "the indices");
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    in.require_at_most(indices.size(other), x.size(other),
                       text("the indices must be no longer than the data along axis {}", other));
  }
  AxisIndices result(in, indices, x.size(axis));
  result.indices = wrapped(result.indices, x.size(axis));
  return result;
}

}  // namespace ingot::onnx
