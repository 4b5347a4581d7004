#include <algorithm>
#include <cmath>

#include "layers/layer_kinds.hpp"

namespace nvinfer1::library {
namespace {

Shape per_axis(const Dims& given, const Shape& window, const char* what) {
  Shape values = shape_of(given);
  require(values.size() == window.size(), "its window has ", window.size(), " axes, but its ", what, " has ",
          values.size());
  return values;
}

bool rounds_up(PaddingMode mode) {
  return mode == PaddingMode::kEXPLICIT_ROUND_UP || mode == PaddingMode::kCAFFE_ROUND_UP;
}

/// With `widen`, rounding up is done by more padding, which suits a window whose padding adds nothing.
Attributes window_attributes(const detail::WindowLayer& layer, const Shape& window, bool widen) {
  const Shape strides = per_axis(layer.getStrideNd(), window, "stride");
  Attributes attributes = {{"kernel_shape", window}, {"strides", strides}};
  const PaddingMode mode = layer.getPaddingMode();
  if (mode == PaddingMode::kSAME_UPPER || mode == PaddingMode::kSAME_LOWER) {
    attributes.emplace_back("auto_pad", mode == PaddingMode::kSAME_UPPER ? "SAME_UPPER" : "SAME_LOWER");
    return attributes;
  }
  Shape pads = per_axis(layer.getPrePadding(), window, "padding");
  const Shape after = per_axis(layer.getPostPadding(), window, "padding");
  for (size_t axis = 0; axis < window.size(); ++axis) {
    pads.push_back(after[axis] + (widen && rounds_up(mode) ? strides[axis] - 1 : 0));
  }
  attributes.emplace_back("pads", pads);
  return attributes;
}

/// TensorRT takes any number of axes before the channels, and ONNX takes one.
Values on_images(Step& step, size_t image_axes, const std::function<Value(const Value&)>& compute) {
  const Value x = step[0];
  const int rank = rank_of(x);
  const int leading = rank - static_cast<int>(image_axes) - 1;
  require(leading >= step.hidden(), "its input needs an axis of channels and ", image_axes, " more, but has ",
          rank - step.hidden());
  if (leading == 1) return {compute(x)};
  const Value y = compute(step.reshape(x, {step.integers({-1}), step.sizes(x, leading, rank)}));
  return {step.reshape(y, {step.sizes(x, 0, leading), step.sizes(y, 1, rank_of(y))})};
}

Values weighted(Step& step, const detail::WeightedLayer& layer, bool transposed) {
  const Shape window = shape_of(layer.getKernelSizeNd());
  const int64_t maps = layer.getNbOutputMaps();
  const int64_t groups = layer.getNbGroups();
  Attributes attributes = window_attributes(layer, window, !transposed);
  attributes.emplace_back("dilations", per_axis(layer.getDilationNd(), window, "dilation"));
  attributes.emplace_back("group", groups);
  return on_images(step, window.size(), [&](const Value& x) {
    const int64_t channels = x.shape()[1];
    require(channels != INGOT_DYNAMIC, "the number of its input's channels must not be dynamic");
    require(groups > 0 && channels % groups == 0 && maps % groups == 0, groups, " groups do not divide ", channels,
            " channels and ", maps, " maps");
    Shape shape = transposed ? Shape{channels, maps / groups} : Shape{maps, channels / groups};
    shape.insert(shape.end(), window.begin(), window.end());
    const Value kernel = step.has(1) ? step.cast(step[1], x.type())
                                     : step.weights(layer.getKernelWeights(), shape, x.type(), "its weights");
    Value bias;
    if (is_given(layer.getBiasWeights())) bias = step.weights(layer.getBiasWeights(), {maps}, x.type(), "its biases");
    if (step.has(2)) bias = step.cast(step[2], x.type());
    return step(transposed ? "ConvTranspose" : "Conv", {x, kernel, bias}, attributes);
  });
}

/// The operands of Resize after its input, and the axes that they are for.
struct Resizing {
  Value scales;
  Value sizes;
  Shape axes;
};

Resizing resizing_of(Step& step, const IResizeLayer& layer) {
  const Shape from = step[0].shape();
  const int rank = rank_of(step[0]) - step.hidden();
  std::vector<float> given(Dims::MAX_DIMS);
  const int scale_count = layer.getScales(Dims::MAX_DIMS, given.data());
  const Dims wanted = layer.getOutputDimensions();
  const int count = scale_count >= 0 ? scale_count : std::max(wanted.nbDims, 0);
  require(count == rank, "it needs ", rank, " sizes or scales, but has ", count);

  Shape axes;
  Shape sizes;
  std::vector<float> scales;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = from[axis + step.hidden()];
    if (scale_count >= 0 ? given[axis] == 1 : wanted.d[axis] == size) continue;
    axes.push_back(axis + step.hidden());
    scales.push_back(given[axis]);
    const auto scaled = static_cast<int64_t>(std::floor(static_cast<float>(size) * given[axis]));
    sizes.push_back(scale_count < 0 ? wanted.d[axis] : size == INGOT_DYNAMIC ? size : scaled);
  }
  // TensorRT finds coordinates from the sizes, even when it is given scales.
  if (scale_count < 0 || is_static(sizes)) return {{}, step.integers(sizes), axes};
  return {step.constant(ingot::Tensor::of({std::ssize(scales)}, scales)), {}, axes};
}

constexpr const char* interpolations[] = {"nearest", "linear", "cubic"};

}  // namespace

