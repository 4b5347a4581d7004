#include "parser/likeness.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nvinfer1::library {
namespace {

/// -1 if it is not among the words.
int place_among(std::string_view words, const std::string& wanted) {
  std::istringstream list{std::string(words)};
  int place = 0;
  for (std::string word; list >> word; ++place) {
    if (word == wanted) return place;
  }
  return -1;
}

/// In the type that TensorRT's parser would give them.
Weights weights_of(ingot::Tensor tensor, const Network& network, OnnxModel& model) {
  const DataType type = network.shown_type(tensor.type());
  if (tensor.type() == INGOT_INT64 && type == DataType::kINT32) {
    Shape values = tensor.values<int64_t>();
    for (int64_t& value : values) value = std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
    tensor = ingot::Tensor::of(tensor.shape(), values);
  }
  if (tensor.type() != ingot_type(type)) tensor = tensor.convert(ingot_type(type));
  return {type, model.weights.emplace_back(tensor).data(), static_cast<int64_t>(tensor.count())};
}

Weights weights_of(const ingot::Tensor& tensor, Sketch& in) { return weights_of(tensor, in.network, in.model); }

uint32_t mask_from(const Sketch& in, int first) { return (1U << in.rank()) - (1U << first); }

/// For a layer whose inputs are the node's.
template <size_t count>
bool takes(Sketch& in, ILayer& /*layer*/) {
  in.shown = in.inputs.size();
  return in.shown == count;
}

void describe_window(const Sketch& in, detail::WindowLayer& layer, size_t axes) {
  const Shape pads = in.node.integers("pads", Shape(2 * axes));
  layer.setStrideNd(dims_of(in.node.integers("strides", Shape(axes, 1))));
  layer.setPrePadding(dims_of({pads.begin(), pads.begin() + std::ssize(pads) / 2}));
  layer.setPostPadding(dims_of({pads.begin() + std::ssize(pads) / 2, pads.end()}));
  const int same = place_among("SAME_UPPER SAME_LOWER", in.node.string("auto_pad", ""));
  if (in.node.integer("ceil_mode", 0)) layer.setPaddingMode(PaddingMode::kEXPLICIT_ROUND_UP);
  if (same >= 0) layer.setPaddingMode(same == 0 ? PaddingMode::kSAME_UPPER : PaddingMode::kSAME_LOWER);
}

bool as_convolution(Sketch& in, detail::WeightedLayer& layer) {
  const Shape shape = in.inputs[1].shape();
  const Shape window(shape.begin() + 2, shape.end());
  const int64_t groups = in.node.integer("group", 1);
  describe_window(in, layer, window.size());
  layer.setKernelSizeNd(dims_of(window));
  layer.setDilationNd(dims_of(in.node.integers("dilations", Shape(window.size(), 1))));
  layer.setNbGroups(static_cast<int32_t>(groups));
  layer.setNbOutputMaps(static_cast<int32_t>(in.node.type == "Conv" ? shape[0] : shape[1] * groups));
  in.shown = in.has(2) && !in.is_constant(2) ? 3 : in.is_constant(1) ? 1 : 2;
  if (in.shown < 2) layer.setKernelWeights(weights_of(in.constants[1], in));
  if (in.is_constant(2)) layer.setBiasWeights(weights_of(in.constants[2], in));
  Shape after = shape_of(layer.getPostPadding());
  const Shape extra = in.node.integers("output_padding", Shape(after.size()));
  std::ranges::transform(after, extra, after.begin(), std::minus());
  layer.setPostPadding(dims_of(after));
  return in.node.integers("output_shape").empty();
}

bool as_pooling(Sketch& in, IPoolingLayer& layer) {
  const Shape window = in.node.integers("kernel_shape");
  describe_window(in, layer, window.size());
  layer.setPoolingType(PoolingType{in.variant});
  layer.setWindowSizeNd(dims_of(window));
  layer.setAverageCountExcludesPadding(in.node.integer("count_include_pad", 0) == 0);
  return in.node.outputs.size() == 1 && count_of(in.node.integers("dilations")) == 1;
}

bool as_activation(Sketch& in, IActivationLayer& layer) {
  const bool is_tanh = in.node.string("approximate", "none") == "tanh";
  layer.setActivationType(ActivationType{in.variant + is_tanh});
  const auto give = [&](size_t input, std::initializer_list<const char*> attributes, auto set) {
    if (in.is_constant(input)) (layer.*set)(in.reals(input).at(0));
    for (const char* name : attributes) {
      if (in.node.attributes.contains(name)) (layer.*set)(in.node.real(name, 0));
    }
    return !in.has(input) || in.is_constant(input);
  };
  const bool has_alpha = give(1, {"alpha", "min"}, &IActivationLayer::setAlpha);
  return give(2, {"beta", "gamma", "max"}, &IActivationLayer::setBeta) && has_alpha;
}

bool as_elementwise(Sketch& in, IElementWiseLayer& layer) {
  layer.setOperation(ElementWiseOperation{in.variant % EnumMax<ElementWiseOperation>()});
  return takes<2>(in, layer) && !in.node.attributes.contains("axis");
}

bool as_unary(Sketch& in, IUnaryLayer& layer) {
  layer.setOperation(UnaryOperation{in.variant});
  return in.node.attributes.empty();
}

bool as_reduction(Sketch& in, IReduceLayer& layer) {
  const bool is_global = in.node.type.starts_with("Global");
  uint32_t mask = 0;
  for (const int64_t axis : in.integers(1, "axes")) mask |= 1U << in.axis(axis);
  const bool has_axes = mask != 0 || (!in.has(1) && !in.node.integer("noop_with_empty_axes", 0));
  layer.setOperation(ReduceOperation{in.variant % EnumMax<ReduceOperation>()});
  if (has_axes) layer.setReduceAxes(mask != 0 ? mask : mask_from(in, is_global ? 2 : 0));
  layer.setKeepDimensions(in.node.integer("keepdims", 1) != 0);
  return has_axes;
}

bool as_softmax(Sketch& in, ISoftMaxLayer& layer) {
  const bool flattens = in.model.file->opset < 13;
  const int32_t axis = in.axis(in.node.integer("axis", flattens ? 1 : -1));
  layer.setAxes(1U << axis);
  return !flattens || axis == in.rank() - 1;
}

bool as_normalization(Sketch& in, INormalizationLayer& layer) {
  const bool is_layer_norm = in.variant == 0;
  layer.setEpsilon(in.node.real("epsilon", 1e-5F));
  layer.setNbGroups(static_cast<int32_t>(in.node.integer("num_groups", 1)));
  layer.setAxes(mask_from(in, is_layer_norm ? in.axis(in.node.integer("axis", -1)) : 2));
  return takes<3>(in, layer) && in.has(2) && is_layer_norm && in.node.outputs.size() == 1;
}

bool as_scale(Sketch& in, IScaleLayer& layer) {
  layer.setMode(ScaleMode::kCHANNEL);
  layer.setChannelAxis(1);
  if (!in.has_only_constants_from(1)) return false;
  std::vector<float> scales = in.reals(1);
  std::vector<float> shifts = in.reals(2);
  const std::vector<float> means = in.reals(3);
  const std::vector<float> variances = in.reals(4);
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    scales[channel] /= std::sqrt(variances.at(channel) + in.node.real("epsilon", 1e-5F));
    shifts.at(channel) -= means.at(channel) * scales[channel];
  }
  layer.setScale(weights_of(ingot::Tensor::of({std::ssize(scales)}, scales), in));
  layer.setShift(weights_of(ingot::Tensor::of({std::ssize(shifts)}, shifts), in));
  return in.node.outputs.size() == 1 && !in.node.integer("training_mode", 0);
}

