#include <algorithm>
#include <cmath>

#include "onnx/indices.hpp"
#include "onnx/operators.hpp"
#include "onnx/packed_tokens.hpp"

// TensorRT's plugins for BERT. Their activations are [tokens, batch, width, 1, 1], or [tokens, width, 1, 1] in the
// versions that pack the sequences end to end.
namespace ingot::onnx {
namespace {

/// The other versions of these plugins work on INT8 tensors that are interleaved, or are for Megatron's models.
std::string require_version(Call& in, std::initializer_list<std::string_view> supported) {
  std::string version = in.has("plugin_version") ? in.word("plugin_version") : "1";
  if (std::ranges::count(supported, version) > 0) return version;
  fail(Fault::unsupported, "version {} of this plugin is not supported; use one of {}", quote(version),
       join(supported));
}

Value weights_of(Call& in, std::string_view name, DType dtype) {
  return cast(flatten(constant(in.graph(), in.tensor(name))), dtype);
}

Value as_rows(Value x, const Dim& width) { return reshape(x, {floor_div(x.type().count(), width), width}); }

Value normalized_by_weights(Call& in, Value rows, const std::string& prefix) {
  const Value y = add_op(ops::Normalize{{rows.rank() - 1}, 1e-12}, {rows});
  return y * weights_of(in, prefix + "gamma", y.dtype()) + weights_of(in, prefix + "beta", y.dtype());
}

/// Adds the two axes of size 1.
Value as_activations(Value x) { return reshape(x, joined(x.shape(), {1, 1})); }

Values embedding_plugin(Call& in) {
  const std::string version = require_version(in, {"1", "2", "4", "6"});
  const bool is_packed = version == "2" || version == "4";
  require_rank(in[0], is_packed ? 1 : 2, is_packed ? 1 : 2, "the token ids");
  const Dim width = in.tensor("bert_embeddings_layernorm_gamma").count();
  const auto look_up = [&](std::string_view table, Value ids) {
    return checked_gather(in, as_rows(weights_of(in, text("bert_embeddings_{}_embeddings", table), DType::f32), width),
                          ids, 0);
  };
  const Value places = is_packed ? PackedTokens(in, in[2], in[0].size(0)).places() : positions(in[0], 0);
  const Value sum = look_up("word", in[0]) + look_up("token_type", in[1]) + look_up("position", places);
  const DType dtype = in.flag("output_fp16") ? DType::f16 : DType::f32;
  const Value y = as_activations(cast(normalized_by_weights(in, sum, "bert_embeddings_layernorm_"), dtype));
  if (is_packed) return {y, filled(in.graph(), DType::f16, {0})};
  return {y, transpose(reduce(Reduction::sum, cast(less(0, in[2]), DType::i32), {0}), {1, 0})};
}

/// Each head's query, key and value lie together.
Value qkv_to_context(Call& in) {
  require_version(in, {"1", "2", "4", "5"});
  const bool is_packed = in.flag("var_seqlen");
  require_rank(in[0], is_packed ? 2 : 3, 5, "the input");
  const Dim count = in.integer("num_heads");
  const Shape tokens = sizes_between(in[0], 0, is_packed ? 1 : 2);
  const Value all = reshape(in[0], joined(tokens, {count, 3, floor_div(in.integer("hidden_size"), count)}));
  const auto operand = [&](int number) {
    return is_packed ? pick(all, -2, number) : transpose(pick(all, -2, number), {1, 0, 2, 3});
  };
  const auto attend = [&](Heads heads) {
    const double scale = heads.take_scale(in);
    return merge_heads(heads.attend(scale, false));
  };

  Heads heads = {operand(0), operand(1), operand(2)};
  if (is_packed) {
    const PackedTokens packed(in, in[2], tokens[0]);
    return as_activations(packed.packed(attend(packed.padded(heads, packed.longest(in)))));
  }
  if (in.flag("has_mask")) {
    const Value lengths = checked_lengths(in, reshape(in[1], {tokens[1]}), tokens[0]);
    heads.show_only(less(heads.key_places(), along(lengths, 0, 4)));
  }
  return as_activations(transpose(attend(heads), {1, 0, 2}));
}

Value plus_bias_weights(Call& in, Value x) {
  if (!in.has("bias")) return x;
  const Value bias = weights_of(in, "bias", x.dtype());
  return reshape(as_rows(x, bias.size(0)) + bias, x.shape());
}

Value skip_layer_norm_plugin(Call& in) {
  require_version(in, {"1", "2", "5", "6"});
  const Value sum = plus_bias_weights(in, in[0]) + cast(in[1], in[0].dtype());
  return reshape(normalized_by_weights(in, as_rows(sum, in.tensor("gamma").count()), ""), sum.shape());
}

Value gelu_plugin(Call& in) { return apply(Function::gelu_tanh, {plus_bias_weights(in, in[0])}); }

Value fully_connected_plugin(Call& in) {
  require_rank(in[0], 5, 5, "the input");
  const Value weights = as_rows(weights_of(in, "W", in[0].dtype()), in.integer("out_dims"));
  return as_activations(matmul(reshape(in[0], joined(sizes_between(in[0], 0, 2), {weights.size(0)})), weights));
}

/// DeBERTa's scores. Distances past half the span share buckets, on a logarithmic scale.
Value disentangled_attention(Call& in) {
  require_rank(in[0], 3, 3, "the scores");
  const int64_t span = in.integer("span");
  require(span >= 2, "its span must be at least 2, but is {}", span);
  const auto middle = std::floor(static_cast<double>(span) / 2);
  const auto last = static_cast<double>(2 * span - 1);
  const Value ahead = cast(positions(in[0], 1) - positions(in[0], 2), DType::f32);
  // The margin keeps the last distance in the last bucket, however its logarithm is rounded.
  const double slope = (middle - 1) / std::log(last / middle) * (1 - 1e-6);
  const Value far = (ceil(log(abs(ahead) / middle) * slope) + middle) * apply(Function::sign, {ahead});
  const Value bucket = select(less_equal(abs(ahead), middle), ahead, far) + static_cast<double>(span);
  const Value columns = broadcast(cast(clamp(bucket, 0, last), DType::i64), in[0].shape());

  const Shape by_distance = {in[0].size(0), in[0].size(1), 2 * span};
  const Value by_query = gather_elements(with_shape(in[1], by_distance), columns, 2);
  const Value by_key = gather_elements(with_shape(in[2], by_distance), transpose(columns, {0, 2, 1}), 2);
  return (in[0] + by_query + transpose(by_key, {0, 2, 1})) * in.number("factor");
}

constexpr std::string_view keeps_input_type = "Computes in its input's type, whatever type_id is.";

constexpr Operator bert_plugin_table[] = {
    {"*.CustomEmbLayerNormPluginDynamic", embedding_plugin, 4,
     "bert_embeddings_layernorm_beta bert_embeddings_layernorm_gamma bert_embeddings_position_embeddings "
     "bert_embeddings_token_type_embeddings bert_embeddings_word_embeddings full_mask mha_type_id output_fp16",
     "Versions 1, 2, 4 and 6. The mask that it gives is always each sequence's length."},
    {"*.CustomFCPluginDynamic", fully_connected_plugin, 1, "W out_dims type_id", keeps_input_type},
    {"*.CustomGeluPluginDynamic", gelu_plugin, 1, "bias type_id", keeps_input_type},
    {"*.CustomQKVToContextPluginDynamic", qkv_to_context, 4,
     "dq_probs has_mask hidden_size num_heads type_id use_int8_scale_max var_seqlen",
     "Versions 1, 2, 4 and 5. Computes in its input's type, whatever type_id is."},
    {"*.CustomSkipLayerNormPluginDynamic", skip_layer_norm_plugin, 2, "beta bias gamma ld type_id",
     "Versions 1, 2, 5 and 6. Computes in its input's type, whatever type_id is."},
    {"*.DisentangledAttention_TRT", disentangled_attention, 3, "factor span"},
};

}  // namespace

Operators bert_plugin_operators() { return bert_plugin_table; }

}  // namespace ingot::onnx
