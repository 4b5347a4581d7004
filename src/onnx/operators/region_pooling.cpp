#include <cmath>

#include "onnx/boxes.hpp"
#include "onnx/operators.hpp"
#include "onnx/regions.hpp"
#include "onnx/sliding.hpp"

// Operators that make a small image of each region of interest.
namespace ingot::onnx {
namespace {

using Pooled = RegionPooling::Mode;

/// `rois` as floats, with `columns` numbers for each region.
Value region_rows(Value rois, int64_t columns) {
  require_rank(rois, 2, 2, "the regions");
  return at_least_f32(with_shape(rois, {rois.size(0), columns}));
}

/// From boxes of x1, y1, x2 and y2 in pixels. Unless pixels are centered, a region is at least one wide and high.
Spans spans_of(Call& in, Value boxes, bool centered) {
  const auto span = [&](int column, std::string_view bins) {
    const auto edge = [&](int number) { return pick(boxes, 1, number) - (centered ? 0.5 : 0); };
    const Value length = edge(column + 2) - edge(column);
    return Span{edge(column), centered ? length : maximum(length, 1), in.integer(bins, 1)};
  };
  return {span(1, "output_height"), span(0, "output_width")};
}

Value align_boxes(Call& in, Value boxes, Value image, bool centered, Pooled mode) {
  const Spans spans = spans_of(in, boxes * in.number("spatial_scale", 1), centered);
  return align_regions(in, region_images(in, {in[0]}, {}, image), spans, {mode, in.integer("sampling_ratio", 0)});
}

bool takes_mean(Call& in) { return in.choice("mode", {"avg", "max"}) == "avg"; }

Value roi_align(Call& in) {
  constexpr std::string_view transformation = "coordinate_transformation_mode";
  const bool centered = (in.opset() >= 16 || in.has(transformation)) &&
                        in.choice(transformation, {"half_pixel", "output_half_pixel"}) == "half_pixel";
  return align_boxes(in, region_rows(in[1], 4), in[2], centered, takes_mean(in) ? Pooled::mean : Pooled::max_of_pixels);
}

Value tensorrt_roi_align(Call& in) {
  return align_boxes(in, region_rows(in[1], 4), in[2], in.flag("coordinate_transformation_mode", true),
                     in.flag("mode", true) ? Pooled::mean : Pooled::max_of_pixels);
}

Value mmcv_roi_align(Call& in) {
  const Value rois = region_rows(in[1], 5);
  return align_boxes(in, slice(rois, 1, 1, 4), pick(rois, 1, 0), in.flag("aligned", true),
                     takes_mean(in) ? Pooled::mean : Pooled::max_of_samples);
}

Value area_of(Value extent) { return pick(extent, 1, 0) * pick(extent, 1, 1); }

Value multi_level_roi_align(Call& in) {
  const Value rois = region_rows(in[0], 5);
  const Values maps = in.tensors(1);
  const Value strides = cast(constant(in.graph(), in.tensor("featmap_strides")), rois.dtype());
  in.require_at_most(std::ssize(maps), strides.type().count(), "each feature map needs one of featmap_strides");
  Value boxes = slice(rois, 1, 1, 4);
  const Value extent = back_half(boxes) - front_half(boxes);
  const Value size = sqrt(area_of(extent)) / in.number("finest_scale", 56) + 1e-6;
  Value level = filled(in.graph(), DType::i64, size.shape());
  for (int above = 1; above < std::ssize(maps); ++above) {
    level = level + cast(less_equal(std::exp2(above), size), DType::i64);
  }
  if (const double factor = in.number("roi_scale_factor", -1); factor > 0) {
    boxes = corners_about(front_half(boxes) + extent * 0.5, (extent + 1) * factor - 1);
  }
  const Spans spans = spans_of(in, boxes / insert_axis(gather(flatten(strides), level, 0), 1), in.flag("aligned"));
  const Pooled mode = in.flag("pool_mode") ? Pooled::mean : Pooled::max_of_samples;
  return align_regions(in, region_images(in, maps, level, pick(rois, 1, 0)), spans,
                       {mode, in.integer("sampling_ratio", 2)});
}

/// For the plugins whose regions are [N, regions, 4, ...]: the image of each, with all of them in one list.
Value images_in_order(Value rois) {
  require_rank(rois, 3, 4, "the regions");
  const Value region = iota(graph_of(rois), rois.size(0) * rois.size(1));
  return region / size_like(region, max(rois.size(1), 1));
}

Value grouped_like(Value rois, Value crops) {
  return reshape(crops, joined(sizes_between(rois, 0, 2), sizes_from(crops, 1)));
}

/// PyramidROIAlign_TRT's attributes. "legacy" stands for those of its first release.
struct PyramidOptions {
  bool is_absolute = false;
  bool has_y_first = true;
  bool adds_one = false;
  int64_t transform = -1;
  int64_t ratio = 1;
  /// The fraction of the image above which a region goes to the second level.
  double threshold = 224.0 * 224 / 8 / (1024 * 1024);
  Ints image;

