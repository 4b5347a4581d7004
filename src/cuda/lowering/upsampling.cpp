// Lets a convolution absorb the nearest-neighbour upsampling before it.
#include <algorithm>

#include "cuda/lowering/rules.hpp"
#include "graph/checks.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"

namespace ingot::cuda {
namespace {

/// Null unless `result` is a convolution of one group whose window slides one pixel at a time.
const ops::Conv* as_sliding_conv(Value result) {
  const auto* conv = result.as<ops::Conv>();
  if (conv == nullptr || conv->groups != 1 || conv->transposed) return nullptr;
  return conv->window.strides.back() == 1 && conv->window.dilations.back() == 1 ? conv : nullptr;
}

/// `count` copies of the weights, each one tap further along `axis` than the last.
Values shifted_copies(Value weights, int64_t axis, int64_t count) {
  Values copies;
  for (int64_t shift = 0; shift < count; ++shift) {
    Shape before(weights.rank(), 0);
    Shape after = before;
    before[axis] = shift;
    after[axis] = count - 1 - shift;
    copies.push_back(pad(weights, before, after));
  }
  return copies;
}

/// How often a gather repeats each element in turn, as a nearest-neighbour resize does; or 0.
int64_t repeats_of(Value gathered, const Uses& uses) {
  const Value places = gathered.input(1);
  const Dim& from = gathered.input(0).size(gathered.as<ops::Gather>()->axis);
  if (places.rank() != 1 || from == 0) return 0;
  for (int64_t repeats = 2; repeats <= 4; ++repeats) {
    if (places.size(0) != from * repeats) continue;
    if (!uses.is_fixed(places)) {
      const bool divides = is_a(Function::div, places) && scalar_of(places.input(1)) == repeats;
      return divides && places.input(0).as<ops::Iota>() ? repeats : 0;
    }
    const std::optional<Tensor> table = evaluate_constant(places);
    if (!table) return 0;
    for (int64_t i = 0; i < table->count(); ++i) {
      if (table->integer(i) != i / repeats) return 0;
    }
    return repeats;
  }
  return 0;
}

/// Whether sums of this many weights still fit their type.
bool sums_fit(Value weights, int64_t terms) {
  if (weights.dtype() != DType::f16) return true;
  const std::optional<std::vector<double>> rows = largest_of_each_row(weights);
  const auto fits = [&](double largest) { return largest * static_cast<double>(terms) <= largest_f16; };
  return rows && std::ranges::all_of(*rows, fits);
}

}  // namespace

Value absorb_upsampling(Value result, const Uses& uses) {
  // Below this depth the copy that interleaves the results costs more than the products that are saved.
  constexpr int64_t least_depth = 512;
  const ops::Conv* conv = as_sliding_conv(result);
  if (conv == nullptr || is_quantized_gemm(*result.node) || !uses.is_fixed(result.input(1))) return {};
  Window window = conv->window;
  const auto axes = std::ssize(window.taps);
  if (window.strides != Ints(axes, 1) || window.dilations != window.strides ||
      !known_at_most(least_depth, result.input(0).size(-1) * product(window.taps))) {
    return {};
  }

  Values operands = result.node->inputs;
  Value& x = operands[0];
  for (; x.as<ops::Gather>() && uses.count(x) == 1; x = x.input(0)) {
    const int64_t axis = x.as<ops::Gather>()->axis - 1;
    if (axis < 0 || axis >= axes || window.taps[axis] < 3 || window.strides[axis] > 1) break;
    const int64_t repeats = repeats_of(x, uses);
    if (repeats == 0) break;
    window.strides[axis] = repeats;
  }
  if (x == result.input(0) || !sums_fit(operands[1], product(window.strides))) return {};

  Value weights = bits_of(x.dtype()) < 32 ? cast(operands[1], DType::f32) : operands[1];
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t taps = window.taps[axis];
    window.pads[axis] = taps - 1 - window.pads[axis];
    if (!known_at_most(0, window.pads[axis])) return {};
    window.taps[axis] += window.strides[axis] - 1;
    const Values copies = shifted_copies(slice(weights, axis + 1, taps - 1, taps, -1), axis + 1, window.strides[axis]);
    weights = copies[0];
    for (const Value copy : std::span(copies).subspan(1)) weights = weights + copy;
  }
  operands[1] = cast(weights, x.dtype());
  return add_op(ops::Conv{window, 1, true}, operands);
}

}  // namespace ingot::cuda
