// Turns a strided transposed convolution into plain ones: the sub-pixel convolution of Shi and others, 2016.
#include <algorithm>

#include "cuda/lowering/rules.hpp"
#include "graph/build.hpp"
#include "graph/integer.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

/// A plain convolution that computes some of the phases.
struct Phases {
  Window window;
  /// The input; weights[phases..., filters, taps..., channels]; and any bias and scale, [filters].
  Values operands;

  int64_t axes() const { return std::ssize(window.taps); }

  /// [batch, cells..., phases..., filters]
  Value convolve() const {
    const Shape& sizes = operands[1].shape();
    const Shape outputs(sizes.begin(), sizes.begin() + axes() + 1);
    Shape shape = window.output;
    shape.insert(shape.begin(), operands[0].size(0));
    shape.insert(shape.end(), outputs.begin(), outputs.end());
    if (std::ranges::count(window.taps, 0) > 0) {
      return broadcast(operands.size() > 2 ? cast(operands[2], operands[0].dtype())
                                           : scalar(*operands[0].node->graph, operands[0].dtype(), 0),
                       shape);
    }
    Values plain = operands;
    Shape weights(sizes.begin() + axes(), sizes.end());
    weights.front() = product(outputs);
    plain[1] = reshape(plain[1], weights);
    for (Value& per_filter : std::span(plain).subspan(2)) {
      per_filter = reshape(broadcast(raise_rank(per_filter, axes() + 1), outputs), {weights.front()});
    }
    return reshape(add_op(ops::Conv{window}, plain), shape);
  }

  /// The same, without the zero taps that fill the window, which would spread a NaN to places that do not depend on it.
  /// Along each axis, the phases from `whole[axis]` on start with one.
  Value convolve_exactly(const Ints& whole, int64_t axis = 0) const {
    if (axis == axes()) return convolve();
    const Value weights = operands[1];
    if (weights.size(axis) == whole[axis]) return convolve_exactly(whole, axis + 1);
    Phases longer = *this;
    longer.operands[1] = slice(weights, axis, 0, whole[axis]);
    Phases shorter = *this;
    shorter.window.taps[axis] -= 1;
    shorter.window.pads[axis] = window.pads[axis] - 1;
    shorter.operands[1] = slice(slice(weights, axis, whole[axis], weights.size(axis) - whole[axis]), axes() + 1 + axis,
                                1, shorter.window.taps[axis]);
    return concat({longer.convolve_exactly(whole, axis + 1), shorter.convolve_exactly(whole, axis + 1)},
                  1 + axes() + axis);
  }
};

/// From [filters, taps..., channels] to [phases..., filters, taps of a phase..., channels], with the taps reversed.
Value weights_by_phase(Value weights, const Ints& strides, const Ints& taps) {
  const auto axes = std::ssize(strides);
  Shape after(weights.rank(), 0);
  Shape blocked = {weights.size(0)};
  Ints order(2 * axes + 2);
  for (int64_t axis = 0; axis < axes; ++axis) {
    after[axis + 1] = Dim(taps[axis] * strides[axis]) - weights.size(axis + 1);
    blocked.insert(blocked.end(), {taps[axis], strides[axis]});
    order[axis] = 2 * axis + 2;
    order[axes + 1 + axis] = 2 * axis + 1;
  }
  blocked.push_back(weights.size(-1));
  order.back() = 2 * axes + 1;
  weights = transpose(reshape(pad(weights, Shape(weights.rank(), 0), after), blocked), order);
  for (int64_t axis = 0; axis < axes; ++axis) weights = slice(weights, axes + 1 + axis, taps[axis] - 1, taps[axis], -1);
  return weights;
}

/// From [batch, cells..., phases..., filters] to [batch, spatial..., filters].
Value interleave_phases(Value x) {
  const int64_t axes = x.rank() / 2 - 1;
  Shape result = {x.size(0)};
  Ints order = {0};
  for (int64_t axis = 1; axis <= axes; ++axis) {
    result.push_back(x.size(axis) * x.size(axes + axis));
    order.insert(order.end(), {axis, axes + axis});
  }
  result.push_back(x.size(-1));
  order.push_back(2 * axes + 1);
  return reshape(transpose(x, order), result);
}

}  // namespace

Value split_into_phases(Value result, const Uses& /*uses*/) {
  const auto* conv = result.as<ops::Conv>();
  if (conv == nullptr || !conv->transposed || conv->groups != 1) return {};
  const Window& given = conv->window;
  const auto axes = std::ssize(given.taps);
  const auto is_negative = [](const Dim& pad) { return !known_at_most(0, pad); };
  if (given.dilations != Ints(axes, 1) || std::ranges::any_of(given.pads, is_negative)) return {};

  Phases phases = {{{}, given.dilations, given.dilations}, result.node->inputs};
  Window& window = phases.window;
  Ints whole;
  for (int64_t axis = 0; axis < axes; ++axis) {
    window.taps.push_back(divide_up(given.taps[axis], given.strides[axis]));
    window.pads.emplace_back(window.taps[axis] - 1);
    window.output.push_back(ceil_div(given.output[axis] + given.pads[axis], given.strides[axis]));
    whole.push_back(given.taps[axis] - (window.taps[axis] - 1) * given.strides[axis]);
  }
  phases.operands[1] = weights_by_phase(phases.operands[1], given.strides, window.taps);

  // Quantised values are finite, and one kernel is cheaper than several.
  const bool pads_taps = is_quantized_gemm(*result.node);
  Value phased = interleave_phases(pads_taps ? phases.convolve() : phases.convolve_exactly(whole));
  for (int64_t axis = 0; axis < axes; ++axis) phased = slice(phased, axis + 1, given.pads[axis], given.output[axis]);
  return phased;
}

}  // namespace ingot::cuda
