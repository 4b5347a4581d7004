#include "onnx/heads.hpp"
#include "onnx/indices.hpp"
#include "onnx/interpolation.hpp"
#include "onnx/operators.hpp"
#include "onnx/sliding.hpp"

// Operators that read an image at places which are themselves data.
namespace ingot::onnx {
namespace {

/// Folds coordinates into [low, high] as two facing mirrors would.
Value reflected(Value coordinate, Value low, Value high) {
  const Value span = high - low;
  return select(less(0, span), high - abs(abs(coordinate - low) % (span * 2) - span), low);
}

/// `position` runs from -1 to 1 across the image.
Taps grid_taps(Call& in, Value position, const Dim& size) {
  const std::string_view mode = in.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = in.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligned = in.flag("align_corners");
  const Value last = size_like(position, size - 1);
  const Value margin = scalar(in.graph(), position.dtype(), aligned ? 0 : 0.5);
  const Value coordinate =
      aligned ? (position + 1) * 0.5 * last : ((position + 1) * size_like(position, size) - 1) * 0.5;

  Taps taps = mode == "nearest"         ? Taps{{round(coordinate), size_like(coordinate, 1)}}
              : mode.ends_with("cubic") ? cubic_taps(coordinate, -0.75)
                                        : linear_taps(coordinate);
  if (padding == "reflection") {
    for (Tap& tap : taps) tap.place = reflected(tap.place, -margin, last + margin);
  }
  return padding == "zeros" ? zero_outside(taps, size) : taps;
}

Value grid_sample(Call& in) {
  const Value x = in[0];
  require_rank(x, 3, 5, "the input");
  const int axes = x.rank() - 2;
  require_rank(in[1], x.rank(), x.rank(), "the grid");
  const Value grid =
      at_least_f32(with_shape(in[1], joined(joined({x.size(0)}, sizes_between(in[1], 1, axes + 1)), {axes})));
  std::vector<Taps> taps;
  for (int axis = 0; axis < axes; ++axis)
    taps.push_back(grid_taps(in, pick(grid, -1, axes - 1 - axis), x.size(axis + 2)));
  const Value images = channels_last(is_float(x.dtype()) ? x : cast(x, DType::f64));
  const Values terms = weighted_pixels(Images::among(images, positions(pick(grid, -1, 0), 0)), taps);
  return cast(channels_first(chain(Function::add, terms)), x.dtype());
}

Value affine_grid(Call& in) {
  const Shape shape = in.sizes(in[1]);
  require(shape.size() == 4 || shape.size() == 5, "expected 4 or 5 sizes, but found {}", shape);
  const int axes = static_cast<int>(shape.size()) - 2;
  const Value theta = with_shape(at_least_f32(in[0]), {shape[0], axes, axes + 1});
  const auto column = [&](int number) {
    return reshape(pick(theta, 2, number), joined(joined({shape[0]}, Shape(axes, 1)), {axes}));
  };
  Value grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Value place = cast(iota(in.graph(), shape[axis + 2]), theta.dtype());
    const Value size = size_like(place, shape[axis + 2]);
    const Value position = in.flag("align_corners") ? place * 2 / maximum(size - 1, 1) : (place * 2 + 1) / size;
    grid = grid + along(position - 1, axis + 1, axes + 2) * column(axes - 1 - axis);
  }
  return cast(grid, in[0].dtype());
}

/// Samples the input under each tap, and multiplies the samples by the weights as one matrix for each group.
Value deformable_conv(Call& in) {
  const Value x = in[0];
  const Window window = read_sliding(in, sizes_from(x, 2), taps_of(in, in[1])).window;
  const int axes = x.rank() - 2;
  const Dim parts = in.integer("offset_group", 1);
  const Dim groups = in.integer("group", 1);
  const Dim taps = product(to_shape(window.taps));
  const Dim count = x.size(0) * parts;
  const auto by_tap = [&](Value y) { return move_axis(reshape(y, joined({count, taps}, window.output)), 1, -1); };

  const Value offsets = reshape(at_least_f32(in[2]), joined({count, taps, axes}, window.output));
  const Values regular = tap_coordinates(in.graph(), window);
  std::vector<Taps> shifted;
  for (int axis = 0; axis < axes; ++axis) {
    const Value coordinate = by_tap(pick(offsets, 2, axis)) + cast(regular[axis], offsets.dtype());
    shifted.push_back(zero_outside(linear_taps(coordinate), x.size(axis + 2)));
  }
  const Value images = channels_last(reshape(x, joined({count, floor_div(x.size(1), parts)}, sizes_from(x, 2))));
  const Value image = along(iota(in.graph(), count), 0, axes + 2);
  Value samples = chain(Function::add, weighted_pixels(Images::among(images, image), shifted));
  if (in.has(4)) samples = samples * insert_axis(by_tap(in[4]), -1);

  const Dim depth = in[1].size(1) * taps;
  const Value by_channel = move_axis(move_axis(samples, -1, 1), -1, 2);
  const Value columns = reshape(by_channel, {x.size(0), groups, depth, product(window.output)});
  const Value products = matmul(reshape(in[1], {groups, floor_div(in[1].size(0), groups), depth}), columns);
  const Value y = reshape(products, joined({x.size(0), in[1].size(0)}, window.output));
  return in.has(3) ? y + along(in[3], 1, y.rank()) : y;
}

/// Each query sums points of several feature maps, for each head. Returns [batch, queries, heads, size].
Value deformable_attention(Call& in) {
  require_rank(in[0], 4, 4, "the values");
  require_rank(in[4], 5, 5, "the weights");
  const Shape& shape = in[4].shape();
  const Dim& heads = shape[2];
  const Dim& levels = shape[3];
  const Value values = with_shape(in[0], {shape[0], in[0].size(1), heads, in[0].size(3)});
  const Shape points = {shape[0] * shape[1], heads, levels, shape[4]};
  const Value places = reshape(at_least_f32(with_shape(in[3], joined(shape, {2}))), joined(points, {2}));
  const Value weights = reshape(in[4], points);

  const auto by_level = [&](Value x) { return along(cast(with_shape(x, {levels}), DType::i64), 2, 4); };
  const Values extent = {by_level(pick(in[1], -1, 0)), by_level(pick(in[1], -1, 1))};
  const Value area = extent[0] * extent[1];
  const Value start = checked_lengths(in, by_level(in[2]) + area, values.size(1)) - area;
  const Value sample = positions(weights, 0) / size_like(start, max(shape[1], 1));
  const Value first = (sample * size_like(start, heads) + positions(weights, 1)) * size_like(start, values.size(1));
  const Value pixels = reshape(transpose(values, {0, 2, 1, 3}), {shape[0] * heads * values.size(1), values.size(3)});

  std::vector<Taps> taps;
  for (const int axis : {0, 1}) {
    const Value coordinate = pick(places, -1, 1 - axis) * cast(extent[axis], places.dtype()) - 0.5;
    taps.push_back(zero_outside(linear_taps(coordinate), extent[axis]));
  }
  const Value samples = chain(Function::add, weighted_pixels({pixels, first + start, extent}, taps));
  const Value sums = reduce(Reduction::sum, samples * insert_axis(weights, -1), {2, 3});
  return reshape(sums, {shape[0], shape[1], heads, values.size(3)});
}

Value merged_deformable_attention(Call& in) { return merge_heads(deformable_attention(in)); }

constexpr Operator sampling_table[] = {
    {"*.MMCVMultiScaleDeformableAttention", merged_deformable_attention, 5, "im2col_step"},
    {"*.MultiscaleDeformableAttnPlugin_TRT", deformable_attention, 5},
    {"AffineGrid", affine_grid, 2, "align_corners"},
    {"DeformConv", deformable_conv, 5, "dilations group kernel_shape offset_group pads strides"},
    {"GridSample", grid_sample, 2, "align_corners mode padding_mode", "Up to three spatial axes."},
};

}  // namespace

Operators sampling_operators() { return sampling_table; }

}  // namespace ingot::onnx
