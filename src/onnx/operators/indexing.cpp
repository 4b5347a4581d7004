#include <algorithm>
#include <limits>

#include "graph/ops/movement.hpp"
#include "graph/view.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

/// A bound of a slice, counted from the front and clamped to [low, high].
Dim slice_bound(Call& in, const Dim& given, const Dim& size, const Dim& low, const Dim& high) {
  // Exporters write "as far as it goes" as the limit of int32 or int64.
  constexpr int64_t far = std::numeric_limits<int32_t>::max();
  if (given.is_constant() && (given.constant() >= far || given.constant() <= -far) && !size.is_constant()) {
    const int64_t reach = std::clamp(given.constant(), -2 * largest_symbol, 2 * largest_symbol);
    if (std::abs(reach) < largest_symbol)
      in.require_at_most(size, std::abs(reach), "the axis must end within the slice");
    return reach > 0 ? high : min(low, high);
  }
  const Dim is_negative = known_at_most(0, given) ? 0 : known_at_most(given, -1) ? 1 : min(max(-given, 0), 1);
  const Dim from_front = max(given + is_negative * size, low);
  return min(from_front, high);
}

/// A Slice's starts and ends. If nothing fixes how many there are, they are filled up to slice every axis.
std::pair<Shape, Shape> slice_bounds(Call& in, Value axes) {
  const Value starts = in.has("starts") ? in.input_or_attribute(1, "starts") : in[1];
  const Value ends = in.has("ends") ? in.input_or_attribute(2, "ends") : in[2];
  const auto of_length = [&](size_t length) {
    return std::pair{in.signed_sizes(with_length(starts, length)), in.signed_sizes(with_length(ends, length))};
  };
  if (axes) return of_length(in.fixed(axes, "the axes").size());
  for (const Value list : {starts, ends, in.optional(4)}) {
    if (list && list.type().count().is_constant()) return of_length(list.type().count().constant());
  }
  const Dim count = starts.type().count();
  in.require_equal(count, ends.type().count(), "the starts and the ends must be equally many");
  in.require_at_most(count, in[0].rank(), "it must have at most one start for each axis");
  const auto filled_up = [&](Value list, double filler) {
    return in.signed_sizes(resized(cast(flatten(list), DType::i64), 0, in[0].rank(), filler));
  };
  return {filled_up(starts, 0), filled_up(ends, largest_symbol)};
}

Value import_slice(Call& in) {
  const Value x = in[0];
  const Value given_axes = in.input_or_attribute(3, "axes");
  const auto [starts, ends] = slice_bounds(in, given_axes);
  const Ints axes = given_axes ? in.fixed(given_axes, "the axes") : axes_between(0, std::ssize(starts));
  const Ints steps = in.has(4) ? in.fixed(in[4], "the steps") : Ints(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "the starts {}, ends {}, axes {} and steps {} must be equally many", starts, ends, axes, steps);

  ops::Slice op = {Shape(x.rank(), 0), Ints(x.rank(), 1), x.shape()};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = normalize_axis(axes[i], x.rank());
    const int64_t step = std::clamp(steps[i], -largest_symbol, largest_symbol);
    require(step != 0, "a step must not be 0");
    const Dim& size = x.size(axis);
    const Dim high = step > 0 ? size : size - 1;
    const Dim start = slice_bound(in, starts[i], size, 0, high);
    // In onnxruntime the largest integer means "to the end" in either direction.
    const bool is_open = step < 0 && (ends[i] == INT32_MAX || ends[i] == INT64_MAX);
    const Dim end = slice_bound(in, is_open ? -INT64_MAX : ends[i], size, step > 0 ? 0 : -1, high);
    op.shape[axis] = max(ceil_div(step > 0 ? end - start : start - end, std::abs(step)), 0);
    // An empty slice may start anywhere, so a start that is given as a number need not be clamped to the size.
    const bool keeps_start = step > 0 && starts[i].is_constant() && known_at_most(0, starts[i]) &&
                             known_at_most(starts[i], std::numeric_limits<int32_t>::max() - 1);
    op.starts[axis] = keeps_start ? starts[i] : start;
    op.steps[axis] = op.shape[axis] == 1 ? 1 : step;
  }
  const bool whole = op.shape == x.shape() && op.starts == Shape(x.rank(), 0) && op.steps == Ints(x.rank(), 1);
  return whole ? x : add_op(op, {x});
}

/// Pads one axis with copies of its own elements. What a negative pad crops is not copied.
Value pad_from_inside(Value x, int64_t axis, Dim before, Dim after, std::string_view mode) {
  const Dim padded = max(x.size(axis) + before + after, 0);
  x = slice(x, axis, max(-before, 0), x.size(axis) - max(-before, 0) - max(-after, 0));
  before = max(before, 0);
  after = max(after, 0);
  if (before == 0 && after == 0) return x;
  const Dim& size = x.size(axis);
  Value place = iota(graph_of(x), padded);
  place = place - size_like(place, before);
  if (mode == "wrap") return gather(x, modulo(place, size_like(place, size)), axis);
  const Value last = size_like(place, size - 1);
  if (mode == "edge") return gather(x, clamp(place, 0, last), axis);
  return gather(x, last - abs(abs(place) % size_like(place, 2 * (size - 1)) - last), axis);
}

