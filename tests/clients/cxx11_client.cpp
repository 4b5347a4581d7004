// Uses the C++ header's templates as C++11: a strided convolution, and several kinds of attribute.

#include <cstdio>
#include <ingot/ingot.hpp>

int main() try {
  ingot::Network network;
  const ingot::Value x = network.add_input("x", INGOT_FLOAT32, {"batch", 1, 2, 4});
  const ingot::Value w = network.add_constant(ingot::Tensor::of<float>({1, 1, 2, 2}, {1, 1, 1, 1}));
  const ingot::Value sums = network.add("Conv", {x, w}, {{"strides", {2, 2}}, {"auto_pad", "VALID"}, {"group", 1}});
  const ingot::Value leaky = network.add("LeakyRelu", {sums}, {{"alpha", 0.5}});
  const ingot::Value scales = network.add("Constant", {}, {{"value_floats", {1.0, 10.0}}});
  const ingot::Value offset = network.add("Constant", {}, {{"value", ingot::Tensor::of<float>({}, {1})}});
  network.add_output("y", network.add("Add", {network.add("Mul", {leaky, scales}), offset}));

  ingot::Context context(ingot::Engine::build(network, ingot::Options().device("cpu")));
  const ingot::Tensor input = ingot::Tensor::of<float>({1, 1, 2, 4}, {1, 2, -1, -2, 3, 4, -3, -4});
  return context.run({input}).at(0).values<float>() == std::vector<float>{11, -49} ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
