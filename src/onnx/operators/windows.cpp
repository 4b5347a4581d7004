#include <algorithm>

#include "graph/ops/ordering.hpp"
#include "graph/ops/sources.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"
#include "onnx/sliding.hpp"

namespace ingot::onnx {
namespace {

/// The core op's kernel has a fixed size. This gathers the input under each tap (im2col), and multiplies that.
Value conv_with_free_kernel(Call& in) {
  const Value x = in[0];
  require_rank(x, in[1].rank(), in[1].rank(), "the input");
  const Shape input = sizes_from(x, 2);
  const Window steps = read_steps(in, Ints(input.size(), 1));
  Value columns = x;
  Shape output;
  for (int axis = 0; axis < std::ssize(input); ++axis) {
    const Dim& taps = in[1].size(axis + 2);
    const AxisPlaces places = read_places(in, input, axis, (taps - 1) * steps.dilations[axis] + 1, steps.strides[axis]);
    // By now the columns are [batch, channels, taps so far..., this axis, later axes..., places so far...].
    Shape before(columns.rank(), 0);
    Shape after(columns.rank(), 0);
    before[axis + 2] = places.before;
    after[axis + 2] = places.after;
    const Value tap = iota(in.graph(), taps) * static_cast<double>(steps.dilations[axis]);
    const Value start = iota(in.graph(), places.count) * static_cast<double>(steps.strides[axis]);
    columns = move_axis(gather(pad(columns, before, after), insert_axis(tap, 1) + start, axis + 2), axis + 3, -1);
    output.push_back(places.count);
  }
  const Dim groups = in.integer("group", 1);
  const Dim depth = product(sizes_from(in[1], 1));
  in.require_equal(x.size(1), in[1].size(1) * groups, "the input must have as many channels as the weights take");
  const Value products = matmul(reshape(in[1], {groups, floor_div(in[1].size(0), groups), depth}),
                                reshape(columns, {x.size(0), groups, depth, product(output)}));
  const Value y = reshape(products, joined({x.size(0), in[1].size(0)}, output));
  return in.has(2) ? y + along(in[2], 1, y.rank()) : y;
}

Value conv(Call& in) {
  require_rank(in[1], 3, 64, "the weights");
  const bool is_fixed =
      !in.integers("kernel_shape", Ints()).empty() || std::ranges::all_of(sizes_from(in[1], 2), &Dim::is_constant);
  return is_fixed ? channels_first(convolve(in, in[0], in[1], in.optional(2))) : conv_with_free_kernel(in);
}

/// From [C, N / groups, taps...] to the core's [N, taps..., C / groups].
Value transposed_weights(Value weights, int64_t groups) {
  const Dim depth = floor_div(weights.size(0), groups);
  const Value grouped = move_axis(reshape(weights, joined({groups, depth}, sizes_from(weights, 1))), 1, -1);
  return reshape(grouped, joined({weights.size(1) * groups}, sizes_from(grouped, 2)));
}

Value conv_transpose(Call& in) {
  const Value x = in[0];
  Window window = read_steps(in, taps_of(in, in[1]));
  const size_t axes = window.taps.size();
  require_rank(x, in[1].rank(), in[1].rank(), "the input");
  const std::string_view auto_pad = auto_pad_of(in);
  const Ints pads = per_axis(in, "pads", 2 * axes, 0);
  const Ints extra = per_axis(in, "output_padding", axes, 0);
  const Ints wanted = in.integers("output_shape", Ints());
  require(wanted.empty() || wanted.size() >= axes, "output_shape {} has too few sizes", wanted);

  for (size_t axis = 0; axis < axes; ++axis) {
    const Dim& size = x.shape()[axis + 2];
    const Dim full = (size - 1) * window.strides[axis] + extent_of(window, axis) + extra[axis];
    if (wanted.empty() && !auto_pad.starts_with("SAME")) {
      window.pads.emplace_back(pads[axis]);
      window.output.push_back(full - pads[axis] - pads[axis + axes]);
      continue;
    }
    window.output.push_back(wanted.empty() ? size * window.strides[axis] : wanted[wanted.size() - axes + axis]);
    const Dim total = max(full - window.output.back(), 0);
    window.pads.push_back(auto_pad == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2));
  }
  const int64_t groups = in.integer("group", 1);
  Values inputs = {channels_last(x), transposed_weights(in[1], groups)};
  if (in.has(2)) inputs.push_back(in[2]);
  return channels_first(add_op(ops::Conv{window, groups, true}, inputs));
}

Sliding pooling(Call& in) { return read_sliding(in, sizes_from(in[0], 2), in.integers("kernel_shape"), true); }

Value pooled(Value x, const Sliding& sliding, Reduction reduction) {
  return add_op(ops::Pool{sliding.window, reduction}, {channels_last(x)});
}

/// Slides the window along one axis of `x`. Returns the coordinate of the first maximum under each.
Value first_maxima_along(Value x, const Sliding& sliding, int axis) {
  const Window& window = sliding.window;
  const Value tap = iota(graph_of(x), window.taps[axis]);
  const auto number = [&](const Dim& size) { return size_like(tap, size); };
  const Value dilation = number(window.dilations[axis]);
  const Value starts =
      iota(graph_of(x), window.output[axis]) * number(window.strides[axis]) - number(window.pads[axis]);
  // A tap in the padding repeats the nearest one inside.
  const auto coordinate = [&](Value start, Value chosen) {
    const Value first = (maximum(-start, 0) + dilation - 1) / dilation;
    return start + clamp(chosen, first, (number(sliding.input[axis] - 1) - start) / dilation) * dilation;
  };
  const Value candidates = gather(x, coordinate(insert_axis(starts, 1), tap), axis + 2);
  const Value best = remove_axes(add_op(ops::ArgReduce{axis + 3}, {candidates}), {axis + 3});
  return coordinate(along(starts, axis + 2, x.rank()), best);
}

/// The place in the flattened input of the first maximum under each window. Taking the axes one at a time keeps the
/// work in proportion to the window's side, and not to its area.
Value places_of_maxima(Call& in, const Sliding& sliding, Value maxima) {
  const Value x = in[0];
  const Dim area = product(sliding.input);
  Value largest = x;
  Value place;
  for (int axis = x.rank() - 3; axis >= 0; --axis) {
    const Value chosen = first_maxima_along(largest, sliding, axis);
    const Value offset = chosen * size_like(chosen, product(sizes_from(x, axis + 3)));
    place = place ? offset + gather_elements(place, chosen, axis + 2) : offset;
    largest = gather_elements(largest, chosen, axis + 2);
  }
  if (in.flag("storage_order")) {
    Value rest = place;
    place = size_like(rest, 0);
    for (size_t axis = sliding.input.size(); axis-- > 0;) {
      const Value size = size_like(rest, sliding.input[axis]);
      place = place * size + rest % size;
      rest = rest / size;
    }
  }
  return place + (positions(maxima, 0) * size_like(place, x.size(1)) + positions(maxima, 1)) * size_like(place, area);
}

Values max_pool(Call& in) {
  const Sliding sliding = pooling(in);
  const Value maxima = channels_first(pooled(in[0], sliding, Reduction::max));
  if (!in.wants_output(1)) return {maxima};
  return {maxima, places_of_maxima(in, sliding, maxima)};
}

/// How many taps of each window along one axis count towards its average: a scalar if all of them do.
Value counted_taps(Call& in, const Sliding& sliding, size_t axis) {
  const Window& window = sliding.window;
  const bool counts_padding = in.flag("count_include_pad");
  const bool is_padded = window.pads[axis] != 0 || sliding.end_pads[axis] != 0;
  const Value taps = sizes(in.graph(), {window.taps[axis]}, {});
  const bool is_short =
      known_at_most(sliding.input[axis] + window.pads[axis] + sliding.end_pads[axis] + 1, extent_of(window, axis));
  if (!in.flag("ceil_mode") && !is_short && (counts_padding || !is_padded)) return taps;

  const auto number = [&](const Dim& size) { return size_like(taps, size); };
  const Value start = iota(in.graph(), window.output[axis]) * number(window.strides[axis]) - number(window.pads[axis]);
  const Value dilation = number(window.dilations[axis]);
  const auto taps_before = [&](const Dim& place) {
    return clamp((number(place) - start + dilation - 1) / dilation, 0, taps);
  };
  const Value count = counts_padding ? taps_before(sliding.input[axis] + sliding.end_pads[axis])
                                     : taps_before(sliding.input[axis]) - taps_before(0);
  return along(count, static_cast<int64_t>(axis) + 1, in[0].rank());
}

Value average_pool(Call& in) {
  const Sliding sliding = pooling(in);
  Value count = sizes(in.graph(), {1}, {});
  for (size_t axis = 0; axis < sliding.input.size(); ++axis) count = count * counted_taps(in, sliding, axis);
  const Value sums = pooled(with_room_for_sums(in[0]), sliding, Reduction::sum);
  const Value means = count.rank() == 0 ? sums / scalar_of(count).value_or(1) : sums / cast(count, sums.dtype());
  return channels_first(cast(means, in[0].dtype()));
}

Value lp_pool(Call& in) {
  const double p = in.number("p", 2);
  const Value sums = pooled(apply(Function::pow, abs(with_room_for_sums(in[0])), p), pooling(in), Reduction::sum);
  return channels_first(cast(apply(Function::pow, sums, 1 / p), in[0].dtype()));
}

Value max_unpool(Call& in) {
  const Value x = in[0];
  const Window window = read_steps(in, in.integers("kernel_shape"));
  const size_t axes = window.taps.size();
  require_rank(x, static_cast<int>(axes) + 2, static_cast<int>(axes) + 2, "the input");
  const Ints pads = per_axis(in, "pads", 2 * axes, 0);
  Shape shape = x.shape();
  for (size_t axis = 0; axis < axes; ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + window.taps[axis] - pads[axis] - pads[axis + axes];
  }
  const Shape wanted = in.has(2) ? in.sizes(with_length(in[2], shape.size())) : shape;
  require(wanted.size() == shape.size(), "output_shape {} does not fit {}", wanted, x.type());
  // A MaxPool counts the places of its input, which output_shape describes. ONNX's own test gives indices from
  // outside, and counts them in the shape that the window implies.
  if (!in[1].as<ops::Input>() && !constant_of(in[1])) shape = wanted;

  const Value zeros = filled(in.graph(), x.dtype(), {product(shape)});
  const Value places = wrapped(checked_indices(in, flatten(in[1]), zeros.size(0)), zeros.size(0));
  const Value result = reshape(add_op(ops::Scatter{}, {zeros, places, flatten(x)}), shape);
  Shape extra;
  for (size_t axis = 0; axis < shape.size(); ++axis) extra.push_back(wanted[axis] - shape[axis]);
  return pad(result, Shape(shape.size(), 0), extra);
}

Value col2im(Call& in) {
  const Value x = in[0];
  require_rank(x, 3, 3, "the input");
  const Sliding sliding = read_sliding(in, in.sizes(in[1]), in.fixed(in[2], "the block's shape"));
  const Dim taps = product(to_shape(sliding.window.taps));
  const Dim channels = floor_div(x.size(1), taps);
  const Dim planes = x.size(0) * channels;
  in.require_equal(x.size(2), product(sliding.window.output), "the input must have one column for each block");

  const Value updates = transpose(reshape(x, {planes, taps, x.size(2)}), {2, 1, 0});
  const Value zeros = filled(in.graph(), x.dtype(), {product(sliding.input), planes});
  const Value sums = add_op(ops::Scatter{Update::add}, {zeros, flatten(tap_places(in.graph(), sliding)),
                                                        reshape(updates, {x.size(2) * taps, planes})});
  return reshape(transpose(sums, {1, 0}), joined({x.size(0), channels}, sliding.input));
}

constexpr Operator window_table[] = {
    {"AveragePool", average_pool, 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"Col2Im", col2im, 3, "dilations pads strides"},
    {"Conv", conv, 3, "auto_pad dilations group kernel_shape pads strides"},
    {"ConvTranspose", conv_transpose, 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"LpPool", lp_pool, 1, "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool", max_pool, 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
    {"MaxUnpool", max_unpool, 3, "kernel_shape pads strides",
     "Indices that the model computes count places of output_shape, as in onnxruntime. Those of an input or a constant "
     "count them as if it were not given, as in ONNX's tests."},
};

}  // namespace

Operators window_operators() { return window_table; }

}  // namespace ingot::onnx
