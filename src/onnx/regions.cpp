#include "onnx/regions.hpp"

#include "graph/ops/ordering.hpp"
#include "onnx/control.hpp"
#include "onnx/indices.hpp"
#include "onnx/scope.hpp"

namespace ingot::onnx {
namespace {

/// Values here broadcast over [regions, bins down, bins across, samples down, samples across].
Value by_region(Value x) { return along(x, 0, 5); }

/// The samples of each region's bins along one axis. Every region gets room for as many as the largest needs.
struct Samples {
  Taps taps;
  /// How many a bin of this region has.
  Value count;
  /// Whether a sample is one of those.
  Value exists;
};

Samples samples_along(Call& in, int axis, const Span& span, Value image_size, const RegionPooling& pooling) {
  const Value bin = by_region(span.length) / static_cast<double>(span.bins);
  const bool adapts = pooling.ratio <= 0;
  const Value count = adapts ? maximum(ceil(bin), 1) : size_like(bin, pooling.ratio);
  const Dim most = adapts ? in.size(cast(maximum(reduce(Reduction::max, count, {0}), 1), DType::i64)) : pooling.ratio;
  const auto counted = [&](const Dim& size, int where) {
    return along(cast(iota(in.graph(), size), bin.dtype()), where, 5);
  };
  const Value sample = counted(most, 3 + axis);
  const Value coordinate =
      by_region(span.start) + counted(span.bins, 1 + axis) * bin + (sample + pooling.offset) * bin / count;

  const Value size = cast(image_size, bin.dtype());
  const Value exists = less(sample, count);
  Value counts = pooling.clamps ? exists : less_equal(-1, coordinate) & less_equal(coordinate, size);
  if (adapts && !pooling.clamps) counts = counts & less(sample, ceil(bin));
  Taps taps = linear_taps(clamp(coordinate, 0, size - 1));
  for (Tap& tap : taps) tap.counts = counts;
  return {taps, count, exists};
}

/// Returns [regions, bins down, bins across, C].
Value align_together(Call& in, Images images, const Spans& spans, const RegionPooling& pooling) {
  using enum RegionPooling::Mode;
  images.first = by_region(images.first);
  for (Value& size : images.sizes) size = size.rank() == 0 ? size : by_region(size);
  const Samples down = samples_along(in, 0, spans[0], images.sizes[0], pooling);
  const Samples across = samples_along(in, 1, spans[1], images.sizes[1], pooling);
  const Values terms = weighted_pixels(images, {down.taps, across.taps});
  const Value samples = chain(pooling.mode == max_of_pixels ? Function::max : Function::add, terms);

  Value pooled;
  if (pooling.mode == mean) {
    pooled =
        reduce(Reduction::sum, samples, {3, 4}) / insert_axis(cast(down.count * across.count, samples.dtype()), -1);
  } else {
    pooled = reduce(Reduction::max, select(insert_axis(down.exists & across.exists, -1), samples, -infinity), {3, 4});
  }
  return remove_axes(pooled, {3, 4});
}

}  // namespace

Images region_images(Call& in, const Values& maps, Value level, Value image) {
  require(!maps.empty(), "it needs a feature map");
  for (const Value map : maps) require_rank(map, 4, 4, "each feature map");
  const Dim& batch = maps[0].size(0);
  image = wrapped(checked_indices(in, cast(flatten(image), DType::i64), batch), batch);

  Images all = Images::among(channels_last(maps[0]), image);
  Values tables = {all.pixels};
  Dim rows = 0;
  for (size_t number = 1; number < maps.size(); ++number) {
    in.require_equal(maps[number].size(0), batch, "the feature maps must have one batch size");
    const Images more = Images::among(channels_last(maps[number]), image);
    const Value is_here = equal(level, static_cast<double>(number));
    rows += tables.back().size(0);
    all.first = select(is_here, more.first + size_like(image, rows), all.first);
    for (const int axis : {0, 1}) all.sizes[axis] = select(is_here, more.sizes[axis], all.sizes[axis]);
    tables.push_back(more.pixels);
  }
  all.pixels = concat(tables, 0);
  return all;
}

Value pool_by_extent(Call& in, const Images& images, Value extent, const Shape& bins, const GroupPooling& pool) {
  // Regions that are done have an extent of 0.
  const auto step = [&](Scope& scope, Value /*trip*/, const Values& state) {
    Call inner = in.inside(scope);
    const auto largest = [](Value x) { return reduce(Reduction::max, x, {0}); };
    const Value is_chosen = less_equal(largest(state[0]), state[0] * 2) & less(0, state[0]);
    const Value numbers = inner.true_places(is_chosen);
    const auto chosen = [&](Value all) {
      return all.rank() == 0 ? scope.capture(all) : gather(scope.capture(all), numbers, 0);
    };
    Images own = {scope.capture(images.pixels), chosen(images.first)};
    for (const Value size : images.sizes) own.sizes.push_back(chosen(size));
    const Value left = select(is_chosen, 0, state[0]);
    return Values{less(0, largest(left)), left, add_op(ops::Scatter{}, {state[1], numbers, pool(inner, own, chosen)})};
  };
  const Shape shape = joined(joined(extent.shape(), bins), {images.pixels.size(1)});
  const Values start = {select(less(1, extent), extent, 1), filled(in.graph(), images.pixels.dtype(), shape)};
  return loop(in, {}, {}, start, step)[1];
}

Value align_regions(Call& in, Images images, const Spans& spans, const RegionPooling& pooling) {
  for (const Span& span : spans)
    require(span.bins > 0, "the size of its output must be positive, but is {}", span.bins);
  const Span& down = spans[0];
  const Span& across = spans[1];
  images.first = with_shape(images.first, down.start.shape());
  if (pooling.ratio > 0) return channels_first(align_together(in, images, spans, pooling));
  const auto samples = [](const Span& span) { return ceil(span.length / static_cast<double>(span.bins)); };
  const auto align = [&](Call& inner, const Images& own, const RegionChoice& chosen) {
    const auto part = [&](const Span& span) { return Span{chosen(span.start), chosen(span.length), span.bins}; };
    return align_together(inner, own, {part(down), part(across)}, pooling);
  };
  return channels_first(
      pool_by_extent(in, images, maximum(samples(down), samples(across)), {down.bins, across.bins}, align));
}

}  // namespace ingot::onnx
