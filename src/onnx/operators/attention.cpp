#include <cmath>

#include "graph/ops/matrix.hpp"
#include "onnx/operators.hpp"

// ONNX's attention and onnxruntime's three. Queries, keys and values are held as [batch, tokens, heads, size].
namespace ingot::onnx {
namespace {

/// Between [batch, tokens, heads, size] and [batch, heads, tokens, size].
Value swap_heads(Value x) { return transpose(x, {0, 2, 1, 3}); }

Value split_heads(Value x, int64_t heads) {
  require_rank(x, 3, 3, "an input with its heads merged");
  require(heads > 0, "the number of heads must be positive, but is {}", heads);
  return reshape(x, {x.size(0), x.size(1), heads, floor_div(x.size(2), heads)});
}

Value merge_heads(Value x) { return reshape(x, {x.size(0), x.size(1), x.size(2) * x.size(3)}); }

/// `past` may be null, and has its heads before its tokens.
Value after_past(Value past, Value x) { return past ? swap_heads(concat({past, swap_heads(x)}, 2)) : x; }

struct Heads {
  Value q;
  Value k;
  Value v;
  /// Added to the scores. Null if there is nothing to add.
  Value mask;

  Value query_places() const { return along(iota(graph_of(q), q.size(1)), 2, 4); }
  Value key_places() const { return along(iota(graph_of(k), k.size(1)), 3, 4); }

  void add_to_scores(Value bias) { mask = mask ? mask + cast(bias, q.dtype()) : cast(bias, q.dtype()); }
  void show_only(Value seen, double penalty = -infinity) { add_to_scores(select(seen, size_like(q, 0), penalty)); }

  /// Each query sees the `earlier` keys, and the others up to its own place. Returns whether the kernel can do that.
  bool hide_future(const Dim& earlier) {
    if (earlier == 0) return true;
    show_only(less_equal(key_places(), query_places() + size_like(query_places(), earlier)));
    return false;
  }

  Value attend(double scale, bool causal) const {
    if (!mask) return add_op(ops::Attention{scale, causal}, {q, k, v});
    Shape shape = {q.size(0), q.size(2), q.size(1), k.size(1)};
    const Value raised = raise_rank(mask, 4);
    for (int axis = 0; axis < 4; ++axis) {
      if (raised.size(axis) == 1) shape[axis] = 1;
    }
    return add_op(ops::Attention{scale, causal}, {q, k, v, broadcast(raised, shape)});
  }

  /// Each query sees the keys from `left` before its own place to `right` after it. A negative bound is none.
  void show_window(Value earlier, int64_t left, int64_t right) {
    const Value ahead = key_places() - query_places() - earlier;
    if (left >= 0) show_only(less_equal(size_like(ahead, -left), ahead));
    if (right >= 0) show_only(less_equal(ahead, size_like(ahead, right)));
  }

  /// The scores[batch, heads, queries, keys] when scaled, capped, masked and normalised; and last the result. The cap
  /// comes before the mask, or it would bring hidden keys back within reach.
  Values attend_in_stages(double scale, double cap) const {
    const auto for_each_query_head = [&](Value x) {
      const Value head = iota(graph_of(q), q.size(2));
      const Value shared = head / size_like(head, floor_div(q.size(2), x.size(2)));
      return swap_heads(x.size(2) == q.size(2) ? x : gather(x, shared, 2));
    };
    const Value scaled = matmul_transposed(swap_heads(q) * scale, for_each_query_head(k));
    const Value capped = cap > 0 ? tanh(scaled / cap) * cap : scaled;
    const Value scores = mask ? capped + mask : capped;
    Value weights = add_op(ops::Softmax{3}, {scores});
    if (mask) weights = select(equal(reduce(Reduction::max, raise_rank(mask, 4), {3}), -infinity), 0, weights);
    return {scaled, capped, scores, weights, swap_heads(matmul(weights, for_each_query_head(v)))};
  }
};

/// The core op holds its scale as a number, so one that follows from a size that varies goes into the queries.
double take_scale(Call& in, Heads& heads) {
  if (in.number("scale", 0) != 0) return in.number("scale");
  const Dim size = heads.q.size(3);
  if (size.is_constant()) return 1 / std::sqrt(static_cast<double>(size.constant()));
  heads.q = heads.q / sqrt(size_like(heads.q, size));
  return 1;
}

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

