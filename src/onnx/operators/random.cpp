#include <bit>
#include <numbers>

#include "graph/ops/host.hpp"
#include "onnx/operators.hpp"
#include "onnx/scope.hpp"

// Each number is a hash of its place, the node's seed and how many draws the context has made. So every run and every
// trip of a loop gets new numbers. If the model gives a seed, a new context repeats them on any device.
namespace ingot::onnx {
namespace {

/// Lets every bit of a u32 affect every other. The constants are those of MurmurHash3's last step.
Value scrambled(Value x) {
  const auto folded = [](Value y, double bits) {
    return apply(Function::bit_xor, y, apply(Function::shift_right, y, bits));
  };
  return folded(folded(folded(x, 16) * 0x85ebca6b, 13) * 0xc2b2ae35, 16);
}

/// f32 numbers strictly between 0 and 1. Each `stream` of a node is unrelated to the others.
Value fractions(Call& in, const Shape& shape, int stream = 0) {
  const auto seed = in.has("seed") ? std::bit_cast<uint32_t>(static_cast<float>(in.number("seed")))
                                   : ++in.scope().session().unseeded_nodes;
  const Value draw = in.graph().add(ops::Draw{!in.has("seed")}, {}).result();
  const Value node_key = scrambled(scalar(in.graph(), DType::u32, seed)) + (stream + 1);
  const Value key = scrambled(node_key + cast(draw, DType::u32) * 0x9e3779b9);
  Value place = cast(iota(in.graph(), product(shape)), DType::u32);
  // With only 32 bits of the count, two of some 60,000 runs would be likely to share their numbers.
  if (!in.has("seed")) place = place + scrambled(cast(apply(Function::shift_right, draw, 32), DType::u32));
  const Value bits = scrambled(apply(Function::bit_xor, scrambled(place), key));
  return reshape((cast(apply(Function::shift_right, bits, 9), DType::f32) + 0.5) * 0x1p-23, shape);
}

Value uniform(Call& in, const Shape& shape) {
  return fractions(in, shape) * (in.number("high", 1) - in.number("low", 0)) + in.number("low", 0);
}

Value normal(Call& in, const Shape& shape) {
  const Value radius = sqrt(log(fractions(in, shape)) * -2);
  const Value angle = fractions(in, shape, 1) * (2 * std::numbers::pi);
  return radius * apply(Function::cos, {angle}) * in.number("scale", 1) + in.number("mean", 0);
}

template <Value (*draw)(Call&, const Shape&)>
Value drawn(Call& in) {
  return cast(draw(in, to_shape(in.integers("shape"))), in.dtype("dtype", DType::f32));
}

template <Value (*draw)(Call&, const Shape&)>
Value drawn_like(Call& in) {
  return cast(draw(in, in[0].shape()), in.dtype("dtype", in[0].dtype()));
}

Value bernoulli(Call& in) {
  return cast(less(fractions(in, in[0].shape()), cast(in[0], DType::f32)), in.dtype("dtype", in[0].dtype()));
}

/// With Gumbel noise added, the largest log-probability is each class's as often as its probability says.
Value multinomial(Call& in) {
  require_rank(in[0], 2, 2, "the input");
  const Value noise = -log(-log(fractions(in, {in[0].size(0), in.integer("sample_size", 1), in[0].size(1)})));
  const Value chosen = add_op(ops::ArgReduce{2}, {insert_axis(cast(in[0], DType::f32), 1) + noise});
  return cast(remove_axes(chosen, {2}), in.dtype("dtype", DType::i32));
}

Values dropout(Call& in) {
  const Value x = in[0];
  const auto is_zero = [&](Value value) {
    const std::optional<Tensor> known = in.known(value);
    return known && known->count() == 1 && known->number(0) == 0;
  };
  if (!in.has(2) || is_zero(in[2]) || (in.has(1) && is_zero(in[1]))) {
    return {x, filled(in.graph(), in.opset() < 10 ? x.dtype() : DType::boolean, x.shape(), 1)};
  }
  const Value given = in.has(1) ? cast(as_scalar(in[1]), DType::f32) : scalar(in.graph(), DType::f32, 0.5);
  const Value ratio = select(as_scalar(in[2]), given, 0);
  const Value kept = less(ratio, fractions(in, x.shape()));
  return {select(kept, x * cast(1 / (1 - ratio), x.dtype()), 0), kept};
}

constexpr Operator random_table[] = {
    {"Bernoulli", bernoulli, 1, "dtype seed"},
    {"Dropout", dropout, 3, "ratio seed"},
    {"Multinomial", multinomial, 1, "dtype sample_size seed"},
    {"RandomNormal", drawn<normal>, 0, "dtype mean scale seed shape"},
    {"RandomNormalLike", drawn_like<normal>, 1, "dtype mean scale seed"},
    {"RandomUniform", drawn<uniform>, 0, "dtype high low seed shape"},
    {"RandomUniformLike", drawn_like<uniform>, 1, "dtype high low seed"},
};

}  // namespace

Operators random_operators() { return random_table; }

}  // namespace ingot::onnx
