#include <algorithm>
#include <numeric>

#include "layers/layer_kinds.hpp"

namespace nvinfer1::library {
namespace {

Shape per_axis(const Dims& given, const Shape& window, const char* what) {
  Shape values = shape_of(given);
  require(values.size() == window.size(), "its window has ", window.size(), " axes, but its ", what, " has ",
          values.size());
  return values;
}

/// A layer's window, as ONNX's attributes would give it.
struct Sliding {
  Sliding(const detail::WindowLayer& layer, const Dims& given)
      : mode(layer.getPaddingMode()),
        window(shape_of(given)),
        strides(per_axis(layer.getStrideNd(), window, "stride")) {
    if (is_same()) return;
    const bool is_caffe = mode == PaddingMode::kCAFFE_ROUND_DOWN || mode == PaddingMode::kCAFFE_ROUND_UP;
    before = per_axis(layer.getPrePadding(), window, "padding");
    after = is_caffe ? before : per_axis(layer.getPostPadding(), window, "padding");
  }

  bool is_same() const { return mode == PaddingMode::kSAME_UPPER || mode == PaddingMode::kSAME_LOWER; }
  bool rounds_up() const { return mode == PaddingMode::kEXPLICIT_ROUND_UP || mode == PaddingMode::kCAFFE_ROUND_UP; }

  /// To round up is to round down after this much more padding.
  void widen() {
    for (size_t axis = 0; axis < after.size(); ++axis) after[axis] += strides[axis] - 1;
  }

  Shape pads() const {
    Shape both = before;
    both.insert(both.end(), after.begin(), after.end());
    return both;
  }

  Attributes attributes() const {
    const Attribute padding =
        before.empty() ? Attribute("auto_pad", mode == PaddingMode::kSAME_UPPER ? "SAME_UPPER" : "SAME_LOWER")
                       : Attribute("pads", pads());
    return {{"kernel_shape", window}, {"strides", strides}, padding};
  }

