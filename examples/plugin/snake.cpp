// A plugin with one custom operator: Snake, the activation of audio codecs, y = x + sin(a x)^2 / a, with an `a` for
// each channel.
//
//   c++ -shared -fPIC snake.cpp $(pkg-config --cflags --libs ingot) -o libsnake.so
//   ingot run model.onnx --plugin libsnake.so --input x.npy
#include <cmath>
#include <ingot/operators.hpp>

namespace {

constexpr int threads = 256;

constexpr const char* source = R"(
__device__ void kernel(const float* x, const float* a, float* y, long long count, long long channels, long long length) {
  const long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float frequency = a[i / length % channels];
  const float wave = sinf(frequency * x[i]);
  y[i] = x[i] + wave * wave / frequency;
})";

void rule(ingot::Rule& node) {
  const ingot::Extents x = node.shape(0);
  if (node.input_count() != 2 || node.input(0).type() != INGOT_FLOAT32 || node.input(1).type() != INGOT_FLOAT32 ||
      x.size() != 3) {
    throw std::invalid_argument("expected float32 x[batch, channels, length] and a[channels]");
  }
  node.require_equal(node.count(1), x[1], "there must be one frequency for each channel");
  node.add_output(INGOT_FLOAT32, x);
  node.set_kernel(source, ceil_div(node.count(0), threads), threads, {node.count(0), x[1], x[2]});
}

void on_host(const ingot::Call& call) {
  const ingot::Shape shape = call.input(0).shape();
  const float* x = call.input(0).data<float>();
  const float* a = call.input(1).data<float>();
  float* y = call.output(0).data<float>();
  for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; ++i) {
    const float frequency = a[i / shape[2] % shape[1]];
    const float wave = std::sin(frequency * x[i]);
    y[i] = x[i] + wave * wave / frequency;
  }
}

}  // namespace

const char* ingot_plugin_init() try {
  register_operator(ingot::Operator("com.example", "Snake", rule).host(on_host));
  return nullptr;
} catch (const ingot::Error&) {
  return ingot_last_error();
}
