// Deep networks over a signal[batch, length, channels] whose layers pad, stride and crop the length, as WaveNet, U-Net
// and Swin do. Each layer's sizes are written in terms of the last one's, several times over.
#include "graph/ops/matrix.hpp"
#include "random/draws.hpp"
#include "random/generator.hpp"

namespace ingot::testing {
namespace {

constexpr int64_t signal_channels = 2;

Value padded_by(Value x, const Dim& before, const Dim& after) { return pad(x, {0, before, 0}, {0, after, 0}); }

Value unpadded_convolution(Draws& draws, Value x, int64_t taps, int64_t stride) {
  const Window window = {{taps}, {stride}, {1}, {0}, {max(floor_div(x.size(1) - taps, stride) + 1, 0)}};
  return tanh(add_op(ops::Conv{window}, {x, draws.numbers({signal_channels, taps, signal_channels}, -0.3, 0.3)}));
}

/// The mean of two signals, as far as both go.
Value cropped_mean(Value a, Value b) {
  const Dim length = min(a.size(1), b.size(1));
  return (slice(a, 1, 0, length) + slice(b, 1, 0, length)) * 0.5;
}

Value residual_layer(Draws& draws, Value x) {
  const int64_t taps = draws.between(2, 4);
  return cropped_mean(x, unpadded_convolution(draws, padded_by(x, taps - 1, draws.below(2)), taps, 1));
}

Value windowed_layer(Draws& draws, Value x) {
  const int64_t size = draws.between(2, 7);
  const Value whole = padded_by(x, 0, floor_mod(size - floor_mod(x.size(1), size), size));
  const Value windows = reshape(whole, {x.size(0), floor_div(whole.size(1), size), size, signal_channels});
  return cropped_mean(x, reshape(add_op(ops::Softmax{2}, {windows}), whole.shape()));
}

/// Rounds the length to a multiple of the stride, and never to 0.
Value resampled_layer(Draws& draws, Value x) {
  const int64_t stride = draws.between(2, 3);
  const Value coarse = unpadded_convolution(draws, padded_by(x, 0, stride - 1), stride, stride);
  const Value fine = gather(coarse, iota(*x.node->graph, coarse.size(1) * stride) / static_cast<double>(stride), 1);
  const Dim extra = fine.size(1) - x.size(1);
  return cropped_mean(padded_by(x, floor_div(extra, 2), draws.below(2)), fine);
}

}  // namespace

GraphPtr random_deep_graph(uint64_t seed, int layers) {
  const auto graph = std::make_shared<Graph>();
  Draws draws(*graph, seed);
  Value x = graph->add_input("x", {DType::f32, {Dim::symbol("a"), Dim::symbol("b"), signal_channels}});
  for (int layer = 0; layer < layers; ++layer) {
    x = draws.one_of({residual_layer, windowed_layer, resampled_layer})(draws, x);
  }
  graph->add_output("y", x);
  return graph;
}

}  // namespace ingot::testing
