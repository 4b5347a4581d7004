#include "graph/ops/matrix.hpp"
#include "random/draws.hpp"

namespace ingot::testing {
namespace {

Value matmul(Value a, Value b) { return add_op(ops::MatMul{}, {a, b}); }

Value linear(Draws& draws, Value x, int64_t outputs) {
  const Value stored = transpose(draws.weights({outputs, x.size(-1).constant()}), {1, 0});
  const Value product = matmul(x, transpose(stored, {1, 0}));
  return draws.one_in(3) ? product : product + draws.numbers({outputs}, -0.5, 0.5);
}

/// Scales and shifts along one axis, as a batch norm does.
Value affine(Draws& draws, Value x, int64_t axis) {
  if (!x.size(axis).is_constant()) return x;
  Ints shape(x.rank(), 1);
  shape[axis] = x.size(axis).constant();
  if (draws.one_in(2)) x = x - draws.numbers(shape, -0.5, 0.5);
  if (draws.one_in(2)) x = x / draws.numbers(shape, 0.7, 1.5);
  if (draws.one_in(2)) x = draws.numbers(shape, -1.5, 1.5) * x;
  return draws.one_in(2) ? x + draws.numbers(shape, -0.5, 0.5) : x;
}

/// Over x[batch, spatial..., channels], padded so that a size of 1 still gives a result.
Window random_window(Draws& draws, Value x) {
  Window window;
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    window.taps.push_back(draws.between(1, 3));
    window.strides.push_back(draws.one_of({1, 1, 2}));
    window.dilations.push_back(draws.one_of({1, 1, 2}));
    window.pads.emplace_back(window.taps.back() / 2 * window.dilations.back());
    window.output.push_back(floor_div(x.size(axis) - 1, window.strides.back()) + 1);
  }
  return window;
}

Value masked(Draws& draws, Value scores) {
  Graph& graph = *scores.node->graph;
  const Value keys = iota(graph, scores.size(-1));
  const Value seen = draws.one_in(2) ? less_equal(keys, reshape(iota(graph, scores.size(-2)), {scores.size(-2), 1}))
                                     : less(keys, scalar(graph, DType::i64, 2));
  const double filler = draws.one_of({-std::numeric_limits<double>::infinity(), -3e38, -1e4});
  switch (draws.below(5)) {
    case 0: return select(seen, scores, filler);
    case 1: return select(apply(Function::invert, {seen}), filler, scores);
    case 2: return scores + select(broadcast(seen, scores.shape()), scalar(graph, DType::f32, 0), filler);
    case 3: return draws.numbers_for(scores.shape(), -1, 1) + scores;
    default: return scores;
  }
}

/// Mixes each element with its partner, a neighbour or the one half a row away, as a rotary embedding does.
Value maybe_rotated(Draws& draws, Value x) {
  if (!x.size(-1).is_multiple_of(2) || !draws.one_in(2)) return x;
  Shape shape = x.shape();
  shape.back() = floor_div(shape.back(), 2);
  const int64_t axis = x.rank() - draws.below(2);
  shape.insert(shape.begin() + axis, 2);
  const Value split = reshape(x, shape);
  const Value turned = reshape(concat({-slice(split, axis, 1, 1), slice(split, axis, 0, 1)}, axis), x.shape());
  return turned * draws.numbers_for(x.shape(), -1, 1) + x;
}

/// [batch, heads, tokens, size], from a projection to `distinct` heads.
Value project_heads(Draws& draws, Value x, int64_t distinct, int64_t heads, int64_t size) {
  const Dim batch = x.size(0);
  const Dim tokens = x.size(1);
  Value y = transpose(reshape(linear(draws, x, distinct * size), {batch, tokens, distinct, size}), {0, 2, 1, 3});
  y = broadcast(reshape(y, {batch, distinct, 1, tokens, size}), {batch, distinct, heads / distinct, tokens, size});
  return reshape(y, {batch, heads, tokens, size});
}

}  // namespace

Value random_linear(Draws& draws, Value x) {
  if (x.rank() < 2) return {};
  if (draws.one_in(4) || !x.size(-1).is_constant()) return tanh(matmul(x, sigmoid(x)) * 0.125);
  const int64_t outputs = draws.one_of({1, 3, 8, 8, 13, 16, 40});
  if (draws.one_in(6)) {
    const Value both = linear(draws, x, 2 * outputs);
    const Value gate = sigmoid(slice(both, -1, 0, outputs));
    return gate * slice(both, -1, outputs, outputs);
  }
  return affine(draws, linear(draws, x, outputs), x.rank() - 1);
}

Value random_convolution(Draws& draws, Value x) {
  if (x.rank() < 3 || !x.size(1).is_constant()) return {};
  if (draws.one_in(4)) {
    Shape amounts(x.rank(), 0);
    amounts.back() = 1;
    x = pad(x, amounts, amounts);
  }
  x = move_axis(x, 1, -1);
  const int64_t channels = x.size(-1).constant();
  ops::Conv op = {random_window(draws, x)};
  op.groups = draws.one_of<int64_t>({1, 1, channels, 2 - channels % 2});
  op.transposed = draws.one_in(8);
  Ints shape = op.window.taps;
  shape.insert(shape.begin(), op.groups * (op.groups == 1 ? draws.one_of({3, 8, 16}) : draws.one_of({1, 1, 2})));
  shape.push_back(channels / op.groups);
  Values inputs = {x, draws.weights(shape)};
  if (draws.one_in(2)) inputs.push_back(draws.numbers({shape.front()}, -0.5, 0.5));
  return affine(draws, move_axis(add_op(op, inputs), -1, 1), 1);
}

