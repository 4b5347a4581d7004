// Builds a GRU encoder and decoder with the Network API, from weights that are kept gate by gate, and runs it.

#include <cmath>
#include <cstdio>
#include <ingot/ingot.hpp>

namespace {

using ingot::Network;
using ingot::Tensor;
using ingot::Value;

constexpr int64_t features = 4;
constexpr int64_t hidden = 8;

/// Takes the place of trained weights and real inputs: each call gives the next stretch of one sine wave.
Tensor next_values(const ingot::Shape& shape) {
  static int position = 0;
  Tensor tensor(INGOT_FLOAT32, shape);
  for (size_t index = 0; index < tensor.count(); ++index) {
    tensor.data<float>()[index] = static_cast<float>(std::sin(++position) / 2);
  }
  return tensor;
}

/// ONNX stacks the gates in the order update, reset, candidate. The concatenation is done while building.
Value stack_gates(Network& network, int64_t columns) {
  std::vector<Value> gates(3);
  for (Value& gate : gates) gate = network.add_constant(next_values({1, hidden, columns}));
  return network.add("Concat", gates, {{"axis", 1}});
}

struct Gru {
  Value every_state;
  Value last_state;
};

Gru add_gru(Network& network, const std::string& name, const Value& sequence, const Value& first_state) {
  const Value input_weights = stack_gates(network, features);
  const Value state_weights = stack_gates(network, hidden);
  const Value no_bias;
  const Value no_lengths;
  const std::vector<Value> results =
      network.add(ingot::Node("GRU", {{"hidden_size", hidden}}).name(name),
                  {sequence, input_weights, state_weights, no_bias, no_lengths, first_state}, 2);
  return {results[0], results[1]};
}

}  // namespace

int main() try {
  Network network;
  const Value source = network.add_input("source", INGOT_FLOAT32, {"source_steps", "batch", features});
  const Value target = network.add_input("target", INGOT_FLOAT32, {"target_steps", "batch", features});
  const Gru encoder = add_gru(network, "encoder", source, Value());
  network.add_output("states", add_gru(network, "decoder", target, encoder.last_state).every_state);

  ingot::Context context(ingot::Engine::build(network));
  const Tensor states = context.run({next_values({5, 1, features}), next_values({3, 1, features})}).at(0);
  for (size_t index = 0; index < states.count(); ++index) {
    std::printf("%9.6f%c", states.data<float>()[index], (index + 1) % hidden == 0 ? '\n' : ' ');
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
