#include "engine/checks.hpp"

#include <cmath>

#include "backends/registry.hpp"
#include "graph/text_form.hpp"
#include "reference/reference.hpp"

namespace ingot {

constexpr std::string_view two_layers = R"(
  x = input("x", f32[n, 8])
  w1 = constant(f32[16, 8])
  w2 = constant(f32[4, 16])
  a = matmul(x, w1)
  b = tanh(a)
  c = matmul(b, w2)
  y = softmax(c, axis=1)
  output("y", y))";

Tensor floats(const Ints& shape, const std::vector<double>& values) {
  return Tensor::from_numbers(DType::f32, shape, values);
}

Tensor ramp(const Ints& shape) {
  Tensor tensor(DType::f32, shape);
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_number(i, std::sin(static_cast<double>(i + tensor.count())));
  return tensor;
}

Tensor number(DType dtype, int64_t value) { return Tensor::from_integers(dtype, {}, {&value, 1}); }

std::vector<double> numbers_in(const Tensor& tensor) {
  std::vector<double> numbers(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) numbers[i] = tensor.number(i);
  return numbers;
}

Engine engine_on(const std::shared_ptr<Device>& device, std::string_view source, const BuildOptions& options,
                 const Log& log) {
  return Engine::build(*parse_graph(source), device, options, log);
}

std::string bytes_of(const Engine& engine) {
  std::string bytes;
  engine.write([&](auto piece) { bytes.append(reinterpret_cast<const char*>(piece.data()), piece.size()); });
  return bytes;
}

SharedBytes borrow(std::string_view bytes) { return {nullptr, std::as_bytes(std::span(bytes))}; }

void expect_near(const std::vector<Tensor>& found, const std::vector<Tensor>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    SCOPED_TRACE(text("output {}", i));
    ASSERT_EQ(to_string(found[i].type()), to_string(expected[i].type()));
    EXPECT_THAT(numbers_in(found[i]), ::testing::Pointwise(::testing::DoubleNear(1e-5), numbers_in(expected[i])));
  }
}

std::vector<Tensor> reference_results(std::string_view source, const std::vector<Tensor>& inputs) {
  return reference::evaluate(*parse_graph(source), inputs);
}

void expect_runs_everywhere(std::string_view source, const std::vector<std::vector<Tensor>>& runs,
                            const std::string& declined) {
  const auto choosy = std::make_shared<FakeDevice>();
  choosy->settings = {"choosy", {declined}};
  const std::vector<std::shared_ptr<Device>> devices = {open_device({"cpu"}, {}), std::make_shared<FakeDevice>(),
                                                        choosy};
  for (const std::shared_ptr<Device>& device : devices) {
    SCOPED_TRACE(device->description());
    const Engine built = engine_on(device, source);
    for (const Engine& engine : {built, Engine::load(borrow(bytes_of(built)), device, {.replan = false})}) {
      Context context(engine);
      for (const std::vector<Tensor>& inputs : runs)
        expect_near(context.run(inputs), reference_results(source, inputs));
    }
  }
}

Log LogBook::log() {
  return {[this](Severity severity, const std::string& line) {
    if (severity != Severity::verbose) lines.push_back(line);
  }};
}

}  // namespace ingot
