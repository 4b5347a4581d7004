#pragma once

#include "onnx/call.hpp"

// What the attention operators share. Queries, keys and values are held as [batch, tokens, heads, size].
namespace ingot::onnx {

/// Between [batch, tokens, heads, size] and [batch, heads, tokens, size].
inline Value swap_heads(Value x) { return transpose(x, {0, 2, 1, 3}); }
Value split_heads(Value x, int64_t heads);
inline Value merge_heads(Value x) { return reshape(x, {x.size(0), x.size(1), x.size(2) * x.size(3)}); }

/// Cuts the last axis into queries, keys and values, by onnxruntime's attribute "qkv_hidden_sizes" or else evenly.
Values split_projections(Call& in, Value all);

/// `past` may be null, and has its heads before its tokens.
Value after_past(Value past, Value x);

/// The cache has `room` places. Each sample's first `count` tokens go in from its own `first` place.
/// Returns [batch, heads, room, size], with what `past` had before them and zeros after them.
Value written_into_cache(Value past, Value x, Value first, Value count, const Dim& room);

/// Turns pairs of each head's first elements by the angles whose cosines and sines are [batch, tokens, pairs].
Value rotated(Value x, Value cosines, Value sines, bool interleaved);

/// Attention as separate steps. All but the result are [batch, heads, queries, keys].
struct AttentionStages {
  Value scaled;
  Value capped;
  Value masked;
  Value weights;
  Value result;
};

struct Heads {
  Value q;
  Value k;
  Value v;
  /// Added to the scores. Null if there is nothing to add.
  Value mask;
  /// For each query head, one more score that takes part in the softmax but has no value. It may be null.
  Value sinks;

  Value query_places() const { return along(iota(graph_of(q), q.size(1)), 2, 4); }
  Value key_places() const { return along(iota(graph_of(k), k.size(1)), 3, 4); }

  void add_to_scores(Value bias) { mask = mask ? mask + cast(bias, q.dtype()) : cast(bias, q.dtype()); }
  void show_only(Value seen, double penalty = -infinity) { add_to_scores(select(seen, size_like(q, 0), penalty)); }

  /// Each query sees the `earlier` keys, and the others up to its own place. Returns whether the kernel can do that.
  bool hide_future(const Dim& earlier);
  /// Each query sees the keys from `left` before its own place to `right` after it. A negative bound is none.
  void show_window(Value earlier, int64_t left, int64_t right);

  /// The attribute "scale", or its default. The core op holds its scale as a number, so one that follows from a size
  /// that varies goes into the queries.
  double take_scale(Call& in);

  Value attend(double scale, bool causal) const;
  /// A `cap` of 0 is none. It comes before the mask, or it would bring hidden keys back within reach.
  AttentionStages attend_in_stages(double scale, bool causal, double cap) const;
};

/// Reads a mask of onnxruntime's: lengths, or 1 for each key, or each pair of a query and a key, that may be seen.
Value seen_keys(const Heads& heads, Value given);

}  // namespace ingot::onnx
