#include "onnx/sliding.hpp"

#include <algorithm>

namespace ingot::onnx {

Ints per_axis(Call& in, std::string_view name, size_t count, int64_t otherwise) {
  Ints values = in.integers(name, Ints());
  if (values.empty()) values.assign(count, otherwise);
  require(values.size() == count, "its attribute {} must have {} values, but is {}", name, count, values);
  return values;
}

std::string_view auto_pad_of(Call& in) {
  return in.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
}

Window read_steps(Call& in, const Ints& taps) {
  Window window = {taps, per_axis(in, "strides", taps.size(), 1), per_axis(in, "dilations", taps.size(), 1)};
  for (const Ints& values : {window.taps, window.strides, window.dilations}) {
    require(std::ranges::all_of(values, [](int64_t value) { return value > 0; }),
            "the window's sizes {}, strides {} and dilations {} must be positive", window.taps, window.strides,
            window.dilations);
  }
  return window;
}

Dim extent_of(const Window& window, size_t axis) { return Dim(window.taps[axis] - 1) * window.dilations[axis] + 1; }

AxisPlaces read_places(Call& in, const Shape& input, size_t axis, const Dim& extent, int64_t stride, bool is_pool) {
  const std::string_view auto_pad = auto_pad_of(in);
  if (auto_pad.starts_with("SAME")) {
    const Dim count = ceil_div(input[axis], stride);
    const Dim total = max((count - 1) * stride + extent - input[axis], 0);
    const Dim before = auto_pad == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2);
    return {before, total - before, count};
  }
  const Ints pads = auto_pad == "NOTSET" ? per_axis(in, "pads", 2 * input.size(), 0) : Ints(2 * input.size());
  const Dim after = pads[axis + input.size()];
  // A last, partial window may count, unless it would start past the input.
  const bool is_short = is_pool && known_at_most(input[axis] + pads[axis] + after + 1, extent);
  const Dim reach = in.flag("ceil_mode") || is_short ? min(after + (stride - 1), extent - 1) : after;
  const Dim count = floor_div(input[axis] + pads[axis] + reach - extent, stride) + 1;
  const Dim fewest = is_pool && input[axis].is_constant() ? 0 : min(input[axis], 1);
  in.require_at_most(fewest, count, "the input must be large enough for the window");
  return {pads[axis], after, max(count, 0)};
}

Sliding read_sliding(Call& in, const Shape& input, const Ints& taps, bool is_pool) {
  require(input.size() == taps.size(), "the window {} does not fit the spatial sizes {}", taps, input);
  Sliding sliding = {read_steps(in, taps), input};
  Window& window = sliding.window;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    const AxisPlaces places = read_places(in, input, axis, extent_of(window, axis), window.strides[axis], is_pool);
    window.pads.push_back(places.before);
    window.output.push_back(places.count);
    sliding.end_pads.push_back(places.after);
  }
  return sliding;
}

Ints taps_of(Call& in, Value weights) {
  require_rank(weights, 3, 64, "the weights");
  Ints taps = in.integers("kernel_shape", Ints());
  if (taps.empty()) {
    for (const Dim& size : sizes_from(weights, 2)) taps.push_back(size.constant());
  }
  require(std::ssize(taps) + 2 == weights.rank(), "kernel_shape {} does not fit the weights {}", taps, weights.type());
  return taps;
}

Value convolve(Call& in, Value x, Value weights, Value bias) {
  const Sliding sliding = read_sliding(in, sizes_from(x, 2), taps_of(in, weights));
  Values inputs = {channels_last(x), channels_last(weights)};
  if (bias) inputs.push_back(bias);
  return add_op(ops::Conv{sliding.window, in.integer("group", 1)}, inputs);
}

Values tap_coordinates(Graph& graph, const Window& window) {
  const int rank = static_cast<int>(window.taps.size()) + 1;
  Value taps = along(iota(graph, product(to_shape(window.taps))), -1, rank);
  const auto number = [&](const Dim& size) { return size_like(taps, size); };
  Values coordinates(window.taps.size());
  for (int axis = rank - 2; axis >= 0; --axis) {
    const Value start = along(iota(graph, window.output[axis]), axis, rank) * number(window.strides[axis]);
    const Value tap = taps % number(window.taps[axis]);
    coordinates[axis] = start + tap * number(window.dilations[axis]) - number(window.pads[axis]);
    taps = taps / number(window.taps[axis]);
  }
  return coordinates;
}

Value tap_places(Graph& graph, const Sliding& sliding) {
  const Values coordinates = tap_coordinates(graph, sliding.window);
  Value place = scalar(graph, DType::i64, 0);
  Value inside = scalar(graph, DType::boolean, 1);
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    const Value size = size_like(place, sliding.input[axis]);
    place = place * size + coordinates[axis];
    inside = inside & within(coordinates[axis], size);
  }
  return select(inside, place, -1);
}

}  // namespace ingot::onnx
