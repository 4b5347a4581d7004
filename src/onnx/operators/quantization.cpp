#include "onnx/operators.hpp"
#include "onnx/scales.hpp"
#include "onnx/sliding.hpp"

// The QLinear operators are what they stand for: dequantize, compute in floats, quantize.
namespace ingot::onnx {
namespace {

/// `steps` is a value already divided by its scale. `zero` may be null, here and below.
Value quantized(Value steps, Value zero, DType dtype, bool saturate = true) {
  if (saturate || is_integer(dtype)) return Unrounded{steps, zero}.as(dtype);
  const Value y = at_least_f32(steps);
  return cast(zero && scalar_of(zero) != 0 ? y + cast(zero, y.dtype()) : y, dtype);
}

/// A scale or zero point of QuantizeLinear or DequantizeLinear, ready to broadcast over the first input.
Value parameter_of(Call& in, size_t position) {
  const int64_t block = in.integer("block_size", 0);
  if (!in.has(position) || block == 0) return per_axis_of(in[0], in.optional(position), in.integer("axis", 1));
  const int64_t axis = in.axis(in[0].rank(), 1);
  Shape blocks = in[0].shape();
  blocks[axis] = ceil_div(blocks[axis], block);
  if (in[position].type().count() == 1) return as_scalar(in[position]);
  return repeated_by_block(with_shape(in[position], blocks), axis, block, in[0].size(axis));
}

Value quantize_linear(Call& in) {
  const DType scale_type = in[1].dtype();
  const DType precision =
      in.dtype("precision", is_float(scale_type) && bits_of(scale_type) >= 16 ? scale_type : DType::f32);
  const Value scale = parameter_of(in, 1);
  const DType dtype = in.dtype("output_dtype", in.has(2) ? in[2].dtype() : DType::u8);
  return quantized(cast(in[0], precision) / cast(scale, precision), parameter_of(in, 2), dtype,
                   in.flag("saturate", true));
}

Value dequantize_linear(Call& in) {
  const DType dtype = in.dtype("output_dtype", in[1].dtype());
  return cast(dequantize(in[0], parameter_of(in, 1), parameter_of(in, 2)), dtype);
}

Value quantize_to_fp8(Call& in) {
  return quantized(in[0] / cast(parameter_of(in, 1), in[0].dtype()), {}, DType::f8e4m3);
}

Value requantized(Call& in, Value y, size_t scale, DType otherwise) {
  const Value zero = in.optional(scale + 1);
  const Value steps = y / cast(per_axis_of(y, in[scale], -2), y.dtype());
  return quantized(steps, per_axis_of(y, zero, -2), zero ? zero.dtype() : otherwise);
}

/// The input at `position`, which its scale and its zero point follow.
Value real_input(Call& in, size_t position, int64_t axis = 0) {
  return dequantize_along(in[position], in[position + 1], in.optional(position + 2), axis);
}

Value integer_input(Call& in, size_t position, int64_t axis) {
  return centered(in[position], per_axis_of(in[position], in.optional(position + 2), axis), DType::i32);
}

Values dynamic_quantize_linear(Call& in) { return quantized_by_range(in[0]); }

Value matmul_integer(Call& in) { return matmul(integer_input(in, 0, -2), integer_input(in, 1, -1)); }

Value conv_integer(Call& in) {
  return channels_first(convolve(in, integer_input(in, 0, 1), integer_input(in, 1, 0), {}));
}

Value qlinear_matmul(Call& in) {
  return requantized(in, matmul(real_input(in, 0, -2), real_input(in, 3, -1)), 6, in[0].dtype());
}

Value qlinear_conv(Call& in) {
  const Value bias = in.has(8) ? dequantize(in[8], as_scalar(in[1]) * flatten(in[4]), {}) : Value();
  const bool is_last = in.flag("channels_last");
  const Value x = is_last ? channels_first(real_input(in, 0)) : real_input(in, 0);
  const Value y = requantized(in, convolve(in, x, real_input(in, 3), bias), 6, in[0].dtype());
  return is_last ? y : channels_first(y);
}

template <Function function>
Value qlinear_binary(Call& in) {
  return requantized(in, apply(function, real_input(in, 0), real_input(in, 3)), 6, in[0].dtype());
}

/// A float operator, between the scales and zero points of the input and of the result.
Value qlinear_unary(Call& in, std::string_view type, const Attributes& attributes, int64_t opset = newest_opset) {
  const bool is_last = in.flag("channels_last");
  const Value x = real_input(in, 0);
  const Value y = import_as(in, type, {is_last ? channels_first(x) : x}, attributes, opset)[0];
  return requantized(in, is_last ? channels_last(y) : y, 3, in[0].dtype());
}

Value qlinear_average_pool(Call& in) {
  return qlinear_unary(
      in, "AveragePool",
      in.attributes({"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"}));
}

Value qlinear_global_average_pool(Call& in) { return qlinear_unary(in, "GlobalAveragePool", {}); }
Value qlinear_sigmoid(Call& in) { return qlinear_unary(in, "Sigmoid", {}); }
Value qlinear_leaky_relu(Call& in) { return qlinear_unary(in, "LeakyRelu", in.attributes()); }
Value qlinear_reduce_mean(Call& in) { return qlinear_unary(in, "ReduceMean", in.attributes()); }

Value qlinear_softmax(Call& in) {
  return qlinear_unary(in, "Softmax", {{"axis", in.integer("axis", -1)}}, in.integer("opset"));
}

Value qlinear_where(Call& in) {
  return requantized(in, select(in[0], real_input(in, 1), real_input(in, 4)), 7, in[1].dtype());
}

Values quantized_embed_layer_normalization(Call& in) {
  Values inputs = {in[0], in.optional(1)};
  for (size_t table = 2; table < 7; ++table) {
    inputs.push_back(in.has(table) ? dequantize_along(in[table], in[table + 6], in[table + 11], 0) : Value());
  }
  inputs.push_back(in.optional(7));
  return import_as(in, "com.microsoft.EmbedLayerNormalization", inputs, in.attributes());
}

Value qlinear_concat(Call& in) {
  Values parts;
  for (size_t position = 2; position < in.input_count(); position += 3) parts.push_back(real_input(in, position));
  return requantized(in, concat(parts, in.integer("axis")), 0, in[2].dtype());
}

Value qgemm(Call& in) {
  const bool is_transposed = in.flag("transB");
  const Value a = in.flag("transA") ? transpose(real_input(in, 0), {1, 0}) : real_input(in, 0);
  const Value b = real_input(in, 3, is_transposed ? 0 : 1);
  Value y = matmul(a, is_transposed ? transpose(b, {1, 0}) : b);
  if (in.has(6)) y = y + dequantize(in[6], as_scalar(in[1]) * flatten(in[4]), {});
  y = y * in.number("alpha", 1);
  return in.has(7) ? requantized(in, y, 7, in[0].dtype()) : y;
}

Value plus_bias(Call& in, Value y, size_t position) { return in.has(position) ? y + in[position] : y; }

Value matmul_integer_to_float(Call& in) {
  // Both scales multiply the result, so onnxruntime's optimiser may give them in either order.
  Value first = in[2];
  Value second = in[3];
  if (first.rank() == 1 && second.type().count() == 1) std::swap(first, second);
  const bool is_by_column = first.rank() > 0 && first.size(-1) != 1;
  const Value a = dequantize_along(in[0], is_by_column ? size_like(first, 1) : first, in.optional(4), -1);
  const Value y = matmul(a, dequantize_along(in[1], second, in.optional(5), -1));
  return plus_bias(in, cast(is_by_column ? y * cast(first, y.dtype()) : y, in[2].dtype()), 6);
}

Value dynamic_quantize_matmul(Call& in) {
  return plus_bias(in, matmul(rounded_by_range(in[0]), real_input(in, 1, -1)), 4);
}

constexpr std::string_view conv_attributes = "auto_pad dilations group kernel_shape pads strides";
constexpr std::string_view in_floats = "Scaled in floats, so a result near a half may be one step off.";
constexpr std::string_view from_model_optimizer = "E4M3, as NVIDIA's Model Optimizer exports it from PyTorch.";

constexpr Operator quantization_table[] = {
    {"ConvInteger", conv_integer, 4, conv_attributes},
    {"DequantizeLinear", dequantize_linear, 3, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 1},
    {"MatMulInteger", matmul_integer, 4},
    {"QLinearConv", qlinear_conv, 9, conv_attributes, in_floats},
    {"QLinearMatMul", qlinear_matmul, 8, "", in_floats},
    {"QuantizeLinear", quantize_linear, 3, "axis block_size output_dtype precision saturate"},
    {"com.microsoft.DequantizeLinear", dequantize_linear, 3, "axis"},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul, 5},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float, 7},
    {"com.microsoft.QEmbedLayerNormalization", quantized_embed_layer_normalization, 18, "epsilon"},
    {"com.microsoft.QGemm", qgemm, 9, "alpha transA transB", in_floats},
    {"com.microsoft.QLinearAdd", qlinear_binary<Function::add>, 8},
    {"com.microsoft.QLinearAveragePool", qlinear_average_pool, 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"com.microsoft.QLinearConv", qlinear_conv, 9, "auto_pad channels_last dilations group kernel_shape pads strides",
     in_floats},
    {"com.microsoft.QLinearConcat", qlinear_concat, any_number, "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_global_average_pool, 5, "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", qlinear_leaky_relu, 5, "alpha"},
    {"com.microsoft.QLinearMul", qlinear_binary<Function::mul>, 8},
    {"com.microsoft.QLinearReduceMean", qlinear_reduce_mean, 5, "axes keepdims"},
    {"com.microsoft.QLinearSigmoid", qlinear_sigmoid, 5},
    {"com.microsoft.QLinearSoftmax", qlinear_softmax, 5, "axis opset", in_floats},
    {"com.microsoft.QLinearWhere", qlinear_where, 9},
    {"com.microsoft.QuantizeLinear", quantize_linear, 3, "axis"},
    {"trt.TRT_FP8DequantizeLinear", dequantize_linear, 2, "axis", from_model_optimizer},
    {"trt.TRT_FP8QuantizeLinear", quantize_to_fp8, 2, "axis", from_model_optimizer},
};

}  // namespace

Operators quantization_operators() { return quantization_table; }

}  // namespace ingot::onnx
