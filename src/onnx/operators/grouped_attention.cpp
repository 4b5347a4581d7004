#include "graph/ops/decoding.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/reductions.hpp"
#include "onnx/heads.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"
#include "onnx/scales.hpp"

// GroupQueryAttention and SparseAttention, which onnxruntime's model builder writes for decoders.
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

/// Where each sample's new tokens lie in its sequence and in its cache. Each value is i64[batch, 1, 1, 1].
class Placement {
 public:
  Placement(Call& in, const Dim& tokens)
      : lengths_(along(cast(in[gqa::seqlens_k], DType::i64) + 1, 0, 4)), counts_(unless_empty(in, gqa::query_seqlens)) {
    if (counts_) counts_ = along(cast(counts_, DType::i64), 0, 4);
    const Dim past = in.has(gqa::past_key) ? in[gqa::past_key].size(2) : 0;
    if (in.has(gqa::past_key)) in.require_equal(past, in[gqa::past_value].size(2), "the caches must be alike");
    if (in.flag("sliding_window_cache")) {
      window_ = in.integer("local_window_size", -1);
      require(window_ > 0, "sliding_window_cache needs a positive local_window_size, not {}", window_);
      in.require_at_most(window_, past, "a sliding cache must hold its window");
      capacity_ = past;
      room_ = past + tokens;
      checked_lengths_ = lengths_;
    } else {
      room_ = max(in.size(in[gqa::total_sequence_length]), past);
      checked_lengths_ = checked_indices(in, maximum(lengths_ - 1, 0), room_) + minimum(lengths_, 1);
    }
  }

  /// The places of the cache that attention reads.
  const Dim& room() const { return room_; }
  Value lengths() const { return checked_lengths_; }
  Value count_of(Value x) const { return counts_ ? counts_ : size_like(lengths_, x.size(1)); }
  /// The place in the cache of the first token of `x`.
  Value first_place(Value x) const { return resident(first_position(x, checked_lengths_)); }

  /// Each token's position in its sequence, as [batch, tokens].
  Value positions_of(Value x) const {
    const Value positions = first_position(x, lengths_) + along(iota(graph_of(x), x.size(1)), 2, 4);
    // The padding of a chunk may reach past the rotary table.
    return remove_axes(counts_ ? minimum(positions, maximum(lengths_ - 1, 0)) : positions, {1, 3});
  }

  /// The output for a cache[batch, heads, room, size] that holds `x`. A sliding one drops its oldest places.
  Value present(Value cache, Value x) const {
    if (window_ == 0) return cache;
    const Value kept = resident(lengths_);
    const Value dropped = first_place(x) + minimum(count_of(x), lengths_) - kept;
    const Value place = along(iota(graph_of(x), capacity_), 2, 4);
    const Shape shape = {cache.size(0), cache.size(1), capacity_, cache.size(3)};
    return select(less(place, kept), gather_elements(cache, broadcast(place + dropped, shape), 2), 0);
  }

 private:
  /// A first prompt may be padded at its end, and is then longer than its sample's length.
  Value first_position(Value x, Value lengths) const { return maximum(lengths - count_of(x), 0); }

  /// How many of a sequence's first tokens the cache holds. A full sliding one drops all that the next cannot see.
  Value resident(Value tokens) const {
    if (window_ == 0) return tokens;
    const Value capacity = size_like(tokens, capacity_);
    const Value drop = size_like(tokens, capacity_ - window_ + 1);
    return select(less_equal(tokens, capacity), tokens, (tokens - capacity - 1) % drop + size_like(tokens, window_));
  }

  Value lengths_;
  Value checked_lengths_;
  /// Null unless the tokens are padded.
  Value counts_;
  Dim room_;
  /// These are of a sliding cache, and otherwise 0.
  int64_t window_ = 0;
  Dim capacity_;
};

/// How the keys or the values are held in their cache: as they are, or as multiples of a scale.
class CacheFormat {
 public:
  CacheFormat(Call& in, std::string_view attribute, gqa::Input scale, gqa::Input past) : real_(in[0].dtype()) {
    if (in.choice(attribute, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) == "NONE") return;
    const Dim count = in[scale].type().count();
    const Dim heads = count == 1 ? 1 : in.integer("kv_num_heads");
    scale_ = reshape(cast(in[scale], DType::f32), {1, 1, heads, floor_div(count, heads)});
    has_four_bits_ = in.integer("kv_cache_bit_width", 8) == 4;
    if (in.has(past) && !has_four_bits_) stored_ = in[past].dtype();
  }