  PaddingMode mode;
  Shape window;
  Shape strides;
  /// Both are empty if the padding follows from the input's sizes.
  Shape before;
  Shape after;
};

/// ONNX's SAME makes a transposed convolution larger than its windows reach, where TensorRT's only ever trims it.
void trim_to_same(Sliding& sliding, const Shape& dilations) {
  for (size_t axis = 0; axis < sliding.window.size(); ++axis) {
    const int64_t total =
        std::max<int64_t>((sliding.window[axis] - 1) * dilations[axis] + 1 - sliding.strides[axis], 0);
    sliding.before.push_back(sliding.mode == PaddingMode::kSAME_UPPER ? total / 2 : total - total / 2);
    sliding.after.push_back(total - sliding.before.back());
  }
}

Value pool(Step& step, const Value& x, const Sliding& sliding, bool is_mean, bool counts_padding, bool ceil_mode) {
  Attributes attributes = sliding.attributes();
  attributes.emplace_back("ceil_mode", ceil_mode);
  if (is_mean) attributes.emplace_back("count_include_pad", counts_padding);
  return step(is_mean ? "AveragePool" : "MaxPool", {x}, attributes);
}

/// ONNX, like Caffe, drops a last window that starts past the input, but TensorRT's explicit modes keep it.
Value pooled(Step& step, Value x, Sliding sliding, bool is_mean, bool counts_padding) {
  bool may_start_past = false;
  for (size_t axis = 0; axis < sliding.after.size(); ++axis) {
    if (sliding.mode == PaddingMode::kCAFFE_ROUND_DOWN)
      sliding.after[axis] = std::min(sliding.after[axis], sliding.window[axis] - 1);
    may_start_past |= sliding.after[axis] + sliding.strides[axis] > sliding.window[axis];
  }
  if (sliding.mode != PaddingMode::kEXPLICIT_ROUND_UP || !may_start_past)
    return pool(step, x, sliding, is_mean, counts_padding, sliding.rounds_up());

  if (is_mean && counts_padding) {
    Shape axes(sliding.window.size());
    std::iota(axes.begin(), axes.end(), 2);
    x = step("Pad", {x, step.integers(sliding.pads()), {}, step.integers(axes)});
    sliding.before = sliding.after = Shape(axes.size());
  }
  sliding.widen();
  const Value y = pool(step, x, sliding, is_mean, true, false);
  if (!is_mean) return y;
  // A window that holds nothing gives 0.
  const Value ones =
      step("Expand", {step.number(1, x.type()), step.joined({step.integers({1, 1}), step.sizes(x, 2, rank_of(x))})});
  const Value least = step.number(1.0 / static_cast<double>(count_of(sliding.window)), x.type());
  return step("Div", {y, step("Max", {pool(step, ones, sliding, true, true, false), least})});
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
  Sliding sliding(layer, layer.getKernelSizeNd());
  const Shape& window = sliding.window;
  const int64_t maps = layer.getNbOutputMaps();
  const int64_t groups = layer.getNbGroups();
  const Shape dilations = per_axis(layer.getDilationNd(), window, "dilation");
  if (transposed && sliding.is_same()) trim_to_same(sliding, dilations);
  if (!transposed && sliding.rounds_up()) sliding.widen();
  Attributes attributes = sliding.attributes();
  attributes.emplace_back("dilations", dilations);
  attributes.emplace_back("group", groups);
  return on_images(step, window.size(), [&](const Value& x) {
    const int64_t channels = x.shape()[1];
    require(channels != INGOT_DYNAMIC, "the number of its input's channels must not be dynamic");
    require(groups > 0 && channels % groups == 0 && maps % groups == 0, groups, " groups do not divide ", channels,
            " channels and ", maps, " maps");
    Shape shape = transposed ? Shape{channels, maps / groups} : Shape{maps, channels / groups};
    shape.insert(shape.end(), window.begin(), window.end());
    const Value kernel = step.has(1) ? step.cast(step[1], x.type())
                                     : step.weights(layer.getKernelWeights(), shape, x.type(), WeightsRole::kKERNEL);
    Value bias;
    if (is_given(layer.getBiasWeights()))
      bias = step.weights(layer.getBiasWeights(), {maps}, x.type(), WeightsRole::kBIAS);
    if (step.has(2)) bias = step.cast(step[2], x.type());
    return step(transposed ? "ConvTranspose" : "Conv", {x, kernel, bias}, attributes);
  });
}

/// The axes that change, and their new sizes.
std::pair<Shape, Value> resizing_of(Step& step, const IResizeLayer& layer) {
  const Value x = step[0];
  const int rank = rank_of(x) - step.hidden();
  std::vector<float> given(std::max(layer.getScales(0, nullptr), 0));
  const bool has_scales = layer.getScales(static_cast<int32_t>(given.size()), given.data()) >= 0;
  const Dims wanted = layer.getOutputDimensions();
  if (!has_scales && wanted.nbDims < 0) return {};
  const int64_t count = has_scales ? std::ssize(given) : wanted.nbDims;
  require(count == rank, "it needs ", rank, " sizes or scales, but has ", count);

  Shape axes;
  Values sizes;
  for (int axis = 0; axis < rank; ++axis) {
    const int whole = axis + step.hidden();
    if (has_scales ? given[axis] == 1 : wanted.d[axis] == x.shape()[whole]) continue;
    axes.push_back(whole);
    if (!has_scales) {
      sizes.push_back(step.integers({wanted.d[axis]}));
      continue;
    }
    // TensorRT finds coordinates from the sizes even when it is given scales, so only this one's size is used.
    const Value scale = step.constant(ingot::Tensor::of<float>({1}, {given[axis]}));
    sizes.push_back(step.sizes(step("Resize", {x, {}, scale}, {{"axes", Shape{whole}}}), whole, whole + 1));
  }
  return {axes, axes.empty() ? Value() : step.joined(sizes)};
}

constexpr const char* interpolations[] = {"nearest", "linear", "cubic"};

Values convolution(Step& step, const IConvolutionLayer& layer) { return weighted(step, layer, false); }

Values deconvolution(Step& step, const IDeconvolutionLayer& layer) { return weighted(step, layer, true); }

Values pooling(Step& step, const IPoolingLayer& layer) {
  const Sliding sliding(layer, layer.getWindowSizeNd());
  return on_images(step, sliding.window.size(), [&](const Value& x) {
    const auto part = [&](bool is_mean) {
      return pooled(step, x, sliding, is_mean, !layer.getAverageCountExcludesPadding());
    };
    if (layer.getPoolingType() != PoolingType::kMAX_AVERAGE_BLEND)
      return part(layer.getPoolingType() == PoolingType::kAVERAGE);
    const auto share = [&](bool is_mean, float factor) {
      return step("Mul", {part(is_mean), step.number(factor, x.type())});
    };
    return step("Add", {share(false, 1 - layer.getBlendFactor()), share(true, layer.getBlendFactor())});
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
  const bool is_centered =
      step.node().network.release() < 8 && !step.node().origin && layer.getResizeMode() == InterpolationMode::kLINEAR;
  if (is_centered && !layer.getAlignCorners()) transformation = "half_pixel";
  if (transformation == "half_pixel" && layer.getSelectorForSinglePixel() == ResizeSelector::kUPPER) {
    transformation = "pytorch_half_pixel";
  }
  Attributes attributes = {{"mode", pick(interpolations, layer.getResizeMode())},
                           {"coordinate_transformation_mode", transformation},
                           {"nearest_mode", pick(roundings, layer.getNearestRounding())},
                           {"cubic_coeff_a", layer.getCubicCoeff()},
                           {"exclude_outside", layer.getExcludeOutside()}};
  if (step.has(1)) return {step("Resize", {step[0], {}, {}, step.sizes_input(1)}, attributes)};
  const auto [axes, sizes] = resizing_of(step, layer);
  if (axes.empty()) return {step[0]};
  attributes.emplace_back("axes", axes);
  return {step("Resize", {step[0], {}, {}, sizes}, attributes)};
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

constexpr LayerKind window_kinds[] = {
    kind<convolution>(LayerType::kCONVOLUTION, "Convolution", {.most_inputs = 3}),
    kind<deconvolution>(LayerType::kDECONVOLUTION, "Deconvolution", {.most_inputs = 3}),
    kind<grid_sample>(LayerType::kGRID_SAMPLE, "GridSample"),
    kind<local_response>(LayerType::kLRN, "LRN"),
    kind<pooling>(LayerType::kPOOLING, "Pooling"),
    kind<resize>(LayerType::kRESIZE, "Resize", {.most_inputs = 2}),
};

}  // namespace

LayerKinds window_layers() { return window_kinds; }

}  // namespace nvinfer1::library
