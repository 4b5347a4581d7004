#include "graph/ops/reductions.hpp"
#include "onnx/heads.hpp"
#include "onnx/operators.hpp"

// GroupQueryAttention, which onnxruntime's model builder writes for decoders.
namespace ingot::onnx {
namespace {

/// The inputs of GroupQueryAttention that follow the queries, the keys and the values.
namespace gqa {
enum Input : uint8_t {
  past_key = 3,
  past_value,
  seqlens_k,
  total_sequence_length,
  cos_cache,
  sin_cache,
  position_ids,
  attention_bias,
  head_sink,
  k_scale,
  v_scale,
  q_norm_weight,
  k_norm_weight,
  query_seqlens,
};
}  // namespace gqa

/// Some exporters give a tensor with no elements for an input that they leave out.
Value unless_empty(Call& in, size_t position) {
  return in.has(position) && in[position].type().count() != 0 ? in[position] : Value();
}

Heads grouped_heads(Call& in) {
  const int64_t count = in.integer("num_heads");
  const int64_t shared = in.integer("kv_num_heads");
  const Value packed = in.has(1) ? Value() : split_heads(in[0], (Dim(count) + Dim(shared) * 2).constant());
  Heads heads = packed ? Heads{slice(packed, 2, 0, count), slice(packed, 2, count, shared),
                               slice(packed, 2, count + shared, shared)}
                       : Heads{split_heads(in[0], count), split_heads(in[1], shared), split_heads(in[2], shared)};
  const auto normalize = [&](Value& x, Value gain, std::string_view own_epsilon) {
    const double epsilon = in.number(own_epsilon, in.number("qk_norm_epsilon", 1e-6));
    if (gain) x = add_op(ops::Normalize{{3}, epsilon, false}, {x}) * gain;
  };
  normalize(heads.q, unless_empty(in, gqa::q_norm_weight), "q_norm_epsilon");
  normalize(heads.k, unless_empty(in, gqa::k_norm_weight), "k_norm_epsilon");
  heads.sinks = unless_empty(in, gqa::head_sink);
  if (!heads.sinks && in.integer("smooth_softmax", 0) == 1) heads.sinks = filled(in.graph(), in[0].dtype(), {count});
  return heads;
}

Values group_query_attention(Call& in) {
  Heads heads = grouped_heads(in);
  const Value lengths = along(cast(in[gqa::seqlens_k], DType::i64) + 1, 0, 4);
  const Value given_counts = unless_empty(in, gqa::query_seqlens);
  const auto count_of = [&](Value x) {
    return given_counts ? along(cast(given_counts, DType::i64), 0, 4) : size_like(lengths, x.size(1));
  };
  // A first prompt may be padded at its end, and is then longer than its sample's length.
  const auto first_of = [&](Value x) { return maximum(lengths - count_of(x), 0); };
  const Value places = first_of(heads.q) + heads.query_places();
  if (in.flag("do_rotary")) {
    const Value ids = unless_empty(in, gqa::position_ids) ? in[gqa::position_ids] : remove_axes(places, {1, 3});
    for (Value* x : {&heads.q, &heads.k}) {
      if (x->size(1) == 0) continue;
      *x = rotated(*x, gather(in[gqa::cos_cache], ids, 0), gather(in[gqa::sin_cache], ids, 0),
                   in.flag("rotary_interleaved"));
    }
  }
  if (in.has(gqa::past_key))
    in.require_equal(in[gqa::past_key].size(2), in[gqa::past_value].size(2), "the caches must be alike");
  const Dim room = max(in.size(in[gqa::total_sequence_length]), in.has(gqa::past_key) ? in[gqa::past_key].size(2) : 0);
  for (const auto& [x, past] : {std::pair(&heads.k, gqa::past_key), std::pair(&heads.v, gqa::past_value)}) {
    *x = swap_heads(written_into_cache(in.optional(past), *x, first_of(*x), count_of(*x), room));
  }

  const Value age = places - heads.key_places();
  const int64_t window = in.integer("local_window_size", -1);
  if (in.flag("causal", true)) {
    heads.show_only(window < 0 ? less_equal(0, age) : within(age, size_like(age, window)));
  } else {
    require(window < 0, "local_window_size must be -1 if causal is 0");
    heads.show_only(less(heads.key_places(), lengths));
  }
  const Value hidden = heads.mask;
  if (const Value bias = unless_empty(in, gqa::attention_bias)) heads.add_to_scores(resized(bias, 3, room));

  const double scale = heads.take_scale(in);
  const double cap = in.number("softcap", 0);
  Values results = {{}, swap_heads(heads.k), swap_heads(heads.v), {}};
  if (cap <= 0 && !in.wants_output(3)) {
    results[0] = merge_heads(heads.attend(scale, false));
    return results;
  }
  const AttentionStages stages = heads.attend_in_stages(scale, false, cap);
  results[0] = merge_heads(stages.result);
  const Value scores = in.integer("qk_output", 0) == 2 ? stages.weights : select(equal(hidden, 0), stages.masked, 0);
  if (in.flag("qk_output")) results[3] = slice(scores, 3, 0, in.size(in[gqa::total_sequence_length]));
  return results;
}

constexpr Operator grouped_attention_table[] = {
    {"com.microsoft.GroupQueryAttention", group_query_attention, 17,
     "causal do_rotary k_norm_epsilon k_quant_type=NONE kv_cache_bit_width kv_num_heads local_window_size num_heads "
     "q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache=0 smooth_softmax softcap "
     "v_quant_type=NONE",
     "Uses separate kernels with softcap or the fourth output."},
};

}  // namespace

Operators grouped_attention_operators() { return grouped_attention_table; }

}  // namespace ingot::onnx