  /// These two work on [batch, tokens, heads, size]. Four bits count from -8, and the first of a pair is the low one.
  Value encoded(Value x) const {
    if (!scale_) return x;
    if (!has_four_bits_) return quantize(x, scale_, {}, stored_);
    const Value codes = clamp(round(cast(x, DType::f32) / scale_), -8, 7) + 8;
    const Dim pairs = floor_div(x.size(3), 2);
    return cast(slice(codes, 3, 0, pairs, 2) + slice(codes, 3, 1, pairs, 2) * 16, DType::u8);
  }

  Value decoded(Value x) const {
    if (!scale_) return x;
    return cast(dequantize(has_four_bits_ ? cast(unpacked(x, 4), DType::f32) - 8 : x, scale_, {}), real_);
  }

 private:
  DType real_;
  DType stored_ = DType::i8;
  /// Null if nothing is quantised.
  Value scale_;
  bool has_four_bits_ = false;
};

/// The kernel reads each sample's cache where it lies, as one page.
Value attend_to_cache(Call& in, Heads heads, Value first_place) {
  const double scale = heads.take_scale(in);
  const Dim& batch = heads.q.size(0);
  const Dim& tokens = heads.q.size(1);
  const Value offsets = iota(in.graph(), batch + 1) * size_like(first_place, tokens);
  Values inputs = {reshape(heads.q, joined({batch * tokens}, sizes_from(heads.q, 2))),
                   heads.k,
                   heads.v,
                   insert_axis(cast(iota(in.graph(), batch), DType::i32), 1),
                   cast(reshape(first_place + size_like(first_place, tokens), {batch}), DType::i32),
                   cast(offsets, DType::i32)};
  if (heads.sinks) inputs.push_back(heads.sinks);
  const int64_t window = std::max<int64_t>(in.integer("local_window_size", -1), 0);
  const Value y = add_op(ops::PagedAttention{scale, std::max(in.number("softcap", 0), 0.0), window, tokens}, inputs);
  return reshape(y, {batch, tokens, y.size(1) * y.size(2)});
}

/// For what that kernel cannot do. Returns the result and, if the node has a fourth output, the scores.
Values attend_with_mask(Call& in, Heads heads, const Placement& placement) {
  const Value age = placement.first_place(heads.q) + heads.query_places() - heads.key_places();
  const int64_t window = in.integer("local_window_size", -1);
  if (in.flag("causal", true)) {
    heads.show_only(window < 0 ? less_equal(0, age) : within(age, size_like(age, window)));
  } else {
    require(window < 0, "local_window_size must be -1 if causal is 0");
    heads.show_only(less(heads.key_places(), placement.lengths()));
  }
  const Value hidden = heads.mask;
  const Value bias = unless_empty(in, gqa::attention_bias);
  if (in.flag("sliding_window_cache") && (bias || in.wants_output(3))) {
    fail(Fault::unsupported, "a sliding cache cannot have attention_bias or the fourth output");
  }
  if (bias) heads.add_to_scores(resized(bias, 3, placement.room()));

  const double scale = heads.take_scale(in);
  const double cap = in.number("softcap", 0);
  if (cap <= 0 && !in.wants_output(3)) return {merge_heads(heads.attend(scale, false)), {}};
  const AttentionStages stages = heads.attend_in_stages(scale, false, cap);
  if (!in.flag("qk_output")) return {merge_heads(stages.result), {}};
  const Value scores = in.integer("qk_output") == 2 ? stages.weights : select(equal(hidden, 0), stages.masked, 0);
  return {merge_heads(stages.result), slice(scores, 3, 0, in.size(in[gqa::total_sequence_length]))};
}

