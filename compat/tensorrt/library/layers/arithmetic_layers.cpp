#include <algorithm>
#include <cmath>
#include <ranges>

#include "layers/layer_kinds.hpp"

namespace nvinfer1::library {
namespace {

/// ONNX would line up the last axes, and so move an implicit batch.
Values of_one_rank(Step& step, const Values& values) {
  if (step.node().origin) return values;
  for (const Value& value : values) {
    require(rank_of(value) == rank_of(values[0]), "its inputs must have one rank, but have ",
            rank_of(values[0]) - step.hidden(), " and ", rank_of(value) - step.hidden(), " axes");
  }
  return values;
}

bool holds_only(const Value& operand, float value) {
  const ingot::Tensor tensor = operand.constant();
  if (!tensor) return false;
  const std::vector<float> values = tensor.convert(INGOT_FLOAT32).values<float>();
  return std::ranges::count(values, value) == std::ssize(values);
}

/// The one axis along which a scale serves several elements, and how many.
Attributes blocks_of(const Shape& whole, const Shape& scales, const Dims& given) {
  Attributes attributes;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (scales[axis] == whole[axis]) continue;
    require(attributes.empty() && whole[axis] > 0 && scales[axis] > 0, "its scales ", shape_text(scales),
            " must be for blocks along one fixed axis of ", shape_text(whole));
    const bool is_given = given.nbDims == std::ssize(whole) && given.d[axis] > 0;
    attributes = {{"axis", axis},
                  {"block_size", is_given ? given.d[axis] : (whole[axis] + scales[axis] - 1) / scales[axis]}};
  }
  return attributes.empty() ? Attributes{{"axis", 0}, {"block_size", 1}} : attributes;
}

/// A scale is one number, one for each place along the axis, or one for each block.
Value quantization(Step& step, const char* type, const detail::QuantizationLayer& layer, ingot::DataType stored) {
  const Value x = step[0];
  const Shape given = step[1].shape();
  const int64_t count = count_of(given);
  const int axis = count == 1 ? 0 : step.axis(x, layer.hasAxis() ? layer.getAxis() : 0);
  const bool is_vector = std::ranges::count(given, count) == 1 && count == x.shape()[axis];
  const bool has_blocks = count != 1 && !is_vector && rank_of(step[1]) == rank_of(x);
  const Shape shape = has_blocks ? given : count == 1 ? Shape() : Shape{count};
  const auto shaped = [&](const Value& value) { return step("Reshape", {value, step.integers(shape)}); };
  const Value zero = step.has(2) ? step.cast(shaped(step[2]), stored) : step.constant({stored, shape});
  return step(type, {x, shaped(step[1]), zero},
              has_blocks ? blocks_of(x.shape(), given, layer.getBlockShape()) : Attributes{{"axis", axis}});
}

Values activation(Step& step, const IActivationLayer& layer) {
  const Value x = step[0];
  const float alpha = layer.getAlpha();
  const float beta = layer.getBeta();
  const auto number = [&](float value) { return step.number(value, x.type()); };
  // Where a clip's bounds cross, ONNX gives the upper one and TensorRT's layer the lower.
  const float upper = step.node().origin ? beta : std::max(alpha, beta);
  // Integers cannot hold the bounds that stand for none.
  const auto bound = [&](float value) {
    return is_float(x.type()) || std::abs(value) < FLT_MAX ? number(value) : Value();
  };
  const auto scaled = [&](const char* type) {
    return step("Mul", {step(type, {step("Mul", {x, number(beta)})}), number(alpha)});
  };
  switch (layer.getActivationType()) {
    case ActivationType::kRELU: return {step("Relu", {x})};
    case ActivationType::kSIGMOID: return {step("Sigmoid", {x})};
    case ActivationType::kTANH: return {step("Tanh", {x})};
    case ActivationType::kLEAKY_RELU: return {step("LeakyRelu", {x}, {{"alpha", alpha}})};
    case ActivationType::kELU: return {step("Elu", {x}, {{"alpha", alpha}})};
    case ActivationType::kSELU: return {step("Selu", {x}, {{"alpha", alpha}, {"gamma", beta}})};
    case ActivationType::kSOFTSIGN: return {step("Softsign", {x})};
    case ActivationType::kSOFTPLUS: return {scaled("Softplus")};
    case ActivationType::kCLIP: return {step("Clip", {x, bound(alpha), bound(upper)})};
    case ActivationType::kHARD_SIGMOID: return {step("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}})};
    case ActivationType::kSCALED_TANH: return {scaled("Tanh")};
    case ActivationType::kTHRESHOLDED_RELU: return {step("ThresholdedRelu", {x}, {{"alpha", alpha}})};
    case ActivationType::kGELU_ERF: return {step("Gelu", {x})};
    case ActivationType::kGELU_TANH: return {step("Gelu", {x}, {{"approximate", "tanh"}})};
  }
  fail("there is no such ActivationType");
}

Values parametric_relu(Step& step, const IParametricReLULayer&) {
  return {step("PRelu", of_one_rank(step, step.alike({step.batched(step[0]), step[1]})))};
}

Values unary(Step& step, const IUnaryLayer& layer) {
  constexpr const char* types[] = {"Exp",   "Log",  "Sqrt", "Reciprocal", "Abs",   "Neg",   "Sin",   "Cos",   "Tan",
                                   "Sinh",  "Cosh", "Asin", "Acos",       "Atan",  "Asinh", "Acosh", "Atanh", "Ceil",
                                   "Floor", "Erf",  "Not",  "Sign",       "Round", "IsInf", "IsNaN"};
  return {step(pick(types, layer.getOperation()), {step[0]})};
}

Values elementwise(Step& step, const IElementWiseLayer& layer) {
  constexpr const char* types[] = {"Add", "Mul", "Max", "Min", "Sub",   "Div",     "Pow",
                                   "Div", "And", "Or",  "Xor", "Equal", "Greater", "Less"};
  const Values x = of_one_rank(step, step.alike({step[0], step[1]}));
  if (layer.getOperation() != ElementWiseOperation::kFLOOR_DIV) return {step(pick(types, layer.getOperation()), x)};
  if (is_float(x[0].type())) return {step("Floor", {step("Div", x)})};
  return {step("Div", {step("Sub", {x[0], step("Mod", x)}), x[1]})};
}

Values selection(Step& step, const ISelectLayer&) {
  const Values choices = step.alike({step[1], step[2]});
  return {step("Where", of_one_rank(step, {step[0], choices[0], choices[1]}))};
}

Values scale(Step& step, const IScaleLayer& layer) {
  Value x = step[0];
  Shape shape;
  if (layer.getMode() != ScaleMode::kUNIFORM) {
    const Shape whole = x.shape();
    const int axis = layer.hasChannelAxis() ? step.axis(x, layer.getChannelAxis()) : step.channel_axis(x);
    shape.assign(whole.begin() + axis, whole.end());
    if (layer.getMode() == ScaleMode::kCHANNEL) std::fill(shape.begin() + 1, shape.end(), 1);
  }
  const auto apply = [&](const char* type, const Value& operand, float neutral) {
    if (!holds_only(operand, neutral)) x = step(type, {x, operand});
  };
  if (is_given(layer.getScale())) apply("Mul", step.weights(layer.getScale(), shape, x.type(), WeightsRole::kSCALE), 1);
  if (is_given(layer.getShift())) apply("Add", step.weights(layer.getShift(), shape, x.type(), WeightsRole::kSHIFT), 0);
  if (is_given(layer.getPower()))
    apply("Pow", step.constant(tensor_of(layer.getPower(), shape, x.type(), "its powers")), 1);
  const bool gives_bytes = layer.outputTypeIsSet(0) && layer.getOutputType(0) == DataType::kINT8;
  return {gives_bytes && step.node().network.quantizes_by_scale_layers() ? step.round_to_bytes(x) : x};
}

Values identity(Step& step, const IIdentityLayer& layer) {
  // INT8 there asks for quantisation, which is the build's business.
  const std::optional<DataType> type = layer.outputTypeIsSet(0) ? layer.getOutputType(0) : step.node().outputs[0]->type;
  return {type && type != DataType::kINT8 ? step.cast(step[0], ingot_type(*type)) : step[0]};
}

Values conversion(Step& step, const ICastLayer& layer) {
  // Bytes that have a range stand for floats.
  const bool is_scaled = layer.getToType() == DataType::kINT8 && step.node().outputs[0]->dynamicRangeIsSet();
  return {step.cast(step[0], is_scaled ? INGOT_FLOAT32 : ingot_type(layer.getToType()))};
}

Values quantize(Step& step, const IQuantizeLayer& layer) {
  const ingot::DataType stored = ingot_type(layer.outputTypeIsSet(0) ? layer.getOutputType(0) : layer.getToType());
  return {quantization(step, "QuantizeLinear", layer, stored)};
}

Values dequantize(Step& step, const IDequantizeLayer& layer) {
  const Value y = quantization(step, "DequantizeLinear", layer, step[0].type());
  return {step.cast(y, ingot_type(layer.outputTypeIsSet(0) ? layer.getOutputType(0) : layer.getToType()))};
}

Values fully_connected(Step& step, const IFullyConnectedLayer& layer) {
  const Value x = step[0];
  const Shape whole = x.shape();
  const int leading = rank_of(x) - 3;
  require(leading >= step.hidden(), "its input needs 3 axes or more, but has ", rank_of(x) - step.hidden());
  const Shape item(whole.begin() + leading, whole.end());
  require(is_static(item), "the last three sizes of its input must not be dynamic");
  const int64_t channels = layer.getNbOutputChannels();
  const Value weights =
      step.has(1) ? step.reshape(step.cast(step[1], x.type()), {step.integers({channels, count_of(item)})})
                  : step.weights(layer.getKernelWeights(), {channels, count_of(item)}, x.type(), WeightsRole::kKERNEL);
  Value bias;
  if (is_given(layer.getBiasWeights()))
    bias = step.weights(layer.getBiasWeights(), {channels}, x.type(), WeightsRole::kBIAS);
  const Value y = step("Gemm", {step("Flatten", {x}, {{"axis", leading}}), weights, bias}, {{"transB", 1}});
  return {step.reshape(y, {step.sizes(x, 0, leading), step.integers({channels, 1, 1})})};
}

Values matrix_multiply(Step& step, const IMatrixMultiplyLayer& layer) {
  Values x = step.alike({step[0], step[1]});
  Shape added;
  for (const int side : {0, 1}) {
    const MatrixOperation operation = layer.getOperation(side);
    const int needed = operation == MatrixOperation::kVECTOR ? 1 : 2;
    require(rank_of(x[side]) - step.hidden() >= needed, "input ", side, " needs ", needed, " axes or more");
    if (operation == MatrixOperation::kVECTOR) {
      x[side] = step("Unsqueeze", {x[side], step.integers({added.emplace_back(side - 2)})});
    } else if (operation == MatrixOperation::kTRANSPOSE) {
      x[side] = step.move_axis(x[side], rank_of(x[side]) - 1, rank_of(x[side]) - 2);
    }
  }
  const Value y = step("MatMul", of_one_rank(step, x));
  return {added.empty() ? y : step("Squeeze", {y, step.integers(added)})};
}

Values softmax(Step& step, const ISoftMaxLayer& layer) {
  const Value x = step[0];
  return {
      step("Softmax", {x}, {{"axis", layer.hasAxes() ? step.only_axis(x, layer.getAxes()) : step.channel_axis(x)}})};
}

Values normalization(Step& step, const INormalizationLayer& layer) {
  const Values x = of_one_rank(step, step.alike({step[0], step[1], step[2]}));
  const int rank = rank_of(x[0]);
  const int64_t groups = layer.getNbGroups();
  const Shape axes = step.axes(x[0], layer.getAxes());
  const auto normal = [&](const Value& rows, int axis) {
    const Value ones = step("Expand", {step.number(1, rows.type()), step.sizes(rows, axis, rank_of(rows))});
    return step("LayerNormalization", {rows, ones}, {{"axis", axis}, {"epsilon", layer.getEpsilon()}});
  };
  const auto affine = [&](const Value& y) { return step("Add", {step("Mul", {y, x[1]}), x[2]}); };
  if (groups == 1) {
    // ONNX normalises the last axes.
    Value y = x[0];
    int end = rank;
    for (const int64_t axis : std::views::reverse(axes)) y = step.move_axis(y, static_cast<int>(axis), --end);
    y = normal(y, end);
    for (const int64_t axis : axes) y = step.move_axis(y, end++, static_cast<int>(axis));
    return {affine(y)};
  }

  // Each group becomes a row.
  const int channel = step.axis(x[0], 1);
  const Value rows =
      normal(step.reshape(x[0], {step.sizes(x[0], 0, channel), step.integers({groups, -1})}), channel + 1);
  const Value whole = step.sizes(x[0], 0, rank);
  if (x[1].shape()[channel] != groups) return {affine(step.reshape(rows, {whole}))};
  // The scale and the bias are by group, not by channel.
  const Value column = step.integers({groups, 1});
  const Value y = step("Add", {step("Mul", {rows, step.reshape(x[1], {column})}), step.reshape(x[2], {column})});
  return {step.reshape(y, {whole})};
}

Values reduce(Step& step, const IReduceLayer& layer) {
  constexpr const char* types[] = {"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean"};
  return {step(pick(types, layer.getOperation()), {step[0], step.integers(step.axes(step[0], layer.getReduceAxes()))},
               {{"keepdims", layer.getKeepDimensions()}})};
}

Values top_k(Step& step, const ITopKLayer& layer) {
  const Value k = step.has(1) ? step.reshape(step.sizes_input(1), {step.integers({1})}) : step.integers({layer.getK()});
  const int axis = step.only_axis(step[0], layer.getReduceAxes());
  const bool largest = layer.getOperation() == TopKOperation::kMAX;
  const Values y = step.add({"TopK", {{"axis", axis}, {"largest", largest}}}, {step[0], k}, 2);
  return {y[0], step.cast(y[1], ingot_type(layer.getIndicesType()))};
}

constexpr LayerKind arithmetic_kinds[] = {
    kind<activation>(LayerType::kACTIVATION, "Activation"),
    kind<conversion>(LayerType::kCAST, "Cast"),
    kind<dequantize>(LayerType::kDEQUANTIZE, "Dequantize", {.most_inputs = 3}),
    kind<elementwise>(LayerType::kELEMENTWISE, "ElementWise"),
    kind<fully_connected>(LayerType::kFULLY_CONNECTED, "Fully Connected", {.most_inputs = 2}),
    kind<identity>(LayerType::kIDENTITY, "Identity"),
    kind<matrix_multiply>(LayerType::kMATRIX_MULTIPLY, "Matrix Multiply"),
    kind<normalization>(LayerType::kNORMALIZATION, "Normalization"),
    kind<parametric_relu>(LayerType::kPARAMETRIC_RELU, "Parametric ReLU"),
    kind<quantize>(LayerType::kQUANTIZE, "Quantize", {.most_inputs = 3}),
    kind<reduce>(LayerType::kREDUCE, "Reduce"),
    kind<scale>(LayerType::kSCALE, "Scale"),
    kind<selection>(LayerType::kSELECT, "Select"),
    kind<softmax>(LayerType::kSOFTMAX, "Softmax"),
    kind<top_k>(LayerType::kTOPK, "TopK", {.most_inputs = 2, .outputs = 2}),
    kind<unary>(LayerType::kUNARY, "Unary"),
};

}  // namespace

LayerKinds arithmetic_layers() { return arithmetic_kinds; }

}  // namespace nvinfer1::library
