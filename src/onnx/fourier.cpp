#include "onnx/fourier.hpp"

#include "onnx/control.hpp"
#include "onnx/scope.hpp"

// A short transform is a product with its matrix. A long one is made of short ones, since that matrix grows with the
// square of the length. Signals here are [batch, samples, 1 or 2].
namespace ingot::onnx {
namespace {

constexpr int64_t longest_by_matrix = 2048;
constexpr int64_t largest_radix = 64;

/// The points of the unit circle that are `steps` / `period` turns along it, with a last axis for the two parts.
Value roots_of_unity(Value steps, const Dim& period, bool inverse, DType dtype) {
  // Whole turns are dropped exactly, before anything is rounded.
  const Value turns = cast(steps % size_like(steps, period), DType::f64);
  const Value angle = turns * (inverse ? full_turn : -full_turn) / size_like(turns, period);
  return stack({cast(apply(Function::cos, {angle}), dtype), cast(apply(Function::sin, {angle}), dtype)}, -1);
}

Value outer_steps(Graph& graph, const Dim& rows, const Dim& columns) {
  return insert_axis(iota(graph, rows), 1) * iota(graph, columns);
}

Value times_i(Value z) { return concat({-slice(z, -1, 1, 1), slice(z, -1, 0, 1)}, -1); }

/// `a` may be real.
Value complex_product(Value a, Value b) {
  return a.size(-1) == 1 ? a * b : slice(a, -1, 0, 1) * b + slice(a, -1, 1, 1) * times_i(b);
}

Value by_matrix(Value x, const Dim& length, const Dim& bins, bool inverse) {
  const Dim width = x.size(1) * x.size(2);
  const Value roots = roots_of_unity(outer_steps(graph_of(x), bins, x.size(1)), length, inverse, x.dtype());
  const Value rotations = x.size(2) == 1 ? insert_axis(roots, 2) : stack({roots, times_i(roots)}, 2);
  const Value matrix = reshape(move_axis(rotations, 3, 1), {2 * bins, width});
  return reshape(matmul_transposed(reshape(x, {x.size(0), width}), matrix), {x.size(0), bins, 2});
}

/// Cooley and Tukey's algorithm, for a whole period whose length is the product of `factors`.
// NOLINTNEXTLINE(misc-no-recursion): once for each factor
Value by_factors(Value x, std::span<const Dim> factors, bool inverse) {
  const Dim& radix = factors[0];
  if (factors.size() == 1) return by_matrix(x, radix, radix, inverse);
  const Dim& batch = x.size(0);
  const Dim rest = product(factors.subspan(1));
  const auto turned = [&](Value y, const Dim& rows, const Dim& columns) {
    const Value swapped = transpose(reshape(y, {batch, rows, columns, y.size(-1)}), {0, 2, 1, 3});
    return reshape(swapped, {batch * columns, rows, y.size(-1)});
  };
  const Value twiddles = roots_of_unity(outer_steps(graph_of(x), rest, radix), radix * rest, inverse, x.dtype());
  const Value columns = reshape(by_matrix(turned(x, radix, rest), radix, radix, inverse), {batch, rest, radix, 2});
  const Value rows = by_factors(turned(complex_product(columns, twiddles), rest, radix), factors.subspan(1), inverse);
  return reshape(turned(rows, radix, rest), {batch, radix * rest, 2});
}

/// Bluestein's algorithm, for any length: a convolution with a chirp, by transforms of a length that has small factors.
Value by_convolution(Value x, const Dim& length, const Dim& bins, bool inverse) {
  Graph& graph = graph_of(x);
  const Shape factors = {largest_radix, largest_radix, ceil_div(x.size(1) + bins, largest_radix * largest_radix)};
  const Dim period = product(factors);
  const auto chirp = [&](Value place, bool backward) {
    return roots_of_unity(place * place, 2 * length, backward, x.dtype());
  };
  const Value place = iota(graph, period);
  const Value distance = select(less(place, size_like(place, bins)), place, size_like(place, period) - place);
  const Value filter = by_factors(insert_axis(chirp(distance, !inverse), 0), factors, false) / size_like(x, period);
  const Value signal = resized(complex_product(x, chirp(iota(graph, x.size(1)), inverse)), 1, period);
  const Value convolved = by_factors(complex_product(by_factors(signal, factors, false), filter), factors, true);
  return complex_product(slice(convolved, 1, 0, bins), chirp(iota(graph, bins), inverse));
}

/// Lengths that a matrix can transform, whose product is `length`. Empty if there are none.
Shape short_factors(int64_t length) {
  Shape factors;
  for (int64_t radix = largest_radix; radix > 1; --radix) {
    for (; length > largest_radix && length % radix == 0; length /= radix) factors.emplace_back(radix);
  }
  return length <= longest_by_matrix ? joined(factors, {length}) : Shape();
}

Value long_transform(Value x, const Dim& length, const Dim& bins, bool inverse) {
  const Shape factors = length.is_constant() ? short_factors(length.constant()) : Shape();
  const Value y = factors.empty()
                      ? by_convolution(at_least_f32(x), length, bins, inverse)
                      : slice(by_factors(resized(at_least_f32(x), 1, length), factors, inverse), 1, 0, bins);
  return cast(y, x.dtype());
}

}  // namespace

Value fourier_sums(Call& in, Value x, const Dim& length, const Dim& bins, bool inverse) {
  const int64_t parts = x.size(-1).constant();
  require(parts == 1 || parts == 2, "the last axis must be 1 if real or 2 if complex, but found {}", x.type());
  const Shape batch = sizes_between(x, 0, x.rank() - 2);
  x = reshape(x, {product(batch), x.size(-2), x.size(-1)});
  // Memory is set aside for both branches, so each must be small when the other is taken.
  const Dim is_long = min(max(length - longest_by_matrix, 0), 1);
  const auto if_long = [&](Scope& scope) {
    const Value signals = slice(scope.capture(x), 0, 0, is_long * x.size(0));
    return Values{resized(long_transform(signals, length, bins, inverse), 0, x.size(0))};
  };
  const auto if_short = [&](Scope& scope) {
    const Value signals = slice(scope.capture(x), 1, 0, min(x.size(1), longest_by_matrix));
    return Values{resized(by_matrix(signals, length, min(bins, longest_by_matrix), inverse), 1, bins)};
  };
  const Value y = choose(in, sizes(in.graph(), {is_long}, {}, DType::boolean), if_long, if_short)[0];
  return reshape(y, joined(batch, {bins, 2}));
}

}  // namespace ingot::onnx
