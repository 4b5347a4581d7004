#include "onnx/activations.hpp"
#include "onnx/operators.hpp"
#include "onnx/rounding.hpp"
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

/// Lays a scale or a zero point along one axis of `x`, unless it is a single number or has the axes already.
Value per_axis_of(Value x, Value parameter, int64_t axis) {
  if (!parameter) return {};
  if (parameter.type().count() == 1) return as_scalar(parameter);
  return parameter.rank() == 1 ? along(parameter, axis, x.rank()) : parameter;
}

/// A scale or zero point of QuantizeLinear or DequantizeLinear, ready to broadcast over the first input.
Value parameter_of(Call& in, size_t position) {
  const int64_t block = in.integer("block_size", 0);
  if (!in.has(position) || block == 0) return per_axis_of(in[0], in.optional(position), in.integer("axis", 1));
  const int64_t axis = in.axis(in[0].rank(), 1);
  Shape blocks = in[0].shape();
  blocks[axis] = ceil_div(blocks[axis], block);
  if (in[position].type().count() == 1) return as_scalar(in[position]);
  const Value place = iota(in.graph(), in[0].size(axis));
  return gather(with_shape(in[position], blocks), place / size_like(place, block), axis);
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

/// The bytes, the scale and the zero point that cover the range of `x`.
Values quantized_by_range(Value x) {
  const auto extreme = [&](Reduction which) { return as_scalar(reduce(which, x, axes_between(0, x.rank()))); };
  const Value low = minimum(extreme(Reduction::min), 0);
  const Value high = maximum(extreme(Reduction::max), 0);
  const Value scale = select(equal(high, low), 1, (high - low) / 255);
  const Value zero = quantized(-low / scale, {}, DType::u8);
  return {quantized(x / scale, zero, DType::u8), scale, zero};
}

Value requantized(Call& in, Value y, size_t scale, DType otherwise) {
  const Value zero = in.optional(scale + 1);
  const Value steps = y / cast(per_axis_of(y, in[scale], -2), y.dtype());
  return quantized(steps, per_axis_of(y, zero, -2), zero ? zero.dtype() : otherwise);
}

/// The input at `position`, which its scale and its zero point follow.
Value real_input(Call& in, size_t position, int64_t axis = 0) {
  const Value x = in[position];
  return dequantize(x, per_axis_of(x, in[position + 1], axis), per_axis_of(x, in.optional(position + 2), axis));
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
  return channels_first(requantized(in, convolve(in, real_input(in, 0), real_input(in, 3), bias), 6, in[0].dtype()));
}

template <Function function>
Value qlinear_binary(Call& in) {
  return requantized(in, apply(function, real_input(in, 0), real_input(in, 3)), 6, in[0].dtype());
}

Value qlinear_sigmoid(Call& in) { return requantized(in, sigmoid(real_input(in, 0)), 3, in[0].dtype()); }

Value qlinear_leaky_relu(Call& in) {
  return requantized(in, leaky_relu(real_input(in, 0), in.number("alpha", 0.01)), 3, in[0].dtype());
}

Value qlinear_global_average_pool(Call& in) {
  const int rank = in[0].rank();
  const Ints axes = in.flag("channels_last") ? axes_between(1, rank - 1) : axes_between(2, rank);
  return requantized(in, reduce(Reduction::mean, real_input(in, 0), axes), 3, in[0].dtype());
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
  const auto real = [&](size_t position, int64_t axis) {
    const Value x = in[position];
    return dequantize(x, per_axis_of(x, in[position + 2], axis), per_axis_of(x, in.optional(position + 4), axis));
  };
  return plus_bias(in, cast(matmul(real(0, -1), real(1, -1)), in[2].dtype()), 6);
}

Value dynamic_quantize_matmul(Call& in) {
  const Values a = quantized_by_range(in[0]);
  return plus_bias(in, matmul(dequantize(a[0], a[1], a[2]), real_input(in, 1, -1)), 4);
}

/// The `bits`-wide numbers in each of `rows` rows of bytes, the first in the low bits.
Value unpacked(Value bytes, const Dim& rows, int64_t bits) {
  const Dim length = floor_div(bytes.type().count(), rows);
  const Value shifts = cast(iota(graph_of(bytes), 8 / bits) * static_cast<double>(bits), DType::u8);
  const Value numbers = apply(Function::shift_right, reshape(bytes, {rows, length, 1}), shifts) & ((1 << bits) - 1);
  return reshape(numbers, {rows, length * (8 / bits)});
}

Value matmul_n_bits(Call& in) {
  const int64_t bits = in.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail(Fault::unsupported, "bits must be 2, 4 or 8, but is {}", bits);
  if (in.has(4)) fail(Fault::unsupported, "g_idx is not supported; quantize without reordering the groups");
  const DType dtype = in[0].dtype();
  const Dim columns = in.integer("N");
  const Dim block = in.integer("block_size");
  const Dim blocks = ceil_div(in.integer("K"), block);
  const auto per_block = [&](Value x) { return cast(reshape(x, {columns, blocks, 1}), dtype); };
  const Value zero = !in.has(3)                   ? scalar(in.graph(), dtype, 1 << (bits - 1))
                     : in[3].dtype() == DType::u8 ? per_block(slice(unpacked(in[3], columns, bits), 1, 0, blocks))
                                                  : per_block(in[3]);
  const Value numbers = reshape(unpacked(in[1], columns, bits), {columns, blocks, block});
  const Value weights = reshape(centered(numbers, zero, dtype) * per_block(in[2]), {columns, blocks * block});
  return plus_bias(in, matmul(in[0], transpose(slice(weights, 1, 0, in.integer("K")), {1, 0})), 5);
}

constexpr std::string_view conv_attributes = "auto_pad dilations group kernel_shape pads strides";
constexpr std::string_view in_floats = "Scaled in floats, so a result near a half may be one step off.";
constexpr std::string_view from_model_optimizer = "E4M3, as NVIDIA's Model Optimizer exports it from PyTorch.";

constexpr Operator quantization_table[] = {
    {"ConvInteger", conv_integer, 4, conv_attributes, "Exact, and slower than a float Conv."},
    {"DequantizeLinear", dequantize_linear, 3, "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 1},
    {"MatMulInteger", matmul_integer, 4},
    {"QLinearConv", qlinear_conv, 9, conv_attributes, in_floats},
    {"QLinearMatMul", qlinear_matmul, 8, "", in_floats},
    {"QuantizeLinear", quantize_linear, 3, "axis block_size output_dtype precision saturate"},
    {"com.microsoft.DequantizeLinear", dequantize_linear, 3, "axis"},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul, 5},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float, 7},
    {"com.microsoft.MatMulNBits", matmul_n_bits, 6, "K N accuracy_level bits block_size",
     "The weights are widened to floats when the engine is loaded. No g_idx."},
    {"com.microsoft.QGemm", qgemm, 9, "alpha transA transB", in_floats},
    {"com.microsoft.QLinearAdd", qlinear_binary<Function::add>, 8},
    {"com.microsoft.QLinearConcat", qlinear_concat, any_number, "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_global_average_pool, 5, "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", qlinear_leaky_relu, 5, "alpha"},
    {"com.microsoft.QLinearMul", qlinear_binary<Function::mul>, 8},
    {"com.microsoft.QLinearSigmoid", qlinear_sigmoid, 5},
    {"com.microsoft.QuantizeLinear", quantize_linear, 3, "axis"},
    {"trt.TRT_FP8DequantizeLinear", dequantize_linear, 2, "axis", from_model_optimizer},
    {"trt.TRT_FP8QuantizeLinear", quantize_to_fp8, 2, "axis", from_model_optimizer},
};

}  // namespace

Operators quantization_operators() { return quantization_table; }

}  // namespace ingot::onnx