Values convolution(Step& step, const IConvolutionLayer& layer) { return weighted(step, layer, false); }

Values deconvolution(Step& step, const IDeconvolutionLayer& layer) { return weighted(step, layer, true); }

Values pooling(Step& step, const IPoolingLayer& layer) {
  const Shape window = shape_of(layer.getWindowSizeNd());
  Attributes for_largest = window_attributes(layer, window, false);
  for_largest.emplace_back("ceil_mode", rounds_up(layer.getPaddingMode()));
  Attributes for_mean = for_largest;
  for_mean.emplace_back("count_include_pad", !layer.getAverageCountExcludesPadding());
  return on_images(step, window.size(), [&](const Value& x) {
    if (layer.getPoolingType() == PoolingType::kMAX) return step("MaxPool", {x}, for_largest);
    Value mean = step("AveragePool", {x}, for_mean);
    if (layer.getPoolingType() == PoolingType::kAVERAGE) return mean;
    const auto share = [&](const Value& part, float factor) {
      return step("Mul", {part, step.number(factor, x.type())});
    };
    return step("Add", {share(step("MaxPool", {x}, for_largest), 1 - layer.getBlendFactor()),
                        share(mean, layer.getBlendFactor())});
  });
}

Values local_response(Step& step, const ILRNLayer& layer) {
  return on_images(step, 2, [&](const Value& x) {
    return step("LRN", {x},
                {{"size", layer.getWindowSize()},
                 {"alpha", layer.getAlpha()},
                 {"beta", layer.getBeta()},
                 {"bias", layer.getK()}});
  });
}

Values resize(Step& step, const IResizeLayer& layer) {
  constexpr const char* transformations[] = {"align_corners", "asymmetric", "half_pixel"};
  constexpr const char* roundings[] = {"round_prefer_ceil", "round_prefer_floor", "floor", "ceil"};
  std::string transformation = pick(transformations, layer.getCoordinateTransformation());
  if (transformation == "half_pixel" && layer.getSelectorForSinglePixel() == ResizeSelector::kUPPER) {
    transformation = "pytorch_half_pixel";
  }
  Attributes attributes = {{"mode", pick(interpolations, layer.getResizeMode())},
                           {"coordinate_transformation_mode", transformation},
                           {"nearest_mode", pick(roundings, layer.getNearestRounding())},
                           {"cubic_coeff_a", layer.getCubicCoeff()},
                           {"exclude_outside", layer.getExcludeOutside()}};
  if (step.has(1)) return {step("Resize", {step[0], {}, {}, step.sizes_input(1)}, attributes)};
  const Resizing resizing = resizing_of(step, layer);
  if (resizing.axes.empty()) return {step[0]};
  attributes.emplace_back("axes", resizing.axes);
  return {step("Resize", {step[0], {}, resizing.scales, resizing.sizes}, attributes)};
}

Values grid_sample(Step& step, const IGridSampleLayer& layer) {
  const SampleMode mode = layer.getSampleMode();
  require(mode != SampleMode::kSTRICT_BOUNDS && mode != SampleMode::kWRAP,
          "its mode must be kFILL, kCLAMP or kREFLECT");
  const char* outside = mode == SampleMode::kFILL ? "zeros" : mode == SampleMode::kCLAMP ? "border" : "reflection";
  return {step("GridSample", {step.batched(step[0]), step.batched(step[1])},
               {{"mode", pick(interpolations, layer.getInterpolationMode())},
                {"padding_mode", outside},
                {"align_corners", layer.getAlignCorners()}})};
}

}  // namespace nvinfer1::library
