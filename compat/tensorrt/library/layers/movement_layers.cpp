#include <algorithm>
#include <numeric>

#include "layers/layer_kinds.hpp"

namespace nvinfer1::library {
namespace {

Shape count_up(int64_t first, int64_t last) {
  Shape numbers(last - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Value transposed(Step& step, const Value& x, const Shape& order) {
  return std::ranges::is_sorted(order) ? x : step("Transpose", {x}, {{"perm", order}});
}

Value permuted(Step& step, const Value& x, const Permutation& permutation) {
  const int rank = rank_of(x) - step.hidden();
  require(rank <= Dims::MAX_DIMS, "it cannot transpose ", rank, " axes");
  const Shape given(permutation.order, permutation.order + rank);
  require(std::ranges::is_permutation(given, count_up(0, rank)), shape_text(given), " is not an order of ", rank,
          " axes");
  Shape order = count_up(0, step.hidden());
  for (const int64_t axis : given) order.push_back(axis + step.hidden());
  return transposed(step, x, order);
}

/// Moves the axes from `middle` up to `last` in front of those from `first`.
Value rotated(Step& step, const Value& x, int first, int middle, int last) {
  Shape order = count_up(0, rank_of(x));
  std::rotate(order.begin() + first, order.begin() + middle, order.begin() + last);
  return transposed(step, x, order);
}

/// A slice's start, size or stride: numbers, or a tensor that replaces them.
struct SlicePart {
  std::optional<Shape> known;
  Value all;

  bool is(int axis, int64_t number) const { return known && (*known)[axis] == number; }
};

SlicePart slice_part(Step& step, size_t input, const Dims& given, const Shape& axes, const char* what) {
  if (step.has(input)) return {std::nullopt, step.sizes_input(input)};
  require(given.nbDims == std::ssize(axes), "it slices ", axes.size(), " axes, but its ", what, " has ", given.nbDims);
  return {shape_of(given), step.integers(shape_of(given))};
}

Shape sliced_axes(Step& step, const ISliceLayer& layer) {
  if (!step.has(5) && layer.getAxes().nbDims < 0) return count_up(step.hidden(), rank_of(step[0]));
  Shape axes = step.has(5) ? step.constant_input(5, "its axes") : shape_of(layer.getAxes());
  for (int64_t& axis : axes) axis = step.axis(step[0], axis);
  return axes;
}

/// The elements at `places` along one axis, where `mode` says what lies outside it.
Value sample(Step& step, const Value& x, int axis, Value places, SampleMode mode) {
  const auto integer = [&](int64_t value) { return step.integers({value}); };
  const Value length = step.sizes(x, axis, axis + 1);
  const Value last = step("Sub", {length, integer(1)});
  if (mode == SampleMode::kWRAP) places = step("Mod", {places, length});
  if (mode == SampleMode::kREFLECT) {
    const Value period = step("Max", {step("Add", {last, last}), integer(1)});
    const Value phase = step("Mod", {places, period});
    places = step("Min", {phase, step("Sub", {period, phase})});
  }
  const Value inside = step("Min", {step("Max", {places, integer(0)}), last});
  Value y = step("Gather", {x, inside}, {{"axis", axis}});
  if (mode != SampleMode::kFILL) return y;
  Shape column(rank_of(x) - axis, 1);
  column[0] = -1;
  const Value fill =
      step.has(4) ? step.reshape(step.cast(step[4], x.type()), {step.integers({})}) : step.number(0, x.type());
  return step("Where", {step.reshape(step("Equal", {inside, places}), {step.integers(column)}), y, fill});
}

/// ONNX cuts a slice short where TensorRT refuses it, so this fails the run unless the axes have those sizes.
Value with_sizes(Step& step, const Value& x, const Shape& axes, const Value& sizes) {
  Values parts;
  for (int axis = 0; axis < rank_of(x); ++axis) {
    const int64_t place = std::ranges::find(axes, axis) - axes.begin();
    parts.push_back(has_index(axes, place) ? step("Gather", {sizes, step.integers({place})})
                                           : step.sizes(x, axis, axis + 1));
  }
  return step.reshape(x, parts);
}

/// A slice's sizes, made less along the axes where it reaches outside its input.
Value sizes_inside(Step& step, const Value& lengths, const Value& start, const Value& size, const Value& stride) {
  const Value zero = step.integers({0});
  const Value one = step.integers({1});
  const Value end = step("Add", {start, step("Mul", {step("Sub", {size, one}), stride})});
  const Value before = step("Neg", {step("Min", {start, end})});
  const Value after = step("Sub", {step("Max", {start, end}), step("Sub", {lengths, one})});
  return step("Max", {step("Sub", {size, step("Max", {before, after, zero})}), zero});
}

/// For positive strides. ONNX counts negative bounds from the end, so they are made 0, which cuts the slice short.
Value slice_forward(Step& step, const Shape& axes, const Value& start, const Value& size, const Value& stride) {
  const Value one = step.integers({1});
  const Value end = step("Add", {step("Add", {start, one}), step("Mul", {step("Sub", {size, one}), stride})});
  const auto from_front = [&](const Value& bound) { return step("Max", {bound, step.integers({0})}); };
  return step("Slice", {step[0], from_front(start), from_front(end), step.integers(axes), stride});
}

void require_in_bounds(const Shape& whole, const Shape& start, const Shape& size, const Shape& stride) {
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    require(size[axis] >= 0, "its sizes must not be negative, but are ", shape_text(size));
    const double last =
        static_cast<double>(start[axis]) + static_cast<double>(stride[axis]) * static_cast<double>(size[axis] - 1);
    const auto inside = [&](double place) {
      return place >= 0 && (whole[axis] < 0 || place < static_cast<double>(whole[axis]));
    };
    require(size[axis] == 0 || (inside(static_cast<double>(start[axis])) && inside(last)), "along axis ", axis,
            " it reaches outside its input ", shape_text(whole));
  }
}

Values constant(Step& step, const IConstantLayer& layer) {
  Shape shape = shape_of(layer.getDimensions());
  shape.insert(shape.begin(), step.hidden(), 1);
  return {step.weights(layer.getWeights(), shape, ingot_type(layer.getWeights().type), WeightsRole::kCONSTANT)};
}

Values shape(Step& step, const IShapeLayer&) {
  Value sizes = step.sizes(step[0], step.hidden(), rank_of(step[0]));
  if (step.hidden()) sizes = step("Unsqueeze", {sizes, step.integers({0})});
  return {step.cast(sizes, ingot_type(step.node().network.shown_type(INGOT_INT64)))};
}

Values shuffle(Step& step, const IShuffleLayer& layer) {
  Value x = permuted(step, step[0], layer.getFirstTranspose());
  if (step.has(1) || layer.getReshapeDimensions().nbDims >= 0) {
    const Value wanted = step.has(1) ? step.sizes_input(1) : step.integers(shape_of(layer.getReshapeDimensions()));
    x = step("Reshape", {x, step.joined({step.sizes(x, 0, step.hidden()), wanted})},
             {{"allowzero", !layer.getZeroIsPlaceholder()}});
  }
  return {permuted(step, x, layer.getSecondTranspose())};
}

Values concatenation(Step& step, const IConcatenationLayer& layer) {
  Values parts = step.alike(step.inputs());
  for (Value& part : parts) part = step.batched(part);
  const int axis = layer.hasAxis() ? step.axis(parts[0], layer.getAxis()) : step.channel_axis(parts[0]);
  return {step("Concat", parts, {{"axis", axis}})};
}

Values padding(Step& step, const IPaddingLayer& layer) {
  Shape pads = shape_of(layer.getPrePaddingNd());
  const Shape after = shape_of(layer.getPostPaddingNd());
  require(pads.size() == after.size(), "its two paddings must have one length");
  const Shape axes = count_up(step.axis(step[0], -std::ssize(pads)), rank_of(step[0]));
  pads.insert(pads.end(), after.begin(), after.end());
  return {step("Pad", {step[0], step.integers(pads), {}, step.integers(axes)})};
}

Values slice(Step& step, const ISliceLayer& layer) {
  Value x = step[0];
  const Shape axes = sliced_axes(step, layer);
  const SlicePart start = slice_part(step, 1, layer.getStart(), axes, "start");
  const SlicePart size = slice_part(step, 2, layer.getSize(), axes, "size");
  const SlicePart stride = slice_part(step, 3, layer.getStride(), axes, "stride");
  Shape whole;
  for (const int64_t axis : axes) whole.push_back(x.shape()[axis]);
  const bool is_strict = layer.getMode() == SampleMode::kSTRICT_BOUNDS;
  const bool is_known = start.known && size.known && stride.known;
  if (is_strict && is_known) require_in_bounds(whole, *start.known, *size.known, *stride.known);
  const bool may_leave = is_strict && !(is_known && is_static(whole));
  if (is_strict && stride.known && std::ranges::all_of(*stride.known, [](int64_t each) { return each > 0; })) {
    const Value y = slice_forward(step, axes, start.all, size.all, stride.all);
    return {may_leave ? with_sizes(step, y, axes, size.all) : y};
  }
  const Value lengths = step("Gather", {step.sizes(x, 0, rank_of(x)), step.integers(axes)});
  const Value counts = may_leave ? sizes_inside(step, lengths, start.all, size.all, stride.all) : size.all;
  for (int axis = 0; axis < std::ssize(whole); ++axis) {
    if (start.is(axis, 0) && size.is(axis, whole[axis]) && stride.is(axis, 1)) continue;
    const auto entry = [&](const Value& all) { return step("Gather", {all, step.number(axis, INGOT_INT64)}); };
    const Value places =
        step("Add", {entry(start.all), step("Mul", {step.count_to(entry(counts)), entry(stride.all)})});
    x = sample(step, x, static_cast<int>(axes[axis]), places, layer.getMode());
  }
  return {may_leave ? with_sizes(step, x, axes, size.all) : x};
}

Values gather(Step& step, const IGatherLayer& layer) {
  const Value data = step[0];
  const Value indices = step[1];
  const int shared = step.hidden() + layer.getNbElementWiseDims();
  if (layer.getMode() == GatherMode::kND) {
    return {step("GatherND", {step.batched(data), step.cast(step.batched(indices), INGOT_INT64)},
                 {{"batch_dims", shared}})};
  }
  const int axis = step.axis(data, layer.getGatherAxis());
  if (layer.getMode() == GatherMode::kELEMENT) {
    return {step("GatherElements", {step.batched(data), step.batched(indices)}, {{"axis", axis}})};
  }
  if (shared == 0) return {step("Gather", {data, indices}, {{"axis", axis}})};
  require(axis >= shared && rank_of(indices) >= shared, "its axis must come after those that are elementwise");

  const int index_axes = rank_of(indices) - shared;
  const auto only_item = [&](const Value& x) { return step("Squeeze", {x, step.integers({0})}); };
  if (shared == 1 && indices.shape()[0] == 1) return {step("Gather", {data, only_item(indices)}, {{"axis", axis}})};
  if (shared == 1 && data.shape()[0] == 1) {
    return {rotated(step, step("Gather", {only_item(data), indices}, {{"axis", axis - 1}}), 0, axis - 1, axis)};
  }
  const Value places = step("Unsqueeze", {step.cast(step.batched(indices), INGOT_INT64), step.integers({-1})});
  const Value y =
      step("GatherND", {rotated(step, step.batched(data), shared, axis, axis + 1), places}, {{"batch_dims", shared}});
  return {rotated(step, y, shared, shared + index_axes, axis + index_axes)};
}

Values one_hot(Step& step, const IOneHotLayer& layer) {
  return {step("OneHot", {step[0], step.sizes_input(2), step[1]}, {{"axis", layer.getAxis()}})};
}

constexpr LayerKind movement_kinds[] = {
    kind<concatenation>(LayerType::kCONCATENATION, "Concatenation"),
    kind<constant>(LayerType::kCONSTANT, "Constant"),
    kind<gather>(LayerType::kGATHER, "Gather"),
    kind<one_hot>(LayerType::kONE_HOT, "OneHot"),
    kind<padding>(LayerType::kPADDING, "Padding"),
    kind<shape>(LayerType::kSHAPE, "Shape"),
    kind<shuffle>(LayerType::kSHUFFLE, "Shuffle", {.most_inputs = 2}),
    kind<slice>(LayerType::kSLICE, "Slice", {.most_inputs = 6}),
};

}  // namespace

LayerKinds movement_layers() { return movement_kinds; }

}  // namespace nvinfer1::library