  explicit PyramidOptions(Call& in) : image(in.integers("image_size", Ints{1024, 1024})) {
    require(image.size() == 2 && image[0] > 0 && image[1] > 0, "image_size must be a height and a width");
    if (in.flag("legacy")) return;
    is_absolute = in.flag("roi_coords_absolute", true);
    has_y_first = in.flag("roi_coords_swap");
    adds_one = in.flag("roi_coords_plusone");
    transform = in.integer("roi_coords_transform", 2);
    require(transform >= -1 && transform <= 2, "roi_coords_transform must be from -1 to 2, but is {}", transform);
    ratio = in.integer("sampling_ratio", 0);
    threshold = std::pow(in.number("fpn_scale", 224) / 2, 2) / static_cast<double>(product(image));
  }
};

Value pyramid_roi_align(Call& in) {
  const PyramidOptions options(in);
  const Value image = images_in_order(in[0]);
  const Value boxes = ordered_corners(at_least_f32(reshape(in[0], {image.size(0), 4})));
  Spans spans;
  Values extents;
  for (const int axis : {0, 1}) {
    const auto whole = static_cast<double>(options.image[axis]);
    const int column = options.has_y_first ? axis : 1 - axis;
    const auto edge = [&](int number) {
      return clamp(pick(boxes, 1, number) / (options.is_absolute ? whole : 1), 0, 1);
    };
    spans[axis] = {edge(column), edge(column + 2) - edge(column), in.integer("pooled_size", 7)};
    extents.push_back(spans[axis].length + (options.adds_one ? 1 / whole : 0));
  }
  const auto exceeds = [&](double times) {
    return cast(less(options.threshold * times, extents[0] * extents[1]), DType::i64);
  };
  require(in.input_count() == 5, "it needs four feature maps, but has {}", in.input_count() - 1);
  const Images images = region_images(in, in.tensors(1), exceeds(1) + exceeds(4) + exceeds(16), image);

  const bool aligns_corners = options.transform == -1;
  for (const int axis : {0, 1}) {
    auto& [start, length, bins] = spans[axis];
    const Value size = cast(images.sizes[axis], boxes.dtype()) - (aligns_corners ? 1 : 0);
    start = start * size - (options.transform == 2 ? 0.5 : 0);
    length = length * size;
    if (aligns_corners && bins > 1) length = length * (static_cast<double>(bins) / static_cast<double>(bins - 1));
  }
  const RegionPooling pooling = {Pooled::mean, options.ratio, options.transform > 0 ? 0.5 : 0, true};
  return grouped_like(in[0], align_regions(in, images, spans, pooling));
}

/// TensorFlow's operator. The boxes are y1, x1, y2 and x2, from 0 at the first pixel to 1 at the last.
Value crop_and_resize(Call& in, Value boxes, Value image, const Shape& crop) {
  require(crop.size() == 2, "the size of a crop must be a height and a width, but is {}", crop);
  Images images = region_images(in, {in[0]}, {}, image);
  images.first = along(with_shape(images.first, {boxes.size(0)}), 0, 3);
  const bool is_nearest = in.choice("mode", {"bilinear", "nearest"}) == "nearest";
  std::vector<Taps> taps;
  Values is_inside;
  for (const int axis : {0, 1}) {
    const Value low = along(pick(boxes, 1, axis), 0, 3);
    const Value length = along(pick(boxes, 1, axis + 2), 0, 3) - low;
    const Value last = size_like(low, in[0].size(axis + 2) - 1);
    const Value gaps = size_like(low, crop[axis] - 1);
    const Value step = along(cast(iota(in.graph(), crop[axis]), low.dtype()), axis + 1, 3);
    const Value place =
        low * last + select(less(0, gaps), step * (length * last / maximum(gaps, 1)), length * last / 2);
    taps.push_back(is_nearest ? Taps{{floor(place + 0.5), size_like(place, 1)}} : linear_taps(place));
    is_inside.push_back(less_equal(0, place) & less_equal(place, last));
  }
  const Value crops = chain(Function::add, weighted_pixels(images, taps));
  return channels_first(
      select(insert_axis(is_inside[0] & is_inside[1], -1), crops, in.number("extrapolation_value", 0)));
}

Value microsoft_crop_and_resize(Call& in) {
  return crop_and_resize(in, region_rows(in[1], 4), in[2], in.sizes(with_length(in[3], 2)));
}

Value tensorrt_crop_and_resize(Call& in) {
  const Value image = images_in_order(in[1]);
  const Value boxes = at_least_f32(reshape(in[1], {image.size(0), 4}));
  return grouped_like(in[1], crop_and_resize(in, boxes, image, {in.integer("crop_height"), in.integer("crop_width")}));
}

/// The whole pixels of each bin along one axis, over [regions, bins down, bins across, pixels down, pixels across].
Tap bin_pixels(Call& in, Value rois, int axis, int64_t bins, Value image_size) {
  const auto edge = [&](int column) {
    const Value scaled = along(pick(rois, 1, column), 0, 5) * in.number("spatial_scale", 1);
    return apply(Function::sign, {scaled}) * floor(abs(scaled) + 0.5);
  };
  const auto counted = [&](const Dim& size, int where) {
    return along(cast(iota(in.graph(), size), rois.dtype()), where, 5);
  };
  const Value start = edge(2 - axis);
  const Value length = maximum(edge(4 - axis) - start + 1, 1) / static_cast<double>(bins);
  const auto inside = [&](Value place) { return clamp(start + place, 0, cast(image_size, start.dtype())); };
  const Value first = inside(floor(counted(bins, 1 + axis) * length));
  const Value end = inside(ceil((counted(bins, 1 + axis) + 1) * length));
  const Dim most = in.size(cast(maximum(reduce(Reduction::max, end - first, {0, 1, 2}), 1), DType::i64));
  const Value place = first + counted(most, 3 + axis);
  return {place, size_like(place, 1), less(place, end)};
}

Value largest_in_bins(Call& in, Images images, Value rois, const Ints& bins) {
  images.first = along(images.first, 0, 5);
  const Tap down = bin_pixels(in, rois, 0, bins[0], images.sizes[0]);
  const Tap across = bin_pixels(in, rois, 1, bins[1], images.sizes[1]);
  const Value pixels = weighted_pixels(images, {{down}, {across}})[0];
  const Value maxima =
      reduce(Reduction::max, select(insert_axis(down.counts & across.counts, -1), pixels, -infinity), {3, 4});
  return remove_axes(select(equal(maxima, -infinity), 0, maxima), {3, 4});
}

Value max_roi_pool(Call& in) {
  const Value rois = region_rows(in[1], 5);
  const Ints bins = per_axis(in, "pooled_shape", 2, 1);
  const Value boxes = slice(rois, 1, 1, 4) * in.number("spatial_scale", 1);
  const Value side = flatten(reduce(Reduction::max, back_half(boxes) - front_half(boxes), {1}));
  const auto pool = [&](Call& inner, const Images& images, const RegionChoice& chosen) {
    return largest_in_bins(inner, images, chosen(rois), bins);
  };
  return channels_first(pool_by_extent(in, region_images(in, {in[0]}, {}, pick(rois, 1, 0)),
                                       side / static_cast<double>(bins[0]) + 1, to_shape(bins), pool));
}

constexpr Operator region_table[] = {
    {"*.CropAndResize", tensorrt_crop_and_resize, 2, "crop_height crop_width"},
    {"*.CropAndResizeDynamic", tensorrt_crop_and_resize, 2, "crop_height crop_width"},
    {"*.MMCVMultiLevelRoiAlign", multi_level_roi_align, any_number,
     "aligned featmap_strides finest_scale output_height output_width pool_mode roi_scale_factor sampling_ratio"},
    {"*.MMCVRoiAlign", mmcv_roi_align, 2, "aligned mode output_height output_width sampling_ratio spatial_scale"},
    {"*.PyramidROIAlign_TRT", pyramid_roi_align, 5,
     "fpn_scale image_size legacy pooled_size roi_coords_absolute roi_coords_plusone roi_coords_swap "
     "roi_coords_transform sampling_ratio"},
    {"*.ROIAlign_TRT", tensorrt_roi_align, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
    {"MaxRoiPool", max_roi_pool, 2, "pooled_shape spatial_scale"},
    {"RoiAlign", roi_align, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
    {"com.microsoft.CropAndResize", microsoft_crop_and_resize, 4, "extrapolation_value mode"},
};

}  // namespace

Operators region_operators() { return region_table; }

}  // namespace ingot::onnx