bool as_product(Sketch& in, IMatrixMultiplyLayer& layer) {
  for (const int side : {0, 1}) {
    layer.setTranspose(side, in.node.integer(side == 0 ? "transA" : "transB", 0) != 0);
    if (rank_of(in.inputs[side]) == 1) layer.setOperation(side, MatrixOperation::kVECTOR);
  }
  in.shown = 2;
  return !in.has(2) && in.node.real("alpha", 1) == 1;
}

bool as_quantization(Sketch& in, detail::QuantizationLayer& layer) {
  in.shown = in.inputs.size();
  if (count_of(in.inputs[1].shape()) != 1) layer.setAxis(in.axis(in.node.integer("axis", 1)));
  layer.setToType(in.network.shown_type(in.output.type()));
  return in.node.integer("block_size", 0) == 0;
}

bool as_cast(Sketch& in, ICastLayer& layer) { return layer.setToType(in.network.shown_type(in.output.type())); }

bool as_concatenation(Sketch& in, IConcatenationLayer& layer) {
  in.shown = in.inputs.size();
  layer.setAxis(in.axis(in.node.integer("axis", 1)));
  return true;
}

bool as_gather(Sketch& in, IGatherLayer& layer) {
  layer.setMode(GatherMode{in.variant});
  layer.setGatherAxis(in.axis(in.node.integer("axis", 0)));
  layer.setNbElementWiseDims(static_cast<int32_t>(in.node.integer("batch_dims", 0)));
  return takes<2>(in, layer);
}

bool as_shape(Sketch& in, IShapeLayer& /*layer*/) { return in.node.attributes.empty(); }

