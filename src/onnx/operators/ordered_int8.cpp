#include <cmath>

#include "onnx/heads.hpp"
#include "onnx/operators.hpp"
#include "onnx/scales.hpp"

// The operators that onnxruntime's transformer optimiser makes of a model with symmetric INT8 Q/DQ nodes. Their
// activations are row-major, and their weights column-major.
namespace ingot::onnx {
namespace {

/// An i8 input, whose scale is the next input.
Value real_activation(Call& in, size_t position) { return dequantize(in[position], as_scalar(in[position + 1]), {}); }

Value as_int8(Value x, Value scale) { return quantize(x, cast(as_scalar(scale), DType::f32), {}, DType::i8); }
Value through_int8(Value x, Value scale) { return dequantize(as_int8(x, scale), as_scalar(scale), {}); }

/// The weights' elements have been transposed, but not their shape.
Value times_columns(Value x, Value weights, Value scale) {
  require_rank(weights, 2, 2, "the weights");
  const Value columns = reshape(weights, {floor_div(weights.type().count(), x.size(-1)), x.size(-1)});
  return matmul(x, dequantize_along(transpose(columns, {1, 0}), scale, {}, 1));
}

Value ordered_gelu(Call& in) { return as_int8(import_as(in, "Gelu", {real_activation(in, 0)})[0], in[2]); }

Value ordered_layer_normalization(Call& in) {
  const Values inputs = {real_activation(in, 0), cast(in[2], DType::f32),
                         in.has(3) ? cast(in[3], DType::f32) : Value()};
  return as_int8(import_as(in, "LayerNormalization", inputs, in.attributes({"axis", "epsilon"}))[0], in[4]);
}

Value ordered_matmul(Call& in) {
  Value y = times_columns(real_activation(in, 0), in[2], in[3]);
  if (in.has(5)) y = y + in[5];
  if (in.has(6)) y = y + real_activation(in, 6);
  return as_int8(y, in[4]);
}

Value ordered_attention(Call& in) {
  const auto projected = [&](size_t number) {
    const Value y = times_columns(real_activation(in, 0), in[5 + number], in[8 + number]) + in[11 + number];
    return split_heads(through_int8(y, in[2 + number]), in.integer("num_heads"));
  };
  Heads heads = {projected(0), projected(1), projected(2)};
  if (in.has(17)) heads.show_only(seen_keys(heads, in[17]), -10000);

  const Value products = through_int8(matmul(swap_heads(heads.q), transpose(heads.k, {0, 2, 3, 1})), in[14]);
  const Value scores = products / std::sqrt(static_cast<double>(heads.q.size(3).constant()));
  const Value weights = import_as(in, "Softmax", {heads.mask ? scores + heads.mask : scores})[0];
  return as_int8(merge_heads(swap_heads(matmul(through_int8(weights, in[15]), swap_heads(heads.v)))), in[16]);
}

constexpr Operator ordered_int8_table[] = {
    {"com.microsoft.QOrderedAttention", ordered_attention, 18,
     "num_heads order_input=1 order_output=1 order_weight=0 qkv_hidden_sizes unidirectional=0",
     "No past or attention_bias."},
    {"com.microsoft.QOrderedGelu", ordered_gelu, 3, "order_X=1 order_Y=1"},
    {"com.microsoft.QOrderedLayerNormalization", ordered_layer_normalization, 5, "axis epsilon order_X=1 order_Y=1"},
    {"com.microsoft.QOrderedMatMul", ordered_matmul, 8, "order_A=1 order_B=0 order_Y=1"},
};

}  // namespace

Operators ordered_int8_operators() { return ordered_int8_table; }

}  // namespace ingot::onnx