  const double scale = take_scale(in, heads);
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
    if (causal) heads.show_only(less_equal(heads.key_places(), heads.query_places()));
    const Values stages = heads.attend_in_stages(scale, cap);
    results[0] = stages.back();
    // Before onnx 1.22, mode 1 meant the masked scores. With no cap it can mean nothing else, or it would be mode 0.
    const int64_t mode = normalize_axis(in.integer("qk_matmul_output_mode", 0), 4);
    results[3] = stages[mode == 1 && cap <= 0 && in.opset() < 25 ? 2 : mode];
  } else {
    results[0] = heads.attend(scale, causal);
  }
  results[0] = is_merged ? merge_heads(results[0]) : swap_heads(results[0]);
  return results;
}

/// Turns pairs of each head's first elements by the angles whose cosines and sines are [batch, tokens, pairs].
Value rotated(Value x, Value cosines, Value sines, bool interleaved) {
  require_rank(cosines, 3, 3, "the cosines of the tokens");
  const Dim& pairs = cosines.size(2);
  const Value real = slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const Value imaginary = slice(x, 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
  cosines = insert_axis(cosines, 2);
  sines = insert_axis(sines, 2);
  const Values parts = {real * cosines - imaginary * sines, real * sines + imaginary * cosines};
  const Value turned =
      interleaved ? reshape(stack(parts, 4), joined(sizes_between(parts[0], 0, 3), {2 * pairs})) : concat(parts, 3);
  return x.size(3) == 2 * pairs ? turned : concat({turned, slice(x, 3, 2 * pairs, x.size(3) - 2 * pairs)}, 3);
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
  const auto angles = [&](size_t position) { return in.has(3) ? gather(in[position], in[3], 0) : in[position]; };
  return rotate_input(in, in.integer("num_heads", 0), angles(1), angles(2));
}

Value microsoft_rotary_embedding(Call& in) {
  require_rank(in[0], 3, 4, "the input");
  require_rank(in[2], 2, 2, "the cosines");
  // A single position is the first token's.
  const Value places = in[1].rank() == 2 ? in[1] : along(iota(in.graph(), in[0].size(-2)), 1, 2) + as_scalar(in[1]);
  int64_t heads = in.integer("num_heads", 0);
  if (heads == 0 && in[0].rank() == 3) heads = floor_div(in[0].size(2), 2 * in[2].size(1)).constant();
  return rotate_input(in, heads, gather(in[2], places, 0), gather(in[3], places, 0));
}

/// onnxruntime's masks: the number of keys of each sample, or 1 for each key or each pair that may be seen.
void apply_padding_mask(Call& in, Heads& heads, Value given) {
  require_rank(given, 1, 3, "the mask");
  const Value mask = cast(given, DType::i64);
  Value seen;
  if (mask.rank() == 1) {
    seen = less(heads.key_places(), along(with_shape(mask, {heads.q.size(0)}), 0, 4));
  } else {
    seen = insert_axis(less(0, mask.rank() == 2 ? insert_axis(mask, 1) : mask), 1);
  }
  heads.show_only(seen, in.number("mask_filter_value", -10000));
}

Value attend_as_onnxruntime(Call& in, Heads heads, Value padding, Value bias) {
  if (padding) apply_padding_mask(in, heads, padding);
  if (bias) heads.add_to_scores(bias);
  const double scale = take_scale(in, heads);
  const bool causal = in.flag("unidirectional") && heads.hide_future(heads.k.size(1) - heads.q.size(1));
  return merge_heads(heads.attend(scale, causal));
}

void refuse_flag(Call& in, std::string_view name) {
  if (in.flag(name)) fail(Fault::unsupported, "its attribute {} is not supported", name);
}

Values microsoft_attention(Call& in) {
  refuse_flag(in, "do_rotary");
  refuse_flag(in, "past_present_share_buffer");
  const Value all = in.has(2) ? matmul(in[0], in[1]) + in[2] : matmul(in[0], in[1]);
  const Shape widths =
      in.has("qkv_hidden_sizes") ? to_shape(in.integers("qkv_hidden_sizes")) : Shape(3, floor_div(all.size(-1), 3));
  require(widths.size() == 3, "qkv_hidden_sizes must have 3 values, but is {}", widths);
  const auto part = [&](int number, const Dim& start) {
    const Value x = split_heads(slice(all, -1, start, widths[number]), in.integer("num_heads"));
    return number > 0 && in.has(4) ? after_past(pick(in[4], 0, number - 1), x) : x;
  };
  const Heads heads = {part(0, 0), part(1, widths[0]), part(2, widths[0] + widths[1])};
  const Value y = attend_as_onnxruntime(in, heads, in.optional(3), in.optional(5));
  if (!in.wants_output(1)) return {y};
  return {y, stack({swap_heads(heads.k), swap_heads(heads.v)}, 0)};
}

Values multi_head_attention(Call& in) {
  const int64_t count = in.integer("num_heads");
  Values parts;
  Dim start = 0;
  for (int number = 0; number < 3; ++number) {
    // Rank 5 is several operands packed together. Rank 4 is a cache, which has had its bias.
    const int source = in[0].rank() == 5 ? 0 : number == 2 && in[1].rank() == 5 ? 1 : number;
    const int rank = in[source].rank();
    Value x = rank == 5   ? pick(in[source], 3, number - source)
              : rank == 4 ? swap_heads(in[source])
                          : split_heads(in[source], count);
    const Dim width = x.size(2) * x.size(3);
    if (in.has(3) && rank != 4) x = x + reshape(slice(in[3], 0, start, width), sizes_from(x, 2));
    start += width;
    parts.push_back(number == 0 ? x : after_past(in.optional(5 + number), x));
  }
  const Value y = attend_as_onnxruntime(in, {parts[0], parts[1], parts[2]}, in.optional(4), in.optional(5));
  return {y, swap_heads(parts[1]), swap_heads(parts[2])};
}

/// The cache has `room` places. Each sample's new tokens go in from its own `first` place, and zeros follow them.
Value written_into_cache(Value past, Value x, Value first, const Dim& room) {
  const Value fresh = swap_heads(x);
  Shape shape = fresh.shape();
  shape[2] = room;
  const Value source = along(iota(graph_of(x), room), 2, 4) - first;
  const Value written =
      select(less(source, size_like(source, x.size(1))), gather_elements(fresh, broadcast(source, shape), 2), 0);
  return past ? select(less(source, 0), resized(past, 2, room), written) : written;
}

Values group_query_attention(Call& in) {
  refuse_flag(in, "smooth_softmax");
  refuse_flag(in, "qk_output");
  if (in.number("softcap", 0) != 0) fail(Fault::unsupported, "its attribute softcap is not supported");
  const int64_t count = in.integer("num_heads");
  const int64_t shared = in.integer("kv_num_heads");
  const Value packed = in.has(1) ? Value() : split_heads(in[0], (Dim(count) + Dim(shared) * 2).constant());
  Heads heads = packed ? Heads{slice(packed, 2, 0, count), slice(packed, 2, count, shared),
                               slice(packed, 2, count + shared, shared)}
                       : Heads{split_heads(in[0], count), split_heads(in[1], shared), split_heads(in[2], shared)};

  // A first prompt may be padded at its end, and is then longer than its sample's length.
  const Value lengths = along(cast(in[5], DType::i64) + 1, 0, 4);
  const Value first = maximum(lengths - size_like(lengths, heads.q.size(1)), 0);
  const Value places = first + heads.query_places();
  if (in.flag("do_rotary")) {
    const Value ids = in.has(9) ? in[9] : remove_axes(places, {1, 3});
    for (Value* x : {&heads.q, &heads.k}) {
      *x = rotated(*x, gather(in[7], ids, 0), gather(in[8], ids, 0), in.flag("rotary_interleaved"));
    }
  }
  const Dim room = max(in.size(in[6]), in.has(3) ? in[3].size(2) : 0);
  heads.k = swap_heads(written_into_cache(in.optional(3), heads.k, first, room));
  heads.v = swap_heads(written_into_cache(in.optional(4), heads.v, first, room));

  const Value age = places - heads.key_places();
  const int64_t window = in.integer("local_window_size", -1);
  heads.show_only(window < 0 ? less_equal(0, age) : within(age, size_like(age, window)));
  if (in.has(10)) heads.add_to_scores(resized(in[10], 3, room));
  const double scale = take_scale(in, heads);
  return {merge_heads(heads.attend(scale, false)), swap_heads(heads.k), swap_heads(heads.v)};
}

constexpr Operator attention_table[] = {
    {"Attention", attention, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
     "softmax_precision",
     "Uses separate kernels with softcap or the fourth output. Before opset 25, mode 1 with no softcap gives the "
     "masked scores."},
    {"RotaryEmbedding", rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim"},
    {"com.microsoft.Attention", microsoft_attention, 6,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim scale "
     "unidirectional",
     "No do_rotary or shared buffers."},
    {"com.microsoft.GroupQueryAttention", group_query_attention, 11,
     "do_rotary kv_num_heads local_window_size num_heads qk_output rotary_interleaved scale smooth_softmax softcap",
     "No softcap, smooth_softmax or qk_output."},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, 8, "mask_filter_value num_heads scale unidirectional",
     "No shared buffers."},
    {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding, 4,
     "interleaved num_heads rotary_embedding_dim scale"},
};

}  // namespace

Operators attention_operators() { return attention_table; }

}  // namespace ingot::onnx
