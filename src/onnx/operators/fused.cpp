#include "onnx/activations.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"
#include "onnx/sliding.hpp"

// What onnxruntime's optimiser makes of several operators. Each is taken apart again, for Ingot's own passes to fuse.
namespace ingot::onnx {
namespace {

Value biased(Call& in, Value x, size_t position) { return in.has(position) ? x + in[position] : x; }

Value bias_gelu(Call& in) { return apply(Function::gelu, {biased(in, in[0], 1)}); }
Value fast_gelu(Call& in) { return apply(Function::gelu_tanh, {biased(in, in[0], 1)}); }
Value quick_gelu(Call& in) { return in[0] * sigmoid(in[0] * in.number("alpha", 1.702)); }
Value bias_add(Call& in) { return in[0] + in[1] + in[2]; }

Value bias_split_gelu(Call& in) {
  const Value x = in[0] + in[1];
  require_rank(x, 1, 64, "the input");
  const Dim half = floor_div(x.size(-1), 2);
  return slice(x, -1, 0, half) * apply(Function::gelu, {slice(x, -1, half, half)});
}

Value normalized_rows(Call& in, Value x, bool centered) {
  return add_op(ops::Normalize{{x.rank() - 1}, in.number("epsilon", 1e-12), centered}, {x});
}

template <bool centered>
Values skip_layer_normalization(Call& in) {
  const Value sum = biased(in, in[0], centered ? 4 : 3) + in[1];
  const Value y = normalized_rows(in, sum, centered) * in[2];
  const Value wide = at_least_f32(sum);
  const Value mean = centered ? reduce(Reduction::mean, wide, {-1})
                              : filled(in.graph(), wide.dtype(), joined(sizes_between(wide, 0, wide.rank() - 1), {1}));
  const Value variance = reduce(Reduction::mean, (wide - mean) * (wide - mean), {-1});
  return {centered ? biased(in, y, 3) : y, mean, 1 / sqrt(variance + in.number("epsilon", 1e-12)), sum};
}

Values embed_layer_normalization(Call& in) {
  const Value ids = in[0];
  require_rank(ids, 2, 2, "input_ids");
  Value sum = checked_gather(in, in[2], ids, 0) +
              (in.has(8) ? checked_gather(in, in[3], in[8], 0) : slice(in[3], 0, 0, ids.size(1)));
  if (in.has(1)) sum = sum + checked_gather(in, in[4], in[1], 0);
  const Value lengths = in.has(7) ? flatten(reduce(Reduction::sum, cast(equal(in[7], 1), DType::i32), {1}))
                                  : filled(in.graph(), DType::i32, {ids.size(0)});
  return {normalized_rows(in, sum, true) * in[5] + in[6], lengths, sum};
}

Value group_norm(Call& in) {
  require_rank(in[0], 4, 4, "the input");
  const bool is_last = in.flag("channels_last", true);
  const Value x = is_last ? in[0] : channels_last(in[0]);
  const Dim groups = in.integer("groups");
  const Value grouped = reshape(x, {x.size(0), x.size(1) * x.size(2), groups, floor_div(x.size(3), groups)});
  Value y = reshape(add_op(ops::Normalize{{1, 3}, in.number("epsilon", 1e-5)}, {grouped}), x.shape());
  y = y * cast(in[1], x.dtype()) + cast(in[2], x.dtype());
  if (in.flag("activation")) y = y * sigmoid(y);
  return is_last ? y : channels_first(y);
}

Values skip_group_norm(Call& in) {
  const auto per_channel = [&](Value x) {
    if (x.rank() == 4) return x;
    const Value spread = reshape(x, {x.rank() == 2 ? x.size(0) : 1, 1, 1, x.size(-1)});
    return in.flag("channels_last", true) ? spread : channels_first(spread);
  };
  Value sum = in[0] + per_channel(in[3]);
  if (in.has(4)) sum = sum + per_channel(in[4]);
  const Values inputs = {sum, in[1], in[2]};
  Call on_sum = in.with_inputs(inputs);
  return {group_norm(on_sum), sum};
}

Value gated_add(Call& in) { return in[0] + in[1] * (in.has(3) ? sigmoid(matmul(in[2], in[3])) : in[2]); }

Value scaled_silu(Call& in) {
  const Value x = in[0] * (in.has(1) ? Operand(cast(as_scalar(in[1]), in[0].dtype())) : in.number("alpha", 1));
  return x * sigmoid(x);
}

/// Each run of as many elements as the gain has is normalised by itself.
Value gated_rms_norm(Call& in) {
  const Dim width = in[1].type().count();
  const Value rows = reshape(at_least_f32(in[0]), {floor_div(in[0].type().count(), width), width});
  const Value y = add_op(ops::Normalize{{1}, in.number("epsilon", 1e-5), false}, {rows}) * at_least_f32(flatten(in[1]));
  const Value gate = at_least_f32(with_shape(in[2], in[0].shape()));
  const bool is_silu = in.choice("activation", {"silu", "swish", "sigmoid"}) != "sigmoid";
  return cast(reshape(y, in[0].shape()) * (is_silu ? gate * sigmoid(gate) : sigmoid(gate)), in[0].dtype());
}

Values linear_attention_gate(Call& in) {
  return {cast(softplus(at_least_f32(in[0]) + in[1]) * in[2], in[0].dtype()), in.has(3) ? sigmoid(in[3]) : Value()};
}

Value gemm_fast_gelu(Call& in) { return apply(Function::gelu_tanh, {biased(in, matmul(in[0], in[1]), 2)}); }

/// Like Softmax before opset 13, it runs over all the axes from `axis` on.
Values bias_softmax(Call& in) { return import_as(in, "Softmax", {in[0] + in[1]}, in.attributes({"axis"}), 11); }

Value fused_matmul(Call& in) {
  const auto operand = [&](size_t position, std::string_view batch, std::string_view matrix) {
    const Value x = in.flag(batch) ? move_axis(in[position], 0, -2) : in[position];
    return in.flag(matrix) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  return matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")) * in.number("alpha", 1);
}

/// The operator that the attribute "activation" names, if any.
Value activated(Call& in, Value x, const Attributes& parameters) {
  const std::string_view name =
      in.choice("activation", {"", "Clip", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "ParametricSoftplus", "Relu",
                               "ScaledTanh", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  return name.empty() ? x : import_as(in, name, {x}, parameters)[0];
}

Value fused_conv(Call& in) {
  const Value y = channels_first(convolve(in, in[0], in[1], in.optional(2)));
  const std::vector<double> numbers = in.numbers("activation_params");
  const bool is_clip = in.has("activation") && in.word("activation") == "Clip";
  Attributes parameters;
  if (!numbers.empty()) parameters[is_clip ? "min" : "alpha"] = numbers[0];
  if (numbers.size() > 1) parameters[is_clip ? "max" : "beta"] = numbers[1];
  return activated(in, biased(in, y, 3), parameters);
}

Value fused_gemm(Call& in) {
  const Value y = import_as(in, "Gemm", in.inputs(), in.attributes({"alpha", "beta", "transA", "transB"}))[0];
  Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (in.has("activation_" + name)) parameters[name] = in.number("activation_" + name);
  }
  return activated(in, y, parameters);
}

Value nhwc_conv(Call& in) { return convolve(in, channels_first(in[0]), channels_first(in[1]), in.optional(2)); }

constexpr Operator fused_table[] = {
    {"com.microsoft.BiasAdd", bias_add, 3},
    {"com.microsoft.BiasGelu", bias_gelu, 2},
    {"com.microsoft.BiasSoftmax", bias_softmax, 2, "axis is_inner_broadcast"},
    {"com.microsoft.BiasSplitGelu", bias_split_gelu, 2},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization, 9, "epsilon mask_index_type"},
    {"com.microsoft.FastGelu", fast_gelu, 2},
    {"com.microsoft.FusedConv", fused_conv, 4,
     "activation activation_params auto_pad dilations group kernel_shape pads strides"},
    {"com.microsoft.FusedGemm", fused_gemm, 3,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
    {"com.microsoft.FusedMatMul", fused_matmul, 2, "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.GatedAdd", gated_add, 4},
    {"com.microsoft.GatedRMSNorm", gated_rms_norm, 3, "activation epsilon"},
    {"com.microsoft.Gelu", bias_gelu, 1},
    {"com.microsoft.GemmFastGelu", gemm_fast_gelu, 3},
    {"com.microsoft.GroupNorm", group_norm, 3, "activation channels_last epsilon groups"},
    {"com.microsoft.LinearAttentionGate", linear_attention_gate, 4},
    {"com.microsoft.NhwcConv", nhwc_conv, 3, "auto_pad dilations group kernel_shape pads strides"},
    {"com.microsoft.QuickGelu", quick_gelu, 1, "alpha"},
    {"com.microsoft.ScaledSiLU", scaled_silu, 2, "alpha"},
    {"com.microsoft.SkipGroupNorm", skip_group_norm, 5, "activation channels_last epsilon groups"},
    {"com.microsoft.SkipLayerNormalization", skip_layer_normalization<true>, 5, "epsilon"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_layer_normalization<false>, 4, "epsilon"},
    {"com.microsoft.TransposeMatMul", fused_matmul, 2, "alpha transA transB"},
};

}  // namespace

Operators fused_operators() { return fused_table; }

}  // namespace ingot::onnx
