#include <bit>
#include <numbers>

#include "onnx/operators.hpp"
#include "onnx/scope.hpp"

// An engine gives the same bits on every run, so each number is a hash of its place and the node's seed.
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
  const Value key = scrambled(scrambled(scalar(in.graph(), DType::u32, seed)) + (stream + 1));
  const Value bits =
      scrambled(apply(Function::bit_xor, scrambled(cast(iota(in.graph(), product(shape)), DType::u32)), key));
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

constexpr std::string_view same_draws = "Draws the same numbers on every run, and on every trip of a loop.";

constexpr Operator random_table[] = {
    {"Bernoulli", bernoulli, 1, "dtype seed", same_draws},
    {"Multinomial", multinomial, 1, "dtype sample_size seed", same_draws},
    {"RandomNormal", drawn<normal>, 0, "dtype mean scale seed shape", same_draws},
    {"RandomNormalLike", drawn_like<normal>, 1, "dtype mean scale seed", same_draws},
    {"RandomUniform", drawn<uniform>, 0, "dtype high low seed shape", same_draws},
    {"RandomUniformLike", drawn_like<uniform>, 1, "dtype high low seed", same_draws},
};

}  // namespace

Operators random_operators() { return random_table; }

}  // namespace ingot::onnx