Value random_pool(Draws& draws, Value x) {
  if (x.rank() < 3) return {};
  x = move_axis(x, 1, -1);
  const Window window = random_window(draws, x);
  if (draws.one_in(2)) return move_axis(add_op(ops::Pool{window, Reduction::max}, {x}), -1, 1);
  return move_axis(add_op(ops::Pool{window, Reduction::sum}, {x}), -1, 1) / static_cast<double>(product(window.taps));
}

Value random_norm(Draws& draws, Value x) {
  if (x.rank() == 0) return {};
  const Ints axes = draws.one_in(2) ? Ints{x.rank() - 1} : draws.axes(x.rank());
  const bool centered = draws.one_in(2);
  if (draws.one_in(2))
    return maybe_rotated(draws, affine(draws, add_op(ops::Normalize{axes, 0.25, centered}, {x}), axes.back()));
  const Value y = centered ? x - reduce(Reduction::mean, x, axes) : x;
  const Value root = sqrt(reduce(Reduction::mean, apply(Function::pow, y, 2), axes) + 0.25);
  return draws.one_in(2) ? y / root : 1 / root * y;
}

Value random_joined_norms(Draws& draws, Value x) {
  const int64_t axis = draws.below(x.rank());
  const ops::Normalize op = {{x.rank() - 1}, 0.25, draws.one_in(2)};
  const Value first = affine(draws, add_op(op, {x}), x.rank() - 1);
  const Value second = affine(draws, add_op(op, {tanh(x)}), x.rank() - 1);
  return maybe_rotated(draws, concat({first, second}, axis));
}

Value random_activation(Draws& draws, Value x) {
  switch (draws.below(7)) {
    case 0: return x * (apply(Function::erf, {x / 1.41421356}) + 1) * 0.5;
    case 1: return 0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * apply(Function::pow, x, 3))));
    case 2: return x * sigmoid(x);
    case 3: return minimum(maximum(x, 0), 6);
    case 4: return select(less(x, 0), x * 0.1, x);
    case 5: return log(exp(tanh(x)) + 1);
    default: return maximum(x, 0);
  }
}

Value random_attention(Draws& draws, Value x) {
  if (x.rank() != 3 || !x.size(2).is_constant()) return {};
  const int64_t heads = draws.one_of({1, 2, 4});
  const int64_t key_heads = draws.one_in(3) ? (heads + 1) / 2 : heads;
  const int64_t size = draws.one_of({3, 4, 8, 16});
  const bool merges_heads = draws.one_in(3);
  const auto regrouped = [&](Value y) { return merges_heads ? reshape(y, {x.size(0) * heads, x.size(1), size}) : y; };
  Value q = regrouped(project_heads(draws, x, heads, heads, size));
  const Value k = regrouped(project_heads(draws, x, key_heads, heads, size));
  const Value v = regrouped(project_heads(draws, x, key_heads, heads, size));
  if (draws.one_in(2)) q = q * 0.5;
  const Value scores = masked(draws, matmul(q, k) / 4);
  Value weights = add_op(ops::Softmax{scores.rank() - 1}, {scores});
  if (draws.one_in(2)) weights = select(apply(Function::is_nan, {weights}), 0, weights);
  const Value mixed = reshape(matmul(weights, move_axis(v, -1, -2)), {x.size(0), heads, x.size(1), size});
  return reshape(transpose(mixed, {0, 2, 1, 3}), {x.size(0), x.size(1), heads * size});
}

Value random_recurrent(Draws& draws, Value x) {
  if (x.rank() != 3 || !x.size(2).is_constant()) return {};
  ops::Recurrent op;
  op.cell = draws.one_of({Cell::plain, Cell::gru, Cell::lstm});
  op.direction = draws.one_of({Direction::forward, Direction::backward, Direction::both});
  const int64_t units = draws.one_of({3, 8});
  const int64_t rows = op.gates() * units;
  const int64_t directions = op.directions();
  x = transpose(x, {1, 0, 2});
  Values inputs = {reshape(linear(draws, x, directions * rows), {x.size(0), x.size(1), directions, rows})};
  inputs.push_back(draws.numbers({directions, rows, units}, -0.4, 0.4));
  inputs.push_back(draws.numbers({directions, rows}, -0.5, 0.5));
  for (int state = 0; state < op.states(); ++state) {
    inputs.push_back(broadcast(draws.numbers_for({directions, 1, units}, -1, 1), {directions, x.size(0), units}));
  }
  const Node& node = x.node->graph->add(op, inputs);
  if (draws.one_in(4)) return node.result(op.states());
  return reshape(transpose(node.result(), {1, 0, 2, 3}), {x.size(1), x.size(0), directions * units});
}

}  // namespace ingot::testing
