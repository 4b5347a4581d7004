#include "backends/registry.hpp"
#include "measurements.hpp"
#include "onnx/network.hpp"
#include "rig.hpp"

namespace ingot::bench {
namespace {

constexpr int64_t table_rows = 131072;

struct Operator {
  std::string label;
  std::string type;
  Ints shape;
  Attributes attributes;
  /// A constant, or else the shape of some indices, for the next operand.
  std::vector<Tensor> constants;
  Ints indices;
};

std::vector<Operator> operators() {
  const auto axes = [](const Ints& list) {
    return std::vector{Tensor::from_integers(DType::i64, {std::ssize(list)}, list)};
  };
  const std::vector doubled = {Tensor(), Tensor::from_numbers(DType::f32, {4}, std::vector<double>{1, 1, 2, 2})};
  const Ints matrix = {table_rows, 1024};
  const Ints images = {64, 128, 128, 128};
  const Ints small_images = {64, 128, 64, 64};
  return {
      {"transpose a matrix", "Transpose", matrix, {{"perm", Ints{1, 0}}}},
      {"transpose to channels-last", "Transpose", images, {{"perm", Ints{0, 2, 3, 1}}}},
      {"transpose heads", "Transpose", {128, 1024, 16, 64}, {{"perm", Ints{0, 2, 1, 3}}}},
      {"sum rows", "ReduceSum", matrix, {}, axes({1})},
      {"sum columns", "ReduceSum", matrix, {}, axes({0})},
      {"mean of channels", "ReduceMean", images, {}, axes({1})},
      {"max of everything", "ReduceMax", matrix},
      {"arg max of rows", "ArgMax", matrix, {{"axis", int64_t{1}}}},
      {"softmax of rows", "Softmax", matrix},
      {"softmax of long rows", "Softmax", {4096, 32000}},
      {"softmax of channels", "Softmax", {128, 21, 224, 224}, {{"axis", int64_t{1}}}},
      {"resize, nearest", "Resize", small_images, {}, doubled},
      {"resize, linear", "Resize", small_images, {{"mode", std::string("linear")}}, doubled},
      {"gather rows", "Gather", matrix, {}, {}, {table_rows}},
  };
}

double copy_bytes_per_ms(Device& device) {
  constexpr int64_t bytes = int64_t{512} << 20;
  const auto from = device.allocate(bytes);
  const auto to = device.allocate(bytes);
  const auto copy = [&] { device.copy(to.get(), from.get(), bytes, CopyKind::within_device, nullptr); };
  return 2 * bytes / median(device.time(copy, 20, nullptr));
}

double bytes_per_ms(const Operator& op, DType dtype, const std::shared_ptr<Device>& device, std::string& tactics) {
  Network network;
  Values operands = {network.add_input("x", {dtype, to_shape(op.shape)})};
  for (const Tensor& constant : op.constants) operands.push_back(network.add_constant("", constant));
  if (!op.indices.empty()) operands.push_back(network.add_input("indices", {DType::i64, to_shape(op.indices)}));
  const Value result = network.add(op.type, operands, op.attributes)[0];
  network.mark_output("y", result);

  const Engine engine = Engine::build(*network.graph(), device, {});
  Rig rig(engine, engine.default_shapes(), table_rows);
  for (const KernelDescription& kernel : rig.kernels()) tactics += (tactics.empty() ? "" : "; ") + kernel.tactic;
  return static_cast<double>((operands[0].type().bytes() + result.type().bytes()).constant()) / rig.milliseconds(20);
}

}  // namespace

void measure_bandwidth() {
  const std::shared_ptr<Device> device = open_device({"cuda"}, {});
  const double copy = copy_bytes_per_ms(*device);
  report(text("{} copies {:.0f} GB/s", device->description(), copy / 1e6));
  for (const Operator& op : operators()) {
    for (const DType dtype : {DType::f16, DType::f32}) {
      std::string tactics;
      const double share = bytes_per_ms(op, dtype, device, tactics) / copy;
      report(text("{:28} {} {:4.0f}%  {}", op.label, dtype, 100 * share, tactics));
    }
  }
}

}  // namespace ingot::bench
