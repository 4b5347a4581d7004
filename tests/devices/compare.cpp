#include "devices/compare.hpp"

#include <algorithm>
#include <cmath>

namespace ingot::cases {
namespace {

constexpr int64_t guard_size = 512;
constexpr std::byte guard_byte{0xff};

class GuardedBuffer {
 public:
  GuardedBuffer(Device& device, Tensor tensor, bool is_input) : device_(&device), tensor_(std::move(tensor)) {
    std::vector<std::byte> image(total_size(), guard_byte);
    if (is_input) std::ranges::copy(tensor_.bytes(), image.begin() + guard_size);
    memory_ = device.allocate(total_size());
    device.copy(memory_.get(), image.data(), total_size(), CopyKind::to_device, nullptr);
  }

  void* data() const { return static_cast<std::byte*>(memory_.get()) + guard_size; }

  Tensor read() const {
    std::vector<std::byte> image(total_size());
    device_->copy(image.data(), memory_.get(), total_size(), CopyKind::to_host, nullptr);
    require(std::count(image.begin(), image.begin() + guard_size, guard_byte) == guard_size &&
                std::count(image.end() - guard_size, image.end(), guard_byte) == guard_size,
            "something was written outside the output {}", tensor_.type());
    std::copy(image.begin() + guard_size, image.end() - guard_size, tensor_.bytes().begin());
    return tensor_;
  }

 private:
  int64_t total_size() const { return std::ssize(tensor_.bytes()) + 2 * guard_size; }

  Device* device_;
  Tensor tensor_;
  std::shared_ptr<void> memory_;
};

}  // namespace

std::vector<Tensor> run_guarded(Context& context, const std::vector<Tensor>& inputs) {
  const Engine& engine = context.engine();
  Device& device = *engine.device();
  std::vector<GuardedBuffer> sources;
  std::vector<const void*> addresses;
  for (const Tensor& input : inputs) {
    context.set_input_shape(sources.size(), input.shape());
    addresses.push_back(sources.emplace_back(device, input, true).data());
  }

  std::map<size_t, GuardedBuffer> targets;
  const auto allocate = [&](size_t output, const Ints& shape, int64_t /*bytes*/) {
    const Tensor tensor(engine.outputs()[output].type.dtype, shape);
    return targets.try_emplace(output, device, tensor, false).first->second.data();
  };
  context.enqueue(addresses, std::vector<void*>(engine.outputs().size()), nullptr, allocate);
  device.synchronize(nullptr);

  std::vector<Tensor> outputs;
  for (size_t output = 0; output < engine.outputs().size(); ++output) outputs.push_back(targets.at(output).read());
  return outputs;
}

void require_close(const Tensor& found, const Tensor& expected, double tolerance) {
  require(found.type() == expected.type(), "expected {}, but found {}", expected.type(), found.type());
  double error = 0;
  double norm = 0;
  double largest = 0;
  double worst = 0;
  int64_t worst_place = 0;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double a = found.number(i);
    const double b = expected.number(i);
    if (!is_float(expected.dtype()) || !std::isfinite(a) || !std::isfinite(b)) {
      const bool same = is_float(expected.dtype()) ? a == b || (std::isnan(a) && std::isnan(b))
                                                   : found.integer(i) == expected.integer(i);
      require(same, "element {} of {} should be {}, but is {}", i, expected.type(), b, a);
      continue;
    }
    error += (a - b) * (a - b);
    norm += b * b;
    largest = std::max(largest, std::abs(b));
    if (std::abs(a - b) > worst) std::tie(worst, worst_place) = std::pair(std::abs(a - b), i);
  }
  if (std::sqrt(error) <= tolerance * std::sqrt(norm) && worst <= 4 * tolerance * largest) return;
  fail(Fault::invalid, "the relative error of {} is {:.2g}, and {} is allowed; element {} should be {}, but is {}",
       expected.type(), std::sqrt(error / norm), tolerance, worst_place, expected.number(worst_place),
       found.number(worst_place));
}

}  // namespace ingot::cases
