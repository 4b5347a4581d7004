#include "cuda/kernel_cases.hpp"

#include <cmath>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "cuda/case_builder.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

using enum DType;

/// A rotary embedding of x[tokens, heads, size].
Value rotated(Cases& c, Value x, bool in_pairs) {
  const Dim half = floor_div(x.size(2), 2);
  const Value split =
      reshape(x, in_pairs ? Shape{x.size(0), x.size(1), half, 2} : Shape{x.size(0), x.size(1), 2, half});
  const int64_t axis = in_pairs ? 3 : 2;
  const Value turned = reshape(concat({-slice(split, axis, 1, 1), slice(split, axis, 0, 1)}, axis), x.shape());
  const Value straight = x * c.input(f16, {x.size(0), 1, x.size(2)});
  return straight + turned * c.input(f16, {x.size(0), 1, x.size(2)});
}

void add_rows(Cases& c) {
  const Value normal = add_op(ops::Normalize{{2}, 1e-5}, {c.input(f16, {c.batch, 7, 776})});
  c.add("layer norm", {normal * c.input(f16, {776}) + c.input(f16, {776})});
  c.add("instance norm", {add_op(ops::Normalize{{1, 2}, 1e-5}, {c.input(f32, {c.batch, 9, 11, 12})})});
  c.add("softmax", {add_op(ops::Softmax{1}, {c.input(f32, {5, c.length}) * 3.0})});
  c.add("mean of pixels", {reduce(Reduction::mean, c.input(f16, {c.batch, 7, 7, 72}), {1, 2})});
  c.add("long norm", {add_op(ops::Normalize{{1}, 1e-5}, {c.input(f16, {1, 7001, 8})})});
  const Value pixels = c.input(f16, {2, 1700, 1, 16});
  const Value groups = reshape(c.conv(pixels, 40, window_over(pixels, 1, 1, 0)), {2, 1700, 4, 10});
  c.add("group norm", {add_op(ops::Normalize{{1, 3}, 1e-5}, {groups}) * c.input(f16, {4, 10})});
  const Value skip = concat({c.input(f16, {c.batch, c.length, 3, 40}), c.input(f16, {c.batch, c.length, 3, 8})}, 3);
  const Value joined = add_op(ops::Normalize{{1, 3}, 1e-5}, {reshape(skip, {c.batch, c.length * 3, 8, 6})});
  c.add("group norm of parts", {joined * sigmoid(joined)});
  const Value place = reshape(iota(c.graph(), int64_t{2} * 9000 * 15), {2, 9000, 5, 3});
  const Value spoilt =
      select(equal(place, 77), HUGE_VAL, select(equal(place, 200'000), NAN, c.input(f32, place.shape())));
  c.add("group norm of special values", {add_op(ops::Normalize{{1, 3}, 1e-5}, {spoilt + 2.0})});
  for (const bool in_pairs : {true, false}) {
    const Value heads = add_op(ops::Normalize{{2}, 1e-5, false}, {c.input(f16, {c.length, 3, 32})});
    c.add(text("norm rotated in {}", in_pairs ? "pairs" : "halves"),
          {rotated(c, heads * c.input(f16, {32}), in_pairs)});
  }
  const Value tokens = add_op(ops::Normalize{{2}, 1e-5}, {c.input(f16, {c.batch, 7, 40})});
  c.add("norm with and without positions", {tokens, tokens + c.input(f16, {7, 40})});
  Values streams;
  for (const Dim& count : {c.length, Dim(5)}) {
    const Value heads = cast(slice(c.input(f16, {count, 8, 32}), 1, 4, 4), f32);
    streams.push_back(cast(add_op(ops::Normalize{{2}, 1e-5, false}, {heads}) * c.input(f32, {32}), f16));
  }
  c.add("norms joined and rotated", {rotated(c, concat(streams, 0), true)});
  const Value terms = cast(reshape(c.input(f16, {c.batch, 4, 9, 6, 32}), {c.batch * 4, 9, 6, 32}), f32);
  const Value sums = reshape(cast(reduce(Reduction::sum, terms, {2}), f16), {c.batch, 4, 9, 32});
  c.add("sums with their heads transposed", {transpose(sums, {0, 2, 1, 3})});
  c.add("max of groups", {reduce(Reduction::max, c.input(f32, {c.length, 71, 5, 3}), {0, 1, 3})});
  c.add("long max", {reduce(Reduction::max, c.input(f32, {c.length, 700}) - 1.0, {0, 1})});
  c.add("integer max", {reduce(Reduction::max, c.input(i64, {6, c.batch, 50}), {0, 2})});
  c.add("arg min", {add_op(ops::ArgReduce{0, false, false}, {c.input(i32, {c.length, 12})})});
  c.add("product", {reduce(Reduction::product, c.input(f32, {c.length, 20}) + 1.0, {1})});
  c.add("min", {reduce(Reduction::min, c.input(f16, {c.length, 40}), {1})});
  c.add("log softmax", {add_op(ops::Softmax{0, true}, {c.input(f16, {c.length, 40})})});
  c.add("rms norm", {add_op(ops::Normalize{{1}, 1e-5, false}, {c.input(bf16, {c.batch, 96})})});
  c.add("arg max", {add_op(ops::ArgReduce{1, true, true}, {c.input(i32, {c.batch, 300})})});
}

void add_movement(Cases& c) {
  c.add("transpose", {cast(transpose(c.input(f32, {c.batch, 72, 9, 8}), {0, 2, 3, 1}), f16)});
  c.add("odd transpose", {transpose(c.input(f32, {c.length, 45}), {1, 0})});
  const Value joined = concat({c.input(f16, {c.batch, 5, 8}), slice(c.input(f16, {c.batch, 5, 20}), 2, 19, 5, -3)}, 2);
  c.add("concat and pad", {sigmoid(pad(joined, {0, 2, 1}, {0, -1, 2}, 1.5))});
  const Value rows = gather(c.input(f16, {c.batch, 16, 9, 11}), c.input(i64, {20}), 2);
  c.add("gather pixels", {gather(rows, c.input(i64, {22}), 3) * c.input(f16, {22})});
  c.add("rotation in pairs", {rotated(c, c.input(f16, {c.length, 3, 16}), true)});
  const Value centres = c.input(f32, {c.length, 2});
  c.add("interleaved corners", {concat({centres - 0.5, slice(c.input(f32, {c.length, 4}), 1, 3, 2, -2)}, 1)});
  for (const int64_t samples : {40, 30}) {
    const Value starts = reshape(slice(iota(c.graph(), 21), 0, 20, 6, -4), {6, 1});
    c.add(text("gather of frames from {}", samples),
          {gather(c.input(f16, {c.batch, samples}), starts + iota(c.graph(), 16), 1)});
  }
  c.add("gather of elements", {gather(c.input(f16, {9, 11}), c.input(i32, {c.batch, 16}), 1)});
  c.add("gather",
        {gather(c.input(f16, {11, 24}), c.input(i64, {c.batch, c.length}), 0) + c.input(f16, {c.length, 24})});
}

void add_ordering(Cases& c) {
  for (const Update update : {Update::replace, Update::add, Update::mul, Update::min, Update::max}) {
    c.add(text("scatter {}", names_of(update)[static_cast<size_t>(update)]),
          {add_op(ops::Scatter{update},
                  {c.input(f32, {9, 45}), c.input(i64, {c.length}), c.input(f32, {c.length, 45})})});
  }
  c.add("running product", {add_op(ops::Scan{Reduction::product}, {c.input(f32, {c.batch, 40}) + 1.0})});
  c.add("running sum", {add_op(ops::Scan{}, {c.input(i64, {c.batch, 1500})})});
  c.add("sorted long rows", {add_op(ops::Sort{5000, false}, {c.input(f32, {2, 5000})})});
  c.add("top of long rows", {add_op(ops::Sort{300, true}, {c.input(i32, {2, 8400}) * c.input(i32, {2, 8400})})});
  c.add("top five", {add_op(ops::Sort{5, true}, {c.input(i32, {c.batch, c.length})})});
  const Value low = c.input(f32, {2, c.length, 2});
  const Value labels = minimum(c.input(i64, {2, c.length}), 1.0);
  c.add("suppress", {add_op(ops::NonMaxSuppression{}, {concat({low, low + 0.5}, 2), labels, c.input(f32, {})})});
  c.add("reinterpret", {add_op(ops::Reinterpret{i32}, {c.input(f32, {c.length})})});
}

/// Samples each of three levels at two points for each query and head, and takes a weighted sum.
void add_shared_launches(Cases& c) {
  const Value boxes = c.input(f16, {c.length, 8, 4});
  const auto column = [&](int64_t which) { return slice(boxes, 2, which, 1); };
  c.add("independent results", {column(0) * 3.0, exp(cast(column(1), f32)), less(column(2), 0.0),
                                cast(c.input(i32, {8, c.length}), i64) - 1.0});
  const Value squashed = sigmoid(c.input(f32, {c.batch, 7}));
  c.add("pointwise and its cast", {squashed, cast(squashed, f16)});
  const auto add_with_sum = [&](const std::string& name, Value product) {
    c.add(name + " and its sum", {product, cast(product, f32) + c.input(f32, product.shape())});
  };
  add_with_sum("matmul", c.plus_residual(c.linear(c.input(f16, {c.length, 512}), 64)));
  add_with_sum("matmul of odd columns", c.linear(c.input(f16, {c.length, 128}), 3));
  add_with_sum("matmul of two rows", c.linear(c.input(f16, {2, 128}), 64));
  add_with_sum("f32 matmul", c.linear(c.input(f32, {c.length, 128}), 64));
  add_with_sum("byte matmul", cast(c.on_quantized(c.input(i8, {c.length, 128}), 64), f16));
  const Value heads = c.input(f16, {c.batch, 20, 32});
  add_with_sum("batched matmul", add_op(ops::MatMul{}, {heads, c.input(f16, {c.batch, 24, 32})}));
  add_with_sum("rotated matmul",
               rotated(c, reshape(c.linear(c.input(f16, {c.length, 64}), 64), {c.length, 2, 32}), true));
}

void add_deformable_attention(Cases& c) {
  const Value points = c.input(f32, {20, 2, 3, 2}) * 30.0;
  Values levels;
  for (const int64_t level : {0, 1, 2}) {
    const Value pixels = c.input(f16, {12 - level, 32});
    const Value place = reshape(slice(points, 2, level, 1), {20, 2, 2});
    const Value before = apply(Function::floor, {place});
    const auto tap = [&](Value at, Value weight) {
      const Value term = gather(pixels, cast(at, i64), 0) * reshape(cast(weight, f16), {20, 2, 2, 1});
      return select(reshape(less(at, 10.0), {20, 2, 2, 1}), term, 0.0);
    };
    const Value first = tap(before, 1.0 - (place - before));
    levels.push_back(first + tap(before + 1.0, place - before));
  }
  c.add("deformable attention", {reduce(Reduction::sum, concat(levels, 2) * c.input(f16, {20, 2, 6, 1}), {2})});
}

void add_computed_masks(Cases& c) {
  const Value x = c.input(f16, {c.batch, 84, 2, 64});
  const Value by_row = cast(c.input(f16, {c.batch, 2, 84, 6, 1}), f32);
  const Value by_column = cast(c.input(f16, {c.batch, 2, 84, 1, 14}), f32);
  c.add("attention with a bias by row and column",
        {add_op(ops::Attention{0.4}, {x, x, x, reshape((by_row + by_column) * 8.0, {c.batch, 2, 84, 84})})});

  const Value y = c.input(f16, {c.batch, 96, 2, 64});
  const Value padding = select(c.input(boolean, {c.batch, 1, 1, 96}), c.input(f32, {1, 2, 96, 96}), -1e30);
  c.add("large attention with a bias and padding", {add_op(ops::Attention{0.4}, {y, y, y, padding})});

  const Value z = c.input(f16, {1, 136, 2, 64});
  const Value offsets = reshape(iota(c.graph(), 130), {130, 1}) - iota(c.graph(), 136);
  const Value relative = cast(gather(c.weights({2, 300}), offsets, 1), f32) * 30.0;
  c.add("attention with a bias by distance",
        {add_op(ops::Attention{0.4}, {slice(z, 1, 0, 130), z, z, raise_rank(relative, 4)})});

  const Value q = c.input(f16, {2, 40, 2, 64});
  const Value positions = reshape(broadcast(c.weights({1, 2, 16, 64}), {2, 2, 16, 64}), {4, 16, 64});
  const Value products = add_op(ops::MatMul{}, {reshape(move_axis(q, 2, 1), {4, 40, 64}), positions});
  const Value distance = reshape(iota(c.graph(), 40), {40, 1}) - iota(c.graph(), 40);
  const Value places = reshape(iota(c.graph(), 160) * 16.0, {4, 40, 1}) + minimum(abs(distance), 15.0);
  const Value bias = gather(cast(reshape(products, {2560}), f32), places, 0) / 0.3;
  c.add("attention with a gathered bias", {add_op(ops::Attention{0.4}, {q, q, q, reshape(bias, {2, 2, 40, 40})})});
}

/// DeBERTa's attention, as the importer spells it.
void add_disentangled_attention(Cases& c, const Dim& queries, const Dim& keys, int64_t size) {
  constexpr int64_t positions = 24;
  const Value q = c.input(f16, {c.batch, queries, 2, size});
  const Value k = c.input(f16, {c.batch, keys, 2, size});
  const auto term = [&](Value x, const Dim& columns, double divisor) {
    const Dim rows = x.size(1);
    const Value table = broadcast(c.weights({1, 2, positions, size}) * 4.0, {c.batch, 2, positions, size});
    const Value products = add_op(ops::MatMul{}, {reshape(move_axis(x, 2, 1), {2 * c.batch, rows, size}),
                                                  reshape(table, {2 * c.batch, positions, size})});
    const Value distance = reshape(iota(c.graph(), rows), {1, rows, 1}) - iota(c.graph(), columns);
    const Value place = apply(Function::check_index, apply(Function::rem, distance, positions), positions);
    const Value starts = reshape(iota(c.graph(), 2 * c.batch * rows), {2 * c.batch, rows, 1}) * positions;
    const Value flat = cast(reshape(products, {products.type().count()}), f32);
    return gather(flat, starts + select(less(place, 0), place + positions, place), 0) / divisor;
  };
  const Value bias = reshape(term(q, keys, 2) + move_axis(term(k, queries, 3), 1, 2), {c.batch, 2, queries, keys});
  const Value kept = less(c.input(f32, {c.batch, 1, queries, keys}), c.input(f32, {c.batch, 1, queries, 1}) * 2.0);
  c.add(text("disentangled attention with heads of {}", size),
        {add_op(ops::Attention{.scale = 0.5, .safe_softmax = false},
                {q, k, c.input(f16, k.shape()), select(kept, bias, -3e38), kept})});
}

void add_relative_positions(Cases& c) {
  add_disentangled_attention(c, c.length, c.length, 64);
  add_disentangled_attention(c, 150, 330, 32);

  const Value x = c.input(f16, {c.batch, c.length, 2, 64});
  const Value distance = iota(c.graph(), c.length) - reshape(iota(c.graph(), c.length), {c.length, 1});
  const Value embedded = gather(cast(c.weights({20, 2}), f32) * 30.0, minimum(maximum(distance + 7, 0), 19), 0);
  c.add("attention with an embedded distance",
        {add_op(ops::Attention{0.4}, {x, x, x, move_axis(raise_rank(embedded, 4), 3, 1)})});
}

/// Later tiles have far higher or lower scores than the first, which the softmax first tries to do without.
void add_steep_scores(Cases& c) {
  const Value x = c.input(f16, {1, 600, 3, 32});
  const Value key = cast(iota(c.graph(), 600), f32);
  const Value steps = select(less(key, 280), 0.0, reshape(cast(iota(c.graph(), 3), f32) * 100.0 + 12.0, {3, 1, 1}));
  c.add("attention to a step in the mask", {add_op(ops::Attention{0.4}, {x, x, x, raise_rank(steps, 4)})});
  const Value y = c.input(f16, {1, 600, 2, 32});
  const Value hidden = cast(less(cast(iota(c.graph(), 600), f32), c.input(f32, {1, 2, 600, 1}) * 2000.0), f32) * -1e9;
  c.add("attention past hidden keys", {add_op(ops::Attention{0.4}, {y, y, y, hidden})});
  const Value z = c.input(f16, {1, 600, 1, 32});
  c.add("attention to sharp scores", {add_op(ops::Attention{40}, {z, c.input(f16, z.shape()), z})});
}

void add_sequences(Cases& c) {
  const Value qkv = c.input(f16, {c.batch, c.length, 6, 64});
  const Value mask = c.input(f32, {c.batch, 1, 1, c.length});
  c.add("masked attention",
        {add_op(ops::Attention{0.4}, {slice(qkv, 2, 0, 2), slice(qkv, 2, 2, 2), slice(qkv, 2, 4, 2), mask})});
  const Value x = c.input(f16, {c.batch, c.length, 2, 64});
  c.add("attention with replaced scores",
        {add_op(ops::Attention{.scale = 0.4, .safe_softmax = false},
                {x, x, x, c.input(f32, {c.batch, 1, 1, c.length}), c.input(boolean, {1, 1, c.length, c.length})})});
  c.add("causal attention",
        {add_op(ops::Attention{0.5, true},
                {c.input(f16, {1, 200, 4, 40}), c.input(f16, {1, 200, 2, 40}), c.input(f16, {1, 200, 2, 24})})});

  for (const bool causal : {false, true}) {
    const Value heads = c.input(f16, {c.batch, 400, 1, 32});
    c.add("attention to ranges of keys",
          {add_op(ops::Attention{.scale = 0.4, .causal = causal, .safe_softmax = causal, .zeroes_nans = causal},
                  {heads, heads, c.input(f16, heads.shape()), c.input(f32, {c.batch, 1, 400, 400})})});
  }

  const Value padded = c.input(f16, {c.batch, 530, 3, 64});
  const Value lengths = c.input(f32, {c.batch, 1, 1, 1}) * 600.0 + 260.0;
  c.add("attention to padded sequences",
        {add_op(ops::Attention{0.4},
                {padded, padded, padded, cast(less(lengths, cast(iota(c.graph(), 530), f32)), f32) * -1e9})});

  c.add("cross attention",
        {add_op(ops::Attention{0.3}, {c.input(f16, {c.batch, 130, 2, 128}), c.input(f16, {c.batch, 700, 2, 128}),
                                      c.input(f16, {c.batch, 700, 2, 80}), c.input(f32, {1, 2, 130, 700})})});

  const Value head = c.input(f16, {1, c.length, 3, 320});
  c.add("attention of a wide head",
        {add_op(ops::Attention{0.05}, {slice(head, 2, 0, 1), slice(head, 2, 1, 1), slice(head, 2, 2, 1)})});

  const auto add = [&](const std::string& name, DType dtype, const ops::Recurrent& op, int64_t units, bool lengths) {
    const int64_t sums = op.gates() * units;
    Values operands = {c.input(dtype, {11, 9, op.directions(), sums}), c.input(dtype, {op.directions(), sums, units}),
                       c.input(f32, {op.directions(), sums})};
    for (int state = 0; state < op.states(); ++state) operands.push_back(c.input(dtype, {op.directions(), 11, units}));
    if (lengths) operands.push_back(c.input(i32, {11}));
    c.add(name, operands[0].node->graph->add(op, operands).results(), name.starts_with("tf32"));
  };
  add("gru", f16, {Cell::gru, Direction::forward}, 64, false);
  add("bf16 gru", bf16, {Cell::gru, Direction::forward}, 64, false);
  add("lstm both ways", f16, {Cell::lstm, Direction::both}, 37, true);
  add("f32 gru", f32, {Cell::gru, Direction::both}, 100, true);
  add("wide lstm", f16, {Cell::lstm, Direction::forward}, 384, false);
  add("tf32 lstm", f32, {Cell::lstm, Direction::both}, 250, true);
  add("plain cell backward", f32, {Cell::plain, Direction::backward}, 20, true);
}

}  // namespace

Bindings case_sizes() { return {{"batch", 3}, {"length", 77}}; }

Bindings case_hint(const KernelCase& one) {
  Bindings hint = case_sizes();
  if (one.name.starts_with("large")) hint["batch"] = 1024;
  return hint;
}

std::vector<KernelCase> kernel_cases() {
  Cases cases;
  for (const auto add :
       {add_matrix_cases, add_rows, add_movement, add_ordering, add_shared_launches, add_deformable_attention,
        add_computed_masks, add_relative_positions, add_steep_scores, add_sequences, add_decoding_cases})
    add(cases);
  return cases.finish();
}

std::vector<KernelCase> selected_kernel_cases() {
  const std::string word = environment("INGOT_TEST_CASES").value_or("");
  std::vector<KernelCase> cases = kernel_cases();
  std::erase_if(cases, [&](const KernelCase& one) { return one.name.find(word) == std::string::npos; });
  return cases;
}

KernelCase kernel_case(std::string_view name) {
  for (KernelCase& one : kernel_cases()) {
    if (one.name == name) return std::move(one);
  }
  fail(Fault::internal, "there is no case {}", quote(name));
}

}  // namespace ingot::cuda
