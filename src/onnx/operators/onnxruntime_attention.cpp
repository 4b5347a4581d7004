#include <cmath>

#include "onnx/heads.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"
#include "onnx/scales.hpp"

// The attention operators that onnxruntime's transformer optimiser and its model builder write.
namespace ingot::onnx {
namespace {

/// Returns the result with its heads merged and, if the node has a fourth output, the scores.
Values attend_as_onnxruntime(Call& in, Heads heads, Value padding, Value bias) {
  if (padding) heads.show_only(seen_keys(heads, padding), in.number("mask_filter_value", -10000));
  if (bias) heads.add_to_scores(bias);
  const double scale = heads.take_scale(in);
  const bool causal = in.flag("unidirectional") && heads.hide_future(heads.k.size(1) - heads.q.size(1));
  if (!in.wants_output(3)) return {merge_heads(heads.attend(scale, causal)), {}};
  const AttentionStages stages = heads.attend_in_stages(scale, causal, 0);
  return {merge_heads(stages.result), stages.masked};
}

/// `all` has the queries, the keys and the values side by side, and `past` the keys and the values stacked.
Values attend_to_projections(Call& in, Value all, Value padding, Value past, Value bias) {
  Values parts = split_projections(in, all);
  for (int number = 0; number < 3; ++number) {
    parts[number] = split_heads(parts[number], in.integer("num_heads"));
    if (number > 0 && past) parts[number] = after_past(pick(past, 0, number - 1), parts[number]);
  }
  const Heads heads = {parts[0], parts[1], parts[2]};
  const Value y = attend_as_onnxruntime(in, heads, padding, bias)[0];
  if (!in.wants_output(1)) return {y};
  return {y, stack({swap_heads(heads.k), swap_heads(heads.v)}, 0)};
}

Values microsoft_attention(Call& in) {
  const Value all = in.has(2) ? matmul(in[0], in[1]) + in[2] : matmul(in[0], in[1]);
  return attend_to_projections(in, all, in.optional(3), in.optional(4), in.optional(5));
}

Values quantized_attention(Call& in) {
  const Value x = dequantize_along(in[0], in[3], in.optional(6), -1);
  const Value weights = dequantize_along(in[1], in[4], in.optional(7), -1);
  return attend_to_projections(in, cast(matmul(x, weights), in[2].dtype()) + in[2], in.optional(5), in.optional(8), {});
}

/// The queries, the keys and the values of MultiHeadAttention, with their bias.
Values multi_head_operands(Call& in) {
  Values parts;
  Dim start = 0;
  for (int number = 0; number < 3; ++number) {
    // Rank 5 is several operands packed together. Rank 4 is a cache, which has had its bias.
    const int source = in[0].rank() == 5 ? 0 : number == 2 && in[1].rank() == 5 ? 1 : number;
    const int rank = in[source].rank();
    Value x = rank == 5   ? pick(in[source], 3, number - source)
              : rank == 4 ? swap_heads(in[source])
                          : split_heads(in[source], in.integer("num_heads"));
    const Dim width = x.size(2) * x.size(3);
    if (in.has(3) && rank != 4) x = x + reshape(slice(in[3], 0, start, width), sizes_from(x, 2));
    start += width;
    parts.push_back(x);
  }
  return parts;
}

/// The first `length` places of a cache[samples * beams, heads, room, size], each from the beam that it came from.
Value cache_by_beam(Call& in, Value cache, Value beams_by_place, const Dim& length) {
  const Value used = slice(cache, 2, 0, length);
  if (!beams_by_place) return used;
  require_rank(beams_by_place, 3, 3, "cache_indirection");
  const Value beams =
      wrapped(checked_indices(in, slice(beams_by_place, 2, 0, length), beams_by_place.size(1)), beams_by_place.size(1));
  const Value rows = positions(beams, 0) * size_like(beams, beams.size(1)) + beams;
  return gather_elements(used, broadcast(reshape(rows, {used.size(0), 1, length, 1}), used.shape()), 0);
}

Values multi_head_attention(Call& in) {
  Values parts = multi_head_operands(in);
  Values present;
  for (size_t number = 1; number < 3; ++number) {
    Value& x = parts[number];
    const Value past = in.optional(5 + number);
    if (past && in.has(8)) {
      // The cache has a fixed room, of which past_sequence_length places are in use.
      const Value used = as_scalar(cast(in[8], DType::i64));
      in.require_at_most(in.size(used) + x.size(1), past.size(2), "the cache must have room for the new tokens");
      present.push_back(written_into_cache(past, x, used, size_like(used, x.size(1)), past.size(2)));
      x = after_past(cache_by_beam(in, past, in.optional(9), in.size(used)), x);
    } else {
      x = after_past(past, x);
      present.push_back(swap_heads(x));
    }
  }
  const Values made = attend_as_onnxruntime(in, {parts[0], parts[1], parts[2]}, in.optional(4), in.optional(5));
  return {made[0], present[0], present[1], made[1]};
}

/// MultiHeadAttention for one token, with its inputs in another order.
Values decoder_masked_attention(Call& in) {
  const Dim width = floor_div(in[0].size(-1), 3);
  const auto operand = [&](int number) { return in.has(1) ? in[number] : slice(in[0], -1, width * number, width); };
  Values inputs = {operand(0), operand(1), operand(2)};
  for (const size_t position : {10, 3, 4, 5, 6, 7, 9}) inputs.push_back(in.optional(position));
  return import_as(in, "com.microsoft.MultiHeadAttention", inputs,
                   in.attributes({"mask_filter_value", "num_heads", "scale"}));
}

/// T5's bias. Near distances have a bucket each, and far ones share buckets on a logarithmic scale.
Value relative_position_bias(Call& in) {
  require_rank(in[0], 2, 2, "the table");
  const bool is_bidirectional = in.flag("is_bidirectional");
  const int64_t buckets = in[0].size(0).constant() / (is_bidirectional ? 2 : 1);
  const auto exact = static_cast<double>(buckets / 2);  // NOLINT(bugprone-integer-division): as in T5
  const Value ahead = iota(in.graph(), in.size(in[2])) - insert_axis(iota(in.graph(), in.size(in[1])), 1);
  const Value distance = is_bidirectional ? abs(ahead) : maximum(-ahead, 0);
  const Value fraction =
      log(maximum(cast(distance, DType::f32) / exact, 1)) / std::log(in.number("max_distance") / exact);
  const Value far = cast(fraction * (static_cast<double>(buckets) - exact), DType::i64) + exact;
  Value bucket = select(less(distance, exact), distance, minimum(far, size_like(far, buckets - 1)));
  if (is_bidirectional) bucket = bucket + select(less(0, ahead), size_like(bucket, buckets), 0);
  // The table is declared as [buckets, heads], but stored by columns.
  return insert_axis(gather(reshape(in[0], {in[0].size(1), in[0].size(0)}), bucket, 1), 0);
}

constexpr Operator onnxruntime_attention_table[] = {
    {"com.microsoft.Attention", microsoft_attention, 6,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes rotary_embedding_dim scale "
     "unidirectional"},
    {"com.microsoft.DecoderMaskedMultiHeadAttention", decoder_masked_attention, 11,
     "mask_filter_value num_heads output_qk past_present_share_buffer scale",
     "The cache is laid out as on onnxruntime's CPU."},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 10, "mask_filter_value num_heads scale unidirectional"},
    {"com.microsoft.QAttention", quantized_attention, 9,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 scale unidirectional"},
    {"com.microsoft.RelativePositionBias", relative_position_bias, 3, "is_bidirectional max_distance"},
};

}  // namespace

Operators onnxruntime_attention_operators() { return onnxruntime_attention_table; }

}  // namespace ingot::onnx
