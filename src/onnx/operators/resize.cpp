#include <algorithm>
#include <cmath>

#include "graph/ops/movement.hpp"
#include "onnx/interpolation.hpp"
#include "onnx/operators.hpp"
#include "onnx/rounding.hpp"

// Axes are resampled one after another. Coordinates are f32, as in the frameworks that models come from, since a
// nearest neighbour depends on how they round.
namespace ingot::onnx {
namespace {

/// How one axis is resampled.
struct ResizedAxis {
  int64_t axis = 0;
  Dim from;
  Dim to;
  Value scale;
  /// `to`, before it was rounded to a whole number.
  Value unrounded;
  /// The part of the axis to take, as fractions of it. Null unless cropping.
  Value start;
  Value end;
  /// Whether the scale is exactly `to` over `from`.
  bool follows_sizes = false;
};

std::string_view mode_of(Call& in) { return in.choice("mode", {"nearest", "linear", "cubic", "bilinear"}); }

std::string_view transformation_of(Call& in) {
  if (in.opset() < 11 && !in.has("coordinate_transformation_mode")) return "asymmetric";
  return in.choice("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                    "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

/// Empty before opset 11, which rounded down when enlarging and up when shrinking.
std::string_view nearest_mode_of(Call& in) {
  if (in.opset() < 11 && !in.has("nearest_mode")) return "";
  return in.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
}

Value as_f32(Call& in, const Dim& size) { return size_like(scalar(in.graph(), DType::f32, 0), size); }

/// The elements of a vector as f32 scalars. Exporters join constants to computed ones, and those stay constants.
Values numbers_in(Call& in, Value vector, size_t count, std::string_view meaning) {
  vector = with_length(vector, count);
  Values numbers;
  for (const Value part : vector.as<ops::Concat>() ? vector.node->inputs : Values{vector}) {
    require_rank(part, 1, 1, meaning);
    const std::optional<Tensor> known = in.known(part);
    for (int64_t i = 0; i < std::min<int64_t>(part.size(0).constant(), count + 1); ++i) {
      numbers.push_back(known ? scalar(in.graph(), DType::f32, known->number(i)) : cast(pick(part, 0, i), DType::f32));
    }
  }
  require(numbers.size() == count, "expected {} numbers as {}, but found {}", count, meaning, vector.type());
  return numbers;
}

/// A scale such as 0.7 or 1/3 was rounded to become an f32, and stands for that simple fraction.
Dim scaled_size(const Dim& size, double scale) {
  constexpr int64_t simple = 1000;
  constexpr int64_t finest = int64_t{1} << 24;
  require(scale > 0 && scale < finest, "a scale must be positive and below {}, but is {}", finest, scale);
  const auto numerator = [&](int64_t denominator) { return std::round(scale * static_cast<double>(denominator)); };
  int64_t denominator = 1;
  while (denominator <= simple && static_cast<float>(numerator(denominator) / denominator) != scale) ++denominator;
  if (denominator > simple) denominator = finest;
  return floor_div(size * static_cast<int64_t>(numerator(denominator)), denominator);
}

/// Scales that are too near 1 to change any size leave the input as it is, as in onnxruntime and PyTorch.
void drop_idle_scales(Call& in, std::vector<ResizedAxis>& stretches) {
  Dim growth = 0;
  for (const ResizedAxis& stretch : stretches) {
    const double scale = scalar_of(stretch.scale).value_or(0);
    if (scale < 1 || scale >= 2) return;
    growth += stretch.to - stretch.from;
  }
  const Value is_idle = equal(sizes(in.graph(), {growth}, {}), 0);
  for (ResizedAxis& stretch : stretches) {
    if (scalar_of(stretch.scale) == 1) continue;
    stretch.scale = select(is_idle, 1, stretch.scale);
    stretch.unrounded = as_f32(in, stretch.from) * stretch.scale;
  }
}

void apply_scales(Call& in, Value given, std::vector<ResizedAxis>& stretches) {
  const Values scales = numbers_in(in, given, stretches.size(), "the scales");
  for (size_t i = 0; i < scales.size(); ++i) {
    ResizedAxis& stretch = stretches[i];
    stretch.scale = scales[i];
    stretch.unrounded = as_f32(in, stretch.from) * scales[i];
    const std::optional<double> known = scalar_of(scales[i]);
    stretch.to = known ? scaled_size(stretch.from, *known) : in.size(cast(stretch.unrounded, DType::i64));
  }
  drop_idle_scales(in, stretches);
}

void apply_sizes(Call& in, Value given, std::vector<ResizedAxis>& stretches) {
  const Shape wanted = in.sizes(with_length(given, stretches.size()));
  require(wanted.size() == stretches.size(), "expected {} sizes, but found {}", stretches.size(), wanted);
  const std::string_view policy = in.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Values scales;
  for (size_t i = 0; i < wanted.size(); ++i) {
    ResizedAxis& stretch = stretches[i];
    stretch.to = wanted[i];
    stretch.follows_sizes = policy == "stretch";
    stretch.unrounded = as_f32(in, stretch.to);
    stretch.scale =
        scales.emplace_back(stretch.to == stretch.from ? as_f32(in, 1) : stretch.unrounded / as_f32(in, stretch.from));
  }
  if (policy == "stretch") return;
  for (ResizedAxis& stretch : stretches) {
    stretch.scale = chain(policy == "not_larger" ? Function::min : Function::max, scales);
    stretch.unrounded = as_f32(in, stretch.from) * stretch.scale;
    stretch.to = in.size(cast(stretch.unrounded + 0.5, DType::i64));
  }
}

/// Where in the input each place of the output lies.
Value source_coordinates(Call& in, const ResizedAxis& stretch) {
  const std::string_view transformation = transformation_of(in);
  const Value place = cast(iota(in.graph(), stretch.to), DType::f32);
  if (transformation == "asymmetric") return place / stretch.scale;
  if (transformation == "tf_half_pixel_for_nn") return (place + 0.5) / stretch.scale;

  const Value to = as_f32(in, stretch.to);
  const Value last = as_f32(in, stretch.from - 1);
  // Opset 19 made the length of a scaled axis fractional.
  const Value gaps = (in.opset() < 19 ? to : stretch.unrounded) - 1;
  if (transformation == "align_corners") return select(less(0, gaps), place * last / gaps, 0);
  if (stretch.start) {
    const Value spread = stretch.start * last + place * (stretch.end - stretch.start) * last / gaps;
    return select(less(0, gaps), spread, (stretch.start + stretch.end) * 0.5 * last);
  }

  const Value centered = (place + 0.5) / stretch.scale - 0.5;
  if (transformation == "pytorch_half_pixel") return select(less(1, to), centered, 0);
  if (transformation == "half_pixel") return centered;
  return centered + as_f32(in, stretch.from) * 0.5 * (1 - to / stretch.unrounded);
}

Value nearest_places(Call& in, const ResizedAxis& stretch, Value coordinates) {
  const std::string_view how = nearest_mode_of(in);
  if (how.empty()) return select(less(stretch.scale, 1), ceil(coordinates), floor(coordinates));
  if (how == "round_prefer_floor") return ceil(coordinates - 0.5);
  if (how == "round_prefer_ceil") return floor(coordinates + 0.5);
  return how == "floor" ? floor(coordinates) : ceil(coordinates);
}

double sharpness_of(Call& in) { return in.number("cubic_coeff_a", -0.75); }

Value interpolated(Call& in, Value x, const ResizedAxis& stretch, Value coordinates) {
  Taps taps = mode_of(in) == "cubic" ? cubic_taps(coordinates, sharpness_of(in)) : linear_taps(coordinates);
  if (in.flag("exclude_outside")) {
    taps = zero_outside(taps, stretch.from);
    Values weights;
    for (const Tap& tap : taps) weights.push_back(tap.weight);
    for (Tap& tap : taps) tap.weight = tap.weight / chain(Function::add, weights);
  }
  Values terms;
  for (const Tap& tap : taps) {
    const Value weights = along(cast(tap.weight, x.dtype()), stretch.axis, x.rank());
    terms.push_back(gather(x, nearest_inside(tap.place, stretch.from), stretch.axis) * weights);
  }
  return chain(Function::add, terms);
}

/// Shrinking widens the filter, so the number of taps follows from the scale.
Value antialiased(Call& in, Value x, const ResizedAxis& stretch, Value coordinates) {
  const bool is_cubic = mode_of(in) == "cubic";
  const Value squeeze = minimum(stretch.scale, 1);
  const Dim reach = in.size(cast(ceil((is_cubic ? 2 : 1) / squeeze), DType::i64));
  const Value centers = insert_axis(coordinates, 1);
  Tap all = {floor(centers) + cast(iota(in.graph(), 2 * reach), DType::f32) - as_f32(in, reach - 1)};
  const Value distances = abs(all.place - centers) * squeeze;
  all.weight = is_cubic ? cubic_weight(distances, sharpness_of(in)) : linear_weight(distances);
  if (in.flag("exclude_outside")) all = zero_outside({all}, stretch.from)[0];

  const Value weights = cast(all.weight / reduce(Reduction::sum, all.weight, {1}), x.dtype());
  const Value terms = gather(move_axis(x, stretch.axis, -1), nearest_inside(all.place, stretch.from), -1) * weights;
  // The list has room for the widest window, and a NaN in one of its spare taps must not get through.
  return move_axis(remove_axes(reduce(Reduction::sum, select(equal(weights, 0), 0, terms), {-1}), {-1}), -1,
                   stretch.axis);
}

/// How often each element is repeated, if a nearest neighbour does just that; or 0.
int64_t plain_repeats(Call& in, const ResizedAxis& stretch) {
  const std::string_view transformation = transformation_of(in);
  const bool is_centered = transformation == "half_pixel" || transformation == "pytorch_half_pixel";
  const std::string_view how = nearest_mode_of(in).empty() ? "floor" : nearest_mode_of(in);
  if (!(is_centered ? how.starts_with("round") : transformation == "asymmetric" && how == "floor")) return 0;
  for (int64_t repeats = 2; repeats <= 4; ++repeats) {
    if (stretch.to == stretch.from * repeats && (stretch.follows_sizes || scalar_of(stretch.scale) == repeats))
      return repeats;
  }
  return 0;
}

Value resampled(Call& in, Value x, const ResizedAxis& stretch) {
  if (const int64_t repeats = mode_of(in) == "nearest" ? plain_repeats(in, stretch) : 0) {
    return gather(x, iota(in.graph(), stretch.to) / static_cast<double>(repeats), stretch.axis);
  }
  const Value coordinates = source_coordinates(in, stretch);
  if (mode_of(in) == "nearest") {
    x = gather(x, nearest_inside(nearest_places(in, stretch, coordinates), stretch.from), stretch.axis);
  } else {
    x = (in.flag("antialias") ? antialiased : interpolated)(in, x, stretch, coordinates);
  }
  if (!stretch.start) return x;
  const Value inside = less_equal(0, coordinates) & less_equal(coordinates, as_f32(in, stretch.from - 1));
  return select(along(inside, stretch.axis, x.rank()), x, in.number("extrapolation_value", 0));
}

Value resize(Call& in) {
  Value x = in[0];
  std::vector<ResizedAxis> stretches;
  for (const int64_t axis : normalize_axes(in.integers("axes", axes_between(0, x.rank())), x.rank())) {
    stretches.push_back({axis, x.size(axis)});
  }
  const Value scales = in.input_or_attribute(in.opset() < 11 ? 1 : 2, "scales");
  // Exporters give an empty list of scales beside the sizes, and may leave its length free.
  const bool has_sizes = in.has(3) && in[3].type().count() != 0;
  if (scales && scales.type().count() != 0 && (scales.type().count().is_constant() || !has_sizes)) {
    apply_scales(in, scales, stretches);
  } else {
    require(in.has(3), "it needs either scales or sizes");
    apply_sizes(in, in[3], stretches);
  }
  if (transformation_of(in) == "tf_crop_and_resize") {
    const Values region = numbers_in(in, in[1], 2 * stretches.size(), "the region");
    for (size_t i = 0; i < stretches.size(); ++i) {
      stretches[i].start = region[i];
      stretches[i].end = region[i + stretches.size()];
    }
  }

  if (mode_of(in) != "nearest" && !is_float(x.dtype())) x = at_least_f32(x);
  for (const ResizedAxis& stretch : stretches) {
    const bool is_whole = !stretch.start || (scalar_of(stretch.start) == 0 && scalar_of(stretch.end) == 1);
    if (scalar_of(stretch.scale) != 1 || !is_whole) x = resampled(in, x, stretch);
  }
  if (x.dtype() == in[0].dtype()) return x;
  return saturating_cast(in.flag("antialias") ? floor(x + 0.5) : x, in[0].dtype());
}

constexpr Operator resize_table[] = {
    {"Resize", resize, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     "From opset 19, align_corners with scales uses the unrounded length, as ONNX's tests do and onnxruntime does "
     "not."},
    {"Upsample", resize, 2, "mode scales"},
};

}  // namespace

Operators resize_operators() { return resize_table; }

}  // namespace ingot::onnx
