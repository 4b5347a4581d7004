#include "graph/definitions.hpp"

#include <limits>

#include "graph/build.hpp"
#include "graph/half.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/packed.hpp"

namespace ingot {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

Value both(Value a, Value b) { return apply(Function::bit_and, a, b); }
Value size_beside(Value x, const Dim& size) { return sizes(*x.node->graph, {size}, {}, x.dtype()); }
Value as_column(Value vector) { return reshape(vector, {vector.size(0), 1}); }

/// The number that each code stands for, in f32.
Value decoded(Value codes, const WeightFormat& format) {
  Graph& graph = *codes.node->graph;
  const Dim bytes = codes.type().count();
  codes = cast(reshape(codes, {bytes, 1}), DType::i32);
  if (format.bits() == 4) {
    const Value shifts = constant(graph, Tensor::from_integers(DType::i32, {1, 2}, Ints{0, 4}));
    codes = apply(Function::bit_and, apply(Function::shift_right, codes, shifts), 15);
  }
  if (format.is_integer()) return cast(codes, DType::f32);
  const Tensor table(DType::f32, {int64_t{1} << format.bits()});
  const DType dtype = format.encoding == Encoding::fp8 ? DType::f8e4m3 : DType::f4e2m1;
  for (int code = 0; code < table.count(); ++code) table.set_number(code, from_small_float(dtype, code));
  return gather(constant(graph, table), codes, 0);
}

/// `packed` has the codes, the scales and perhaps the zeros.
Value unpacked_weights(std::span<const Value> packed, const WeightFormat& format, DType dtype) {
  const Dim blocks = packed[1].type().count();
  const auto by_block = [&](Value x) { return cast(reshape(x, {blocks, 1}), DType::f32); };
  const Value numbers = reshape(decoded(packed[0], format), {blocks, format.block});
  const Value moved = packed.size() > 2 ? numbers - by_block(packed[2]) : numbers - format.default_zero();
  Shape shape = packed[1].shape();
  shape.back() *= format.block;
  return reshape(cast(moved * by_block(packed[1]), dtype), shape);
}

Value define(const ops::PackedMatMul& op, const Values& in) {
  return add_op(ops::MatMul{}, {in[0], unpacked_weights(std::span(in).subspan(1), op.format, in[0].dtype())});
}

/// Every expert works on every token, and the results of the chosen ones are picked.
Value define(const ops::GroupedMatMul& op, const Values& in) {
  Graph& graph = *in[0].node->graph;
  const Value weights =
      op.is_packed ? unpacked_weights(std::span(in).subspan(2), op.format, in[0].dtype()) : cast(in[2], in[0].dtype());
  const Value chosen = cast(in[1], DType::i64);
  const Dim& experts = weights.size(0);
  const Dim& tokens = chosen.size(0);
  const Value token = as_column(iota(graph, tokens));

  Value x = reshape(in[0], {1, tokens * in[0].size(1), in[0].size(2)});
  if (in[0].size(1) != 1) {
    const Value is_chosen = equal(reshape(iota(graph, experts), {experts, 1, 1}), chosen);
    const Value choice = add_op(ops::ArgReduce{2}, {cast(is_chosen, DType::f32)});
    const Value rows = token * size_beside(token, chosen.size(1)) + choice;
    x = gather(reshape(x, {x.size(1), x.size(2)}), reshape(rows, {experts, tokens}), 0);
  }
  const Value all = reshape(add_op(ops::MatMul{}, {x, weights}), {experts * tokens, weights.size(1)});
  return gather(all, chosen * size_beside(chosen, tokens) + token, 0);
}

/// Attention with a soft cap or sinks, on the operands of `ops::Attention`. `sinks` may be null.
Value attend_step_by_step(const ops::PagedAttention& op, Value q, Value k, Value v, Value mask, Value sinks) {
  const Dim& batch = q.size(0);
  const Dim& queries = q.size(1);
  const Dim& heads = q.size(2);
  const Dim rows = floor_div(heads, k.size(2)) * queries;
  const Value grouped = reshape(transpose(q * op.scale, {0, 2, 1, 3}), {batch, k.size(2), rows, q.size(3)});
  const Value products = add_op(ops::MatMul{}, {grouped, transpose(k, {0, 2, 1, 3})});
  Value scores = cast(reshape(products, {batch, heads, queries, k.size(1)}), DType::f32);
  if (op.softcap > 0) scores = tanh(scores / op.softcap) * op.softcap;
  scores = scores + mask;

  const Value sink = sinks ? reshape(cast(sinks, DType::f32), {1, heads, 1, 1}) : Value();
  Value largest = maximum(reduce(Reduction::max, scores, {3}), std::numeric_limits<float>::lowest());
  if (sink) largest = maximum(largest, sink);
  const Value weights = exp(scores - largest);
  Value total = reduce(Reduction::sum, weights, {3});
  if (sink) total = total + exp(sink - largest);
  // The largest score adds 1, so the total is less only if no key is seen.
  const Value shares = reshape(cast(weights / maximum(total, 1), v.dtype()), products.shape());
  const Value y = add_op(ops::MatMul{}, {shares, transpose(v, {0, 2, 3, 1})});
  return transpose(reshape(y, {batch, heads, queries, v.size(3)}), {0, 2, 1, 3});
}

/// The ragged batch is padded to a dense one, with a mask.
Value define(const ops::PagedAttention& op, const Values& in) {
  Graph& graph = *in[0].node->graph;
  const Value table = in[3];
  const Dim& sequences = table.size(0);
  const Dim capacity = table.size(1) * in[1].size(1);
  const Value lengths = as_column(cast(in[4], DType::i64));
  const Value starts = cast(slice(in[5], 0, 0, sequences), DType::i64);
  const Value ends = cast(slice(in[5], 0, 1, sequences), DType::i64);
  const Value queries = as_column(starts) + iota(graph, op.most_queries);
  const Value key = iota(graph, capacity);

  const Value is_filled = reshape(less(key, lengths), {sequences, capacity, 1, 1});
  const auto by_sequence = [&](Value pages) {
    return select(is_filled, reshape(gather(pages, table, 0), {sequences, capacity, pages.size(2), pages.size(3)}), 0);
  };
  const Value age = reshape(lengths - as_column(ends) + queries, {sequences, 1, op.most_queries, 1}) - key;
  Value is_seen = less_equal(0, age);
  if (op.window > 0) is_seen = both(is_seen, less(age, size_beside(age, op.window)));
  const Value mask = select(is_seen, scalar(graph, DType::f32, 0), minus_infinity);

  const Value q = gather(in[0], queries, 0);
  const Value k = by_sequence(in[1]);
  const Value v = by_sequence(in[2]);
  const Value sinks = in.size() > 6 ? in[6] : Value();
  const Value padded = op.softcap > 0 || sinks ? attend_step_by_step(op, q, k, v, mask, sinks)
                                               : add_op(ops::Attention{op.scale}, {q, k, v, mask});

  const Dim& tokens = in[0].size(0);
  const Value token = iota(graph, tokens);
  const Value ended = cast(less_equal(ends, as_column(token)), DType::i64);
  const Value sequence = reshape(reduce(Reduction::sum, ended, {1}), {tokens});
  const Value row = sequence * size_beside(token, op.most_queries) + token - gather(starts, sequence, 0);
  const Value y = gather(reshape(padded, {sequences * op.most_queries, q.size(2), v.size(3)}), row, 0);
  return select(reshape(less(sequence, size_beside(token, sequences)), {tokens, 1, 1}), y, 0);
}

/// From each row of x, the elements at its row of `places`.
Value from_each_row(Value x, Value places) {
  const Value row = as_column(iota(*x.node->graph, x.size(0)));
  return gather(reshape(x, {x.type().count()}), row * size_beside(row, x.size(1)) + places, 0);
}

Value define(const ops::Sample& /*op*/, const Values& in) {
  const auto setting = [&](int64_t column) { return slice(in[1], 1, column, 1); };
  const auto running_sum = [](Value x) { return add_op(ops::Scan{}, {x}); };
  const Value logits = cast(in[0], DType::f32);
  const Dim& tokens = logits.size(1);
  const Value weights = exp((logits - reduce(Reduction::max, logits, {1})) / setting(ops::Sample::temperature));
  const Value sorted = from_each_row(weights, add_op(ops::Sort{tokens, true}, {weights}));

  const Value top_k = cast(setting(ops::Sample::top_k), DType::i64);
  const Value all = size_beside(top_k, tokens);
  const Value kth = from_each_row(sorted, select(less(0, top_k), minimum(top_k, all), all) - 1);
  const Value sums = running_sum(select(less(sorted, kth), 0, sorted));
  const Value wanted = setting(ops::Sample::top_p) * slice(sums, 1, tokens - 1, 1);
  const Value last = from_each_row(sorted, reduce(Reduction::sum, cast(less(sums, wanted), DType::i64), {1}));
  const Value least = select(less(setting(ops::Sample::top_p), 1), maximum(kth, last), kth);

  // A parallel scan may round so that its sums change at a token that is not kept, so those are left out again.
  const Value is_kept = both(less_equal(least, weights), less(0, weights));
  const Value reached = select(is_kept, running_sum(select(is_kept, weights, 0)), 0);
  const Value passes = less(setting(ops::Sample::uniform) * reduce(Reduction::max, reached, {1}), reached);
  return reshape(cast(add_op(ops::ArgReduce{1}, {cast(passes, DType::f32)}), DType::i32), {logits.size(0)});
}

Value define(const ops::Write& /*op*/, const Values& in) {
  return add_op(ops::Scatter{}, {in[0], cast(in[1], DType::i64), in[2]});
}

template <OpStruct... Kinds>
Value define_one_of(const Node& node) {
  Value result;
  ((result = node.op.as<Kinds>() ? define(*node.op.as<Kinds>(), node.inputs) : result), ...);
  return result;
}

}  // namespace

Value definition_of(const Node& node) {
  using namespace ops;  // NOLINT(google-build-using-namespace)
  const Value result = define_one_of<PackedMatMul, GroupedMatMul, PagedAttention, Sample, Write>(node);
  // Sizes that a condition makes equal may be spelled in another way.
  return result ? reshape(result, node.types[0].shape) : result;
}

}  // namespace ingot
