#include "onnx/heads.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

Values attention(Call& in) {
  const bool is_merged = in[0].rank() == 3;
  const auto operand = [&](size_t position, std::string_view count) {
    return is_merged ? split_heads(in[position], in.integer(count)) : swap_heads(in[position]);
  };
  Heads heads = {operand(0, "q_num_heads"), after_past(in.optional(4), operand(1, "kv_num_heads")),
                 after_past(in.optional(5), operand(2, "kv_num_heads"))};
  if (const Value given = in.optional(3); given && given.dtype() == DType::boolean) {
    heads.show_only(resized(given, -1, heads.k.size(1)));
  } else if (given) {
    heads.add_to_scores(resized(cast(given, heads.q.dtype()), -1, heads.k.size(1), -infinity));
  }
  if (in.has(6)) heads.show_only(less(heads.key_places(), along(in[6], 0, 4)));

  const double scale = heads.take_scale(in);
  const double cap = in.number("softcap", 0);
  // With a cache that the caller keeps, the queries are the last of each sample's keys.
  const Dim past = in.has(4) ? in[4].size(2) : 0;
  const Value earlier =
      in.has(6) ? along(in[6], 0, 4) - size_like(in[6], heads.q.size(1)) : sizes(in.graph(), {past}, {});
  heads.show_window(earlier, in.integer("left_window_size", -1), in.integer("right_window_size", -1));
  if (in.flag("is_causal") && in.has(6)) heads.show_window(earlier, -1, 0);
  const bool causal = in.flag("is_causal") && !in.has(6) && heads.hide_future(past);
  Values results = {{}, swap_heads(heads.k), swap_heads(heads.v), {}};
  if (cap > 0 || in.wants_output(3)) {
    const AttentionStages made = heads.attend_in_stages(scale, causal, cap);
    const Values stages = {made.scaled, made.capped, made.masked, made.weights};
    results[0] = made.result;
    // Before onnx 1.22, mode 1 meant the masked scores. With no cap it can mean nothing else, or it would be mode 0.
    const int64_t mode = normalize_axis(in.integer("qk_matmul_output_mode", 0), 4);
    results[3] = stages[mode == 1 && cap <= 0 && in.opset() < 25 ? 2 : mode];
  } else {
    results[0] = heads.attend(scale, causal);
  }
  results[0] = is_merged ? merge_heads(results[0]) : swap_heads(results[0]);
  return results;
}

Value rotate_input(Call& in, int64_t heads, Value cosines, Value sines) {
  const bool is_merged = in[0].rank() == 3;
  const Value x = is_merged ? split_heads(in[0], heads) : swap_heads(in[0]);
  const int64_t given = in.integer("rotary_embedding_dim", 0);
  const Dim pairs = floor_div(given == 0 ? x.size(3) : given, 2);
  const Value y = rotated(x, slice(cosines, -1, 0, pairs), slice(sines, -1, 0, pairs), in.flag("interleaved"));
  return is_merged ? merge_heads(y) : swap_heads(y);
}

Value rotary_embedding(Call& in) {
  const auto angles = [&](size_t position) {
    return in.has(3) ? checked_gather(in, in[position], in[3], 0) : in[position];
  };
  return rotate_input(in, in.integer("num_heads", 0), angles(1), angles(2));
}

/// onnxruntime may leave the number of heads to follow from the table of cosines.
int64_t rotary_heads(Call& in) {
  require_rank(in[0], 3, 4, "the input");
  require_rank(in[2], 2, 2, "the cosines");
  const int64_t heads = in.integer("num_heads", 0);
  return heads == 0 && in[0].rank() == 3 ? floor_div(in[0].size(2), 2 * in[2].size(1)).constant() : heads;
}

Value microsoft_rotary_embedding(Call& in) {
  const int64_t heads = rotary_heads(in);
  // A single position is the first token's.
  const Value places = in[1].rank() == 2 ? in[1] : along(iota(in.graph(), in[0].size(-2)), 1, 2) + as_scalar(in[1]);
  return rotate_input(in, heads, checked_gather(in, in[2], places, 0), checked_gather(in, in[3], places, 0));
}

/// A token has a time, a row and a column, and each of the three turns its own section of the pairs.
Value multimodal_rotary_embedding(Call& in) {
  const int64_t heads = rotary_heads(in);
  const Shape sections = to_shape(in.integers("mrope_section"));
  require(sections.size() == 3, "mrope_section must have 3 values, but is {}", sections);
  const Value pair = iota(in.graph(), in[2].size(1));
  const auto is_of = [&](int stream) {
    if (in.flag("mrope_layout")) return equal(pair % 3, stream) & less(pair, size_like(pair, 3 * sections[stream]));
    return less_equal(size_like(pair, sections[0] + (stream - 1) * sections[1]), pair);
  };
  const Value places = with_shape(in[1], {3, in[0].size(0), in[0].size(-2)});
  const auto angles = [&](Value table) {
    const auto of = [&](int stream) { return checked_gather(in, table, pick(places, 0, stream), 0); };
    return select(is_of(2), of(2), select(is_of(1), of(1), of(0))) * in.number("scale", 1);
  };
  return rotate_input(in, heads, angles(in[2]), angles(in[3]));
}

constexpr Operator attention_table[] = {
    {"Attention", attention, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
     "softmax_precision",
     "Uses separate kernels with softcap or the fourth output. Before opset 25, mode 1 with no softcap gives the "
     "masked scores."},
    {"RotaryEmbedding", rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim"},
    {"com.microsoft.MRotaryEmbedding", multimodal_rotary_embedding, 4,
     "interleaved is_packed_batching=0 mrope_layout mrope_section num_heads rotary_embedding_dim scale"},
    {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding, 4,
     "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale",
     "As in onnxruntime, scale has no effect."},
};

}  // namespace

Operators attention_operators() { return attention_table; }

}  // namespace ingot::onnx