Values group_query_attention(Call& in) {
  Heads heads = grouped_heads(in);
  const Placement placement(in, heads.k.size(1));
  if (in.flag("do_rotary")) {
    const Value given = unless_empty(in, gqa::position_ids);
    const Value positions = given ? given : placement.positions_of(heads.q);
    const Value cosines = checked_gather(in, in[gqa::cos_cache], positions, 0);
    const Value sines = checked_gather(in, in[gqa::sin_cache], positions, 0);
    for (Value* x : {&heads.q, &heads.k}) {
      if (x->size(1) != 0) *x = rotated(*x, cosines, sines, in.flag("rotary_interleaved"));
    }
  }
  Values present;
  const auto after_cache = [&](Value x, std::string_view quantization, gqa::Input scale, gqa::Input past) {
    const CacheFormat format(in, quantization, scale, past);
    const Value cache = written_into_cache(in.optional(past), format.encoded(x), placement.first_place(x),
                                           placement.count_of(x), placement.room());
    present.push_back(placement.present(cache, x));
    return format.decoded(swap_heads(cache));
  };
  heads.k = after_cache(heads.k, "k_quant_type", gqa::k_scale, gqa::past_key);
  heads.v = after_cache(heads.v, "v_quant_type", gqa::v_scale, gqa::past_value);

  const bool needs_mask = !in.flag("causal", true) || unless_empty(in, gqa::attention_bias) || in.wants_output(3) ||
                          in.integer("local_window_size", -1) == 0;
  const Values made = needs_mask ? attend_with_mask(in, heads, placement)
                                 : Values{attend_to_cache(in, heads, placement.first_place(heads.q)), {}};
  return {made[0], present[0], present[1], made[1]};
}

/// From the compressed rows of each layout to bool[layouts, blocks of queries, blocks of keys].
Value block_layouts(Value row_starts, Value columns) {
  require_rank(row_starts, 2, 2, "block_row_indices");
  require_rank(columns, 2, 2, "block_col_indices");
  const Dim blocks = row_starts.size(1) - 1;
  const Value ends = insert_axis(cast(slice(row_starts, 1, 1, blocks), DType::i64), 1);
  const Value entry = along(iota(graph_of(ends), columns.size(1)), 1, 3);
  const Value row = remove_axes(reduce(Reduction::sum, cast(less_equal(ends, entry), DType::i64), {2}), {2});
  const Value side = size_like(row, blocks);
  const Value column = cast(columns, DType::i64);
  const Value places =
      flatten(select(less(row, side) & within(column, side), (positions(row, 0) * side + row) * side + column, -1));
  const Shape shape = {columns.size(0), blocks, blocks};
  const auto flags = [&](const Dim& count, double flag) { return filled(graph_of(row), DType::i32, {count}, flag); };
  return less(0, reshape(add_op(ops::Scatter{}, {flags(product(shape), 0), places, flags(places.size(0), 1)}), shape));
}

/// GroupQueryAttention, with a bias that hides the blocks which a head's layout leaves out.
Values sparse_attention(Call& in) {
  require_rank(in[3], 4, 4, "past_key");
  const Value layouts = block_layouts(in[5], in[6]);
  const Value lengths = cast(in[8], DType::i64);
  const Value block = size_like(lengths, in.integer("sparse_block_size"));
  const Value tokens = size_like(lengths, in[0].size(1));
  const Value queries = along(maximum(lengths - tokens, 0), 0, 3) + iota(in.graph(), in[0].size(1));
  const Value layout = along(iota(in.graph(), in.integer("num_heads")) % size_like(block, layouts.size(0)), 1, 3);
  const Value side = size_like(block, layouts.size(1));
  const Value row = layout * side + checked_indices(in, queries / block, layouts.size(1));
  const Value seen = gather(flatten(layouts), insert_axis(row, 3) * side + iota(in.graph(), in.size(in[7])) / block, 0);
  const Value bias = select(seen, size_like(in[0], 0), -infinity);
  return import_as(in, "com.microsoft.GroupQueryAttention",
                   {in[0],
                    in.optional(1),
                    in.optional(2),
                    in[3],
                    in[4],
                    lengths - 1,
                    in[7],
                    in.optional(9),
                    in.optional(10),
                    {},
                    bias},
                   in.attributes({"do_rotary", "kv_num_heads", "num_heads", "rotary_interleaved", "scale"}));
}

constexpr Operator grouped_attention_table[] = {
    {"com.microsoft.GroupQueryAttention", group_query_attention, 17,
     "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads local_window_size num_heads "
     "q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache smooth_softmax softcap "
     "v_quant_type",
     "Only plain causal attention, with any window, soft cap and sinks, needs no mask. All position_ids count, even in "
     "a first prompt."},
    {"com.microsoft.SparseAttention", sparse_attention, 11,
     "do_rotary kv_num_heads num_heads rotary_interleaved scale sparse_block_size",
     "Computes the blocks that it hides too."},
};

}  // namespace

Operators grouped_attention_operators() { return grouped_attention_table; }

}  // namespace ingot::onnx