bool as_shuffle(Sketch& in, IShuffleLayer& layer) {
  if (in.node.type == "Transpose") {
    Shape reversed(in.rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    Permutation permutation = layer.getFirstTranspose();
    std::ranges::copy(in.node.integers("perm", reversed), permutation.order);
    return layer.setFirstTranspose(permutation);
  }
  const bool is_reshape = in.node.type == "Reshape";
  layer.setZeroIsPlaceholder(is_reshape && !in.node.integer("allowzero", 0));
  if (is_reshape && in.has(1) && !in.is_constant(1)) return takes<2>(in, layer);
  const Shape shape = is_reshape ? in.integers(1, "shape") : in.output.shape();
  layer.setReshapeDimensions(dims_of(shape));
  return std::ranges::count(shape, INGOT_DYNAMIC) <= 1;
}

bool as_slice(Sketch& in, ISliceLayer& layer) {
  const Shape whole = in.inputs[0].shape();
  if (in.node.type != "Slice" || !in.has_only_constants_from(1) || !is_static(whole)) return false;
  const Shape firsts = in.integers(1, "starts");
  const Shape axes = in.integers(3, "axes");
  const Shape steps = in.integers(4);
  Shape starts(whole.size());
  Shape strides(whole.size(), 1);
  for (size_t entry = 0; entry < firsts.size(); ++entry) {
    const int32_t axis = in.axis(axes.empty() ? static_cast<int64_t>(entry) : axes.at(entry));
    const int64_t first = firsts[entry] < 0 ? firsts[entry] + whole[axis] : firsts[entry];
    starts[axis] = std::max<int64_t>(std::min(first, whole[axis] - 1), 0);
    if (!steps.empty()) strides[axis] = steps.at(entry);
  }
  layer.setStart(dims_of(starts));
  layer.setSize(dims_of(in.output.shape()));
  layer.setStride(dims_of(strides));
  return true;
}

bool as_resize(Sketch& in, IResizeLayer& layer) {
  const bool is_old = in.model.file->opset < 11;
  const std::string given = is_old ? "asymmetric" : in.node.string("coordinate_transformation_mode", "half_pixel");
  const int transformation = place_among("align_corners asymmetric half_pixel pytorch_half_pixel", given);
  const std::string rounding = is_old ? "floor" : in.node.string("nearest_mode", "round_prefer_floor");
  const std::string mode = in.node.string("mode", "nearest");
  layer.setResizeMode(InterpolationMode{mode == "nearest" ? 0 : mode == "cubic" ? 2 : 1});
  layer.setCoordinateTransformation(ResizeCoordinateTransformation{std::clamp(transformation, 0, 2)});
  layer.setSelectorForSinglePixel(given == "pytorch_half_pixel" ? ResizeSelector::kUPPER : ResizeSelector::kFORMULA);
  layer.setNearestRounding(ResizeRoundMode{place_among("round_prefer_ceil round_prefer_floor floor ceil", rounding)});
  layer.setCubicCoeff(in.node.real("cubic_coeff_a", -0.75F));
  layer.setExcludeOutside(in.node.integer("exclude_outside", 0) != 0);
  const std::vector<float> scales = in.reals(is_old ? 1 : 2);
  const bool has_scales = std::ssize(scales) == in.rank();
  const bool has_sizes = !has_scales && is_static(in.output.shape());
  if (has_scales) layer.setScales(scales.data(), in.rank());
  if (has_sizes) layer.setOutputDimensions(dims_of(in.output.shape()));
  return (has_scales || has_sizes) && transformation >= 0 && !in.node.integer("antialias", 0) &&
         in.node.integers("axes").empty();
}

bool as_top_k(Sketch& in, ITopKLayer& layer) {
  const bool is_top_k = in.variant == 0;
  const bool is_largest = in.node.integer("largest", in.node.type != "ArgMin") != 0;
  const Shape k = is_top_k ? in.integers(1, "k") : Shape{1};
  layer.setOperation(is_largest ? TopKOperation::kMAX : TopKOperation::kMIN);
  layer.setReduceAxes(1U << in.axis(in.node.integer("axis", is_top_k ? -1 : 0)));
  layer.setIndicesType(in.network.shown_type(INGOT_INT64));
  if (k.empty()) return takes<2>(in, layer);
  layer.setK(static_cast<int32_t>(k[0]));
  return is_top_k;
}

template <typename Layer>
Layer* layer_described_by(bool (*)(Sketch&, Layer&));

template <auto describe>
constexpr Likeness like(LayerType kind, std::string_view types) {
  using Layer = std::remove_pointer_t<decltype(layer_described_by(describe))>;
  return {kind, types, [](Sketch& sketch, ILayer& layer) { return describe(sketch, static_cast<Layer&>(layer)); }};
}

// A dash holds the place of an operation that no operator is.
constexpr Likeness likenesses[] = {
    like<as_activation>(
        LayerType::kACTIVATION,
        "Relu Sigmoid Tanh LeakyRelu Elu Selu Softsign Softplus Clip HardSigmoid - ThresholdedRelu Gelu"),
    like<as_cast>(LayerType::kCAST, "Cast"),
    like<as_concatenation>(LayerType::kCONCATENATION, "Concat"),
    like<as_convolution>(LayerType::kCONVOLUTION, "Conv"),
    like<as_convolution>(LayerType::kDECONVOLUTION, "ConvTranspose"),
    like<as_elementwise>(LayerType::kELEMENTWISE, "Add Mul Max Min Sub Div Pow - And Or Xor Equal Greater Less Sum"),
    like<as_gather>(LayerType::kGATHER, "Gather GatherElements GatherND"),
    like<as_normalization>(LayerType::kNORMALIZATION, "LayerNormalization GroupNormalization InstanceNormalization"),
    like<as_pooling>(LayerType::kPOOLING, "MaxPool AveragePool"),
    like<as_product>(LayerType::kMATRIX_MULTIPLY, "MatMul Gemm"),
    like<as_quantization>(LayerType::kDEQUANTIZE, "DequantizeLinear"),
    like<as_quantization>(LayerType::kQUANTIZE, "QuantizeLinear"),
    like<as_reduction>(LayerType::kREDUCE,
                       "ReduceSum ReduceProd ReduceMax ReduceMin ReduceMean - - GlobalMaxPool - GlobalAveragePool"),
    like<as_resize>(LayerType::kRESIZE, "Resize Upsample"),
    like<as_scale>(LayerType::kSCALE, "BatchNormalization"),
    like<as_shape>(LayerType::kSHAPE, "Shape"),
    like<as_shuffle>(LayerType::kSHUFFLE, "Reshape Transpose Flatten Squeeze Unsqueeze"),
    like<as_slice>(LayerType::kSLICE, "Slice Split"),
    like<as_softmax>(LayerType::kSOFTMAX, "Softmax"),
    like<as_top_k>(LayerType::kTOPK, "TopK ArgMax ArgMin"),
    like<as_unary>(LayerType::kUNARY,
                   "Exp Log Sqrt Reciprocal Abs Neg Sin Cos Tan Sinh Cosh Asin Acos Atan Asinh Acosh Atanh Ceil Floor "
                   "Erf Not Sign Round IsInf IsNaN"),
    like<takes<1>>(LayerType::kIDENTITY, "Identity"),
    like<takes<2>>(LayerType::kPARAMETRIC_RELU, "PRelu"),
    like<takes<3>>(LayerType::kSELECT, "Where"),
};

}  // namespace