Value import_pad(Call& in) {
  Value x = in[0];
  const std::string_view mode = in.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Ints axes = in.has(3) ? normalize_axes(in.fixed(in[3], "the axes"), x.rank()) : axes_between(0, x.rank());
  const Shape amounts =
      in.signed_sizes(with_length(in.has("pads") ? in.input_or_attribute(1, "pads") : in[1], 2 * axes.size()));
  require(amounts.size() == 2 * axes.size(), "expected {} pads, but found {}", 2 * axes.size(), amounts);
  ops::Pad op = {Shape(x.rank(), 0), Shape(x.rank(), 0)};
  for (size_t i = 0; i < axes.size(); ++i) {
    op.before[axes[i]] = amounts[i];
    op.after[axes[i]] = amounts[i + axes.size()];
  }
  if (mode == "constant") {
    const bool has_filler = in.has(2) && in[2].type().count() != 0;
    return has_filler ? add_op(op, {x, as_scalar(in[2])}) : pad(x, op.before, op.after, in.number("value", 0));
  }
  for (const int64_t axis : axes) x = pad_from_inside(x, axis, op.before[axis], op.after[axis], mode);
  return x;
}

Value center_crop_pad(Call& in) {
  const Value x = in[0];
  const Ints axes = normalize_axes(in.integers("axes", axes_between(0, x.rank())), x.rank());
  const Shape wanted = in.sizes(in[1]);
  require(wanted.size() == axes.size(), "expected {} sizes, but found {}", axes.size(), wanted);
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim extra = wanted[i] - x.size(axes[i]);
    before[axes[i]] = floor_div(max(extra, 0), 2) - floor_div(max(-extra, 0), 2);
    after[axes[i]] = extra - before[axes[i]];
  }
  return pad(x, before, after);
}

/// Clears what indices out of range chose. `is_valid` may be null, and its axes are those of `chosen` from `first` on.
Value zero_where_invalid(Value chosen, Value is_valid, int64_t first) {
  if (!is_valid) return chosen;
  const Shape after(chosen.rank() - first - is_valid.rank(), 1);
  return select(reshape(is_valid, joined(is_valid.shape(), after)), chosen, 0);
}

Value import_gather(Call& in) {
  const Value x = in[0];
  const int64_t axis = in.axis(x.rank(), 0);
  const auto [indices, is_valid] = AxisIndices(in, in[1], x.size(axis));
  const Tensor* known = constant_of(indices);
  if (!known || known->count() != 1 || is_valid) return zero_where_invalid(gather(x, indices, axis), is_valid, axis);

  // One known index is a view, which costs nothing.
  const int64_t index = known->integer(0);
  const Value one = slice(x, axis, index < 0 ? x.size(axis) + index : index, 1);
  return reshape(one, joined(joined(sizes_between(x, 0, axis), in[1].shape()), sizes_from(x, axis + 1)));
}

/// The first of the last axes along which the indices only repeat, and span all of `x`. It is the rank if none does.
int first_repeated_axis(Value x, Value indices, int64_t axis) {
  const std::optional<View> view = indices.rank() == x.rank() ? view_of(indices) : std::nullopt;
  const auto repeats = [&](int along) {
    return view->strides[along] == 0 && indices.size(along) == x.size(along) && known_at_most(2, x.size(along));
  };
  int first = x.rank();
  while (view && first - 1 > axis && repeats(first - 1)) --first;
  return first;
}

/// PyTorch's `gather` takes whole rows by expanding its indices along them. One index is enough for each row.
Value import_gather_elements(Call& in) {
  const Value x = in[0];
  const int64_t axis = in.axis(x.rank(), 0);
  const int first = first_repeated_axis(x, in[1], axis);
  Value given = in[1];
  Value first_elements = x;
  for (int repeated = x.rank() - 1; repeated >= first; --repeated) {
    given = pick(given, repeated, 0);
    first_elements = pick(first_elements, repeated, 0);
  }
  const auto [indices, is_valid] = element_indices(in, first_elements, given, axis);
  const Value rows = reshape(x, joined({first_elements.type().count()}, sizes_from(x, first)));
  return zero_where_invalid(gather(rows, element_places(first_elements, indices, axis), 0), is_valid, 0);
}

Value gather_nd(Call& in) {
  const RowsByIndex chosen(in, in[0], in[1], in.integer("batch_dims", 0));
  return zero_where_invalid(gather(chosen.rows, chosen.numbers, 0), chosen.is_valid, 0);
}

Value trilu(Call& in) {
  const Value x = in[0];
  const Value diagonal = positions(x, -1) - positions(x, -2);
  const Value k = in.has(1) ? as_scalar(in[1]) : size_like(diagonal, 0);
  return select(in.flag("upper", true) ? less_equal(k, diagonal) : less_equal(diagonal, k), x, 0);
}

Value reverse_sequence(Call& in) {
  const Value x = in[0];
  const int64_t time_axis = in.integer("time_axis", 0);
  const Value step = positions(x, time_axis);
  const Value lengths = along(checked_lengths(in, in[1], x.size(time_axis)), in.integer("batch_axis", 1), x.rank());
  return gather_elements(x, broadcast(select(less(step, lengths), lengths - 1 - step, step), x.shape()), time_axis);
}

constexpr Operator indexing_table[] = {
    {"CenterCropPad", center_crop_pad, 2, "axes"},
    {"Gather", import_gather, 2, "axis"},
    {"GatherElements", import_gather_elements, 2, "axis"},
    {"GatherND", gather_nd, 2, "batch_dims"},
    {"Pad", import_pad, 4, "mode pads value"},
    {"ReverseSequence", reverse_sequence, 2, "batch_axis time_axis"},
    {"Slice", import_slice, 5, "axes ends starts"},
    {"Trilu", trilu, 2, "upper"},
};

}  // namespace

Operators indexing_operators() { return indexing_table; }

}  // namespace ingot::onnx
