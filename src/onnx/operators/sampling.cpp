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
  const Values terms = weighted_pixels(images, positions(pick(grid, -1, 0), 0), taps);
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

/// The samples of each region's bins along one axis. Every region gets room for as many as the largest needs.
struct Bins {
  Taps taps;
  /// How many a bin of this region has.
  Value count;
  /// Whether a sample is one of those.
  Value exists;
};

/// The values broadcast over [regions, rows, columns, samples down, samples across]. Axis 0 is down.
Bins region_bins(Call& in, int axis, const Dim& size) {
  constexpr std::string_view transformation = "coordinate_transformation_mode";
  const bool centered = (in.opset() >= 16 || in.has(transformation)) &&
                        in.choice(transformation, {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto edge = [&](int column) {
    return along(at_least_f32(pick(in[1], 1, column)) * in.number("spatial_scale", 1) - (centered ? 0.5 : 0), 0, 5);
  };
  const int64_t bins = in.integer(axis == 0 ? "output_height" : "output_width", 1);
  const Value start = edge(1 - axis);
  const Value length = edge(3 - axis) - start;
  const Value bin = (centered ? length : maximum(length, 1)) / static_cast<double>(bins);

  const int64_t ratio = in.integer("sampling_ratio", 0);
  const Value samples = ratio > 0 ? size_like(bin, ratio) : maximum(ceil(bin), 1);
  const Dim most = ratio > 0 ? ratio : in.size(cast(maximum(reduce(Reduction::max, samples, {0}), 1), DType::i64));
  const auto counted = [&](const Dim& count, int where) {
    return along(cast(iota(in.graph(), count), bin.dtype()), where, 5);
  };
  const Value sample = counted(most, 3 + axis);
  const Value coordinate = start + counted(bins, 1 + axis) * bin + (sample + 0.5) * bin / samples;

  Value counts = less_equal(-1, coordinate) & less_equal(coordinate, size_like(bin, size));
  if (ratio <= 0) counts = counts & less(sample, ceil(bin));
  Taps taps = linear_taps(clamp(coordinate, 0, size_like(bin, size - 1)));
  for (Tap& tap : taps) tap.counts = counts;
  return {taps, samples, less(sample, samples)};
}

Value roi_align(Call& in) {
  const Value x = in[0];
  require_rank(x, 4, 4, "the input");
  with_shape(in[1], {in[2].type().count(), 4});
  const Bins down = region_bins(in, 0, x.size(2));
  const Bins across = region_bins(in, 1, x.size(3));
  const Values terms =
      weighted_pixels(channels_last(x), along(wrapped(checked_indices(in, in[2], x.size(0)), x.size(0)), 0, 5),
                      {down.taps, across.taps});
  Value pooled;
  if (in.choice("mode", {"avg", "max"}) == "avg") {
    const Value count = insert_axis(cast(down.count * across.count, x.dtype()), -1);
    pooled = reduce(Reduction::sum, chain(Function::add, terms), {3, 4}) / count;
  } else {
    const Value exists = insert_axis(down.exists & across.exists, -1);
    pooled = reduce(Reduction::max, select(exists, chain(Function::max, terms), -infinity), {3, 4});
  }
  return channels_first(remove_axes(pooled, {3, 4}));
}

/// Takes the maximum in each bin along the last axis of x[regions, ..., size], giving [regions, ..., bins].
Value bin_maxima(Call& in, Value x, Value first, Value last, int64_t bins) {
  const int rank = x.rank() + 1;
  const auto rounded = [&](Value edge) {
    const Value scaled = at_least_f32(edge) * in.number("spatial_scale", 1);
    return along(apply(Function::sign, {scaled}) * floor(abs(scaled) + 0.5), 0, rank);
  };
  const Value start = rounded(first);
  const Value length = maximum(rounded(last) - start + 1, 1) / static_cast<double>(bins);
  const Value bin = along(cast(iota(in.graph(), bins), start.dtype()), -2, rank);
  const Value spread = insert_axis(x, -2);
  const Value place = cast(positions(spread, -1), start.dtype()) - start;
  const Value inside = less_equal(floor(bin * length), place) & less(place, ceil((bin + 1) * length));
  return remove_axes(reduce(Reduction::max, select(inside, spread, -infinity), {-1}), {-1});
}

Value max_roi_pool(Call& in) {
  require_rank(in[0], 4, 4, "the input");
  require_rank(in[1], 2, 2, "the regions");
  const Ints bins = per_axis(in, "pooled_shape", 2, 1);
  const auto column = [&](int number) { return pick(in[1], 1, number); };
  const Value images = checked_gather(in, in[0], cast(column(0), DType::i64), 0);
  const Value across = bin_maxima(in, images, column(1), column(3), bins[1]);
  const Value maxima = move_axis(bin_maxima(in, move_axis(across, -1, -2), column(2), column(4), bins[0]), -1, -2);
  return select(equal(maxima, -infinity), 0, maxima);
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
  Value samples = chain(Function::add, weighted_pixels(images, along(iota(in.graph(), count), 0, axes + 2), shifted));
  if (in.has(4)) samples = samples * insert_axis(by_tap(in[4]), -1);

  const Dim depth = in[1].size(1) * taps;
  const Value by_channel = move_axis(move_axis(samples, -1, 1), -1, 2);
  const Value columns = reshape(by_channel, {x.size(0), groups, depth, product(window.output)});
  const Value products = matmul(reshape(in[1], {groups, floor_div(in[1].size(0), groups), depth}), columns);
  const Value y = reshape(products, joined({x.size(0), in[1].size(0)}, window.output));
  return in.has(3) ? y + along(in[3], 1, y.rank()) : y;
}

constexpr Operator sampling_table[] = {
    {"AffineGrid", affine_grid, 2, "align_corners"},
    {"DeformConv", deformable_conv, 5, "dilations group kernel_shape offset_group pads strides"},
    {"GridSample", grid_sample, 2, "align_corners mode padding_mode", "Up to three spatial axes."},
    {"MaxRoiPool", max_roi_pool, 2, "pooled_shape spatial_scale"},
    {"RoiAlign", roi_align, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
};

}  // namespace

Operators sampling_operators() { return sampling_table; }

}  // namespace ingot::onnx