bool Sketch::has_only_constants_from(size_t first) const {
  for (size_t input = first; input < inputs.size(); ++input) {
    if (has(input) && !is_constant(input)) return false;
  }
  return true;
}

Shape Sketch::integers(size_t input, const char* attribute) const {
  return is_constant(input) ? constants[input].convert(INGOT_INT64).values<int64_t>() : node.integers(attribute);
}

std::vector<float> Sketch::reals(size_t input) const {
  return is_constant(input) ? constants[input].convert(INGOT_FLOAT32).values<float>() : std::vector<float>();
}

Likeness likeness_of(const std::string& type) {
  const auto* found =
      std::ranges::find_if(likenesses, [&](const Likeness& each) { return place_among(each.types, type) >= 0; });
  return found == std::end(likenesses) ? Likeness() : *found;
}

bool describe_node(const Likeness& likeness, Sketch& sketch, ILayer& layer) {
  // Dims hold few axes, and a value that Ingot merged into its readers has no shape.
  const auto fits = [](const Value& value) { return value.handle() && rank_of(value) <= Dims::MAX_DIMS; };
  bool is_plain = likeness.describe && fits(sketch.output);
  for (size_t input = 0; input < sketch.inputs.size(); ++input)
    is_plain &= !sketch.has(input) || fits(sketch.inputs[input]);
  sketch.variant = place_among(likeness.types, sketch.node.type);
  try {
    if (is_plain) return likeness.describe(sketch, layer);
  } catch (const ingot::Error&) {  // The node has a type that TensorRT lacks.
  }
  sketch.shown = sketch.inputs.size();
  return false;
}

bool describe_constant(const ingot::Tensor& tensor, const Network& network, OnnxModel& model, IConstantLayer& layer) {
  try {
    layer.setDimensions(dims_of(tensor.shape()));
    return layer.setWeights(weights_of(tensor, network, model));
  } catch (const ingot::Error&) {
    return false;
  }
}

}  // namespace nvinfer1::library
