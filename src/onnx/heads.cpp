#include "onnx/heads.hpp"

#include <cmath>

#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::onnx {
namespace {

/// Makes the sinks into one more key, so that a fused kernel still serves and the mask needs no axis for the heads.
/// Each query gains an element that holds its head's sink, and only that key, whose value is zero, has a 1 there.
Heads with_sink_key(const Heads& heads, double scale) {
  // Rows stay aligned for wide loads.
  const Dim size = round_up(heads.q.size(3) + 1, 8);
  const Value is_extra = equal(iota(graph_of(heads.q), size), sizes(graph_of(heads.q), {heads.q.size(3)}, {}));
  const Value sinks = along(cast(at_least_f32(heads.sinks) / scale, heads.q.dtype()), 2, 4);
  const Dim keys = heads.k.size(1);
  const Value k = pad(heads.k, Shape(4, 0), {0, 1, 0, size - heads.k.size(3)});
  const Value is_sink = equal(positions(k, 1), sizes(graph_of(k), {keys}, {}));
  return {select(is_extra, sinks, resized(heads.q, 3, size)), select(is_sink & is_extra, 1, k),
          resized(heads.v, 1, keys + 1), heads.mask ? resized(heads.mask, -1, keys + 1) : Value()};
}

/// A mask of one axis has each sample's number of keys, and then perhaps how many of those are padding on the left.
Value keys_between_bounds(const Heads& heads, Value bounds) {
  const Dim& batch = heads.q.size(0);
  const Value before_end = less(heads.key_places(), along(slice(bounds, 0, 0, batch), 0, 4));
  if (bounds.size(0) == batch) return before_end;
  const Value has_starts = equal(size_like(bounds, bounds.size(0)), size_like(bounds, 2 * batch));
  const Value starts = gather(bounds, iota(graph_of(bounds), batch) + size_like(bounds, batch), 0);
  return before_end & less_equal(along(select(has_starts, starts, 0), 0, 4), heads.key_places());
}

}  // namespace

Value split_heads(Value x, int64_t heads) {
  require_rank(x, 3, 3, "an input with its heads merged");
  require(heads > 0, "the number of heads must be positive, but is {}", heads);
  return reshape(x, {x.size(0), x.size(1), heads, floor_div(x.size(2), heads)});
}

Values split_projections(Call& in, Value all) {
  const Shape widths =
      in.has("qkv_hidden_sizes") ? to_shape(in.integers("qkv_hidden_sizes")) : Shape(3, floor_div(all.size(-1), 3));
  require(widths.size() == 3, "qkv_hidden_sizes must have 3 values, but is {}", widths);
  return {slice(all, -1, 0, widths[0]), slice(all, -1, widths[0], widths[1]),
          slice(all, -1, widths[0] + widths[1], widths[2])};
}

Value after_past(Value past, Value x) { return past ? swap_heads(concat({past, swap_heads(x)}, 2)) : x; }

Value written_into_cache(Value past, Value x, Value first, Value count, const Dim& room) {
  const Shape shape = {x.size(0), x.size(2), room, x.size(3)};
  Value kept = filled(graph_of(x), x.dtype(), shape);
  if (past) {
    require_rank(past, 4, 4, "a cache");
    const Value whole = resized(with_shape(past, {shape[0], shape[1], past.size(2), shape[3]}), 2, room);
    kept = select(less(positions(whole, 2), first), whole, 0);
  }
  const Value token = positions(x, 1);
  const Value place = first + token;
  const Value head = positions(x, 0) * size_like(token, x.size(2)) + positions(x, 2);
  const Value places = size_like(token, room);
  const Value slots = select(less(token, count) & within(place, places), head * places + place, -1);
  const Dim rows = product(sizes_between(x, 0, 3));
  const Values inputs = {reshape(kept, {shape[0] * shape[1] * room, shape[3]}),
                         reshape(cast(slots, DType::i32), {rows}), reshape(x, {rows, shape[3]})};
  return reshape(add_op(ops::Write{.appends = true}, inputs), shape);
}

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

bool Heads::hide_future(const Dim& earlier) {
  if (earlier == 0) return true;
  show_only(less_equal(key_places(), query_places() + size_like(query_places(), earlier)));
  return false;
}

void Heads::show_window(Value earlier, int64_t left, int64_t right) {
  const Value ahead = key_places() - query_places() - earlier;
  if (left >= 0) show_only(less_equal(size_like(ahead, -left), ahead));
  if (right >= 0) show_only(less_equal(ahead, size_like(ahead, right)));
}

double Heads::take_scale(Call& in) {
  if (in.number("scale", 0) != 0) return in.number("scale");
  const Dim size = q.size(3);
  if (size.is_constant()) return 1 / std::sqrt(static_cast<double>(size.constant()));
  q = q / sqrt(size_like(q, size));
  return 1;
}

Value Heads::attend(double scale, bool causal) const {
  if (sinks) return causal ? attend_in_stages(scale, true, 0).result : with_sink_key(*this, scale).attend(scale, false);
  if (!mask) return add_op(ops::Attention{scale, causal}, {q, k, v});
  Shape shape = {q.size(0), q.size(2), q.size(1), k.size(1)};
  const Value raised = raise_rank(mask, 4);
  for (int axis = 0; axis < 4; ++axis) {
    if (raised.size(axis) == 1) shape[axis] = 1;
  }
  const ops::Attention op = {.scale = scale, .causal = causal, .half_scores = q.dtype() == DType::f16};
  return add_op(op, {q, k, v, broadcast(raised, shape)});
}

AttentionStages Heads::attend_in_stages(double scale, bool causal, double cap) const {
  if (causal) {
    Heads masked = *this;
    masked.show_only(less_equal(key_places(), query_places()));
    return masked.attend_in_stages(scale, false, cap);
  }
  const auto for_each_query_head = [&](Value x) {
    const Value head = iota(graph_of(q), q.size(2));
    const Value shared = head / size_like(head, floor_div(q.size(2), x.size(2)));
    return swap_heads(x.size(2) == q.size(2) ? x : gather(x, shared, 2));
  };
  AttentionStages stages = {matmul_transposed(swap_heads(q) * scale, for_each_query_head(k))};
  stages.capped = cap > 0 ? tanh(stages.scaled / cap) * cap : stages.scaled;
  stages.masked = mask ? stages.capped + mask : stages.capped;
  if (sinks) {
    const Shape column = joined(sizes_between(stages.masked, 0, 3), {1});
    const Value scores = concat({stages.masked, broadcast(along(cast(sinks, q.dtype()), 1, 4), column)}, 3);
    stages.weights = slice(add_op(ops::Softmax{3}, {scores}), 3, 0, stages.masked.size(3));
  } else {
    stages.weights = add_op(ops::Softmax{3}, {stages.masked});
  }
  if (mask) {
    const Value sees_nothing = equal(reduce(Reduction::max, raise_rank(mask, 4), {3}), -infinity);
    stages.weights = select(sees_nothing, 0, stages.weights);
  }
  stages.result = swap_heads(matmul(stages.weights, for_each_query_head(v)));
  return stages;
}

Value seen_keys(const Heads& heads, Value given) {
  require_rank(given, 1, 4, "the mask");
  const Value mask = cast(given, DType::i64);
  const Dim& keys = heads.k.size(1);
  switch (mask.rank()) {
    case 1: return keys_between_bounds(heads, mask);
    case 2: return insert_axis(insert_axis(less(0, mask), 1), 1);
    case 3: return insert_axis(less(0, mask), 1);
    default: return less(0, slice(slice(mask, 2, keys - heads.q.size(1), heads.q.size(1)), 3, 0, keys));
  }
}

}  // namespace ingot::onnx
