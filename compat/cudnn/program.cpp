#include "program.hpp"

#include <algorithm>

#include "call.hpp"

namespace ingot::cudnn {
namespace {

constexpr int64_t in_place = -1;

Engine build_engine(const Recipe& recipe, const Device& device) {
  Network network;
  recipe.add_to(network);
  Options options;
  options.device(device.ordinal() < 0 ? "cpu" : joined("cuda:", device.ordinal()));
  if (recipe.allows_tf32) options.precision("tf32");
  options.on_log([](Severity severity, const std::string& message) {
    if (severity == INGOT_LOG_WARNING) write_log({CUDNN_SEV_WARNING, current_function(), {"Warning: " + message}});
  });
  return Engine::build(network, options);
}

/// An engine takes only dense tensors, and would copy a misaligned one into memory that all streams share.
bool suits_engine(const Binding& binding) {
  return binding.layout != nullptr && binding.layout->is_dense() &&
         reinterpret_cast<uintptr_t>(binding.address) % 16 == 0;
}

bool overlap(const Binding& a, const Binding& b) {
  const auto starts_within = [](const Binding& inner, const Binding& outer) {
    return reinterpret_cast<uintptr_t>(inner.address) - reinterpret_cast<uintptr_t>(outer.address) <
           static_cast<uintptr_t>(outer.layout->spanned_bytes());
  };
  return starts_within(a, b) || starts_within(b, a);
}

/// Copies between a tensor and a dense one with the same order of axes, and never touches the tensor's gaps.
class Packer {
 public:
  enum class Direction : uint8_t { pack, unpack };

  Packer(const Layout& layout, Device& device, cudaStream_t stream) : device_(&device), stream_(stream) {
    // From the inside out, with an element's bytes as the innermost axis. Axes that continue one another are one.
    axes_.push_back({layout.element_bytes(), 1, 1});
    const Ints order = layout.memory_order();
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      const int64_t size = layout.sizes[*axis];
      const int64_t pitch = layout.strides[*axis] * layout.element_bytes();
      Axis& inner = axes_.back();
      if (size == 1 || pitch == inner.size * inner.pitch) {
        inner.size *= size;
      } else {
        axes_.push_back({size, pitch, inner.size * inner.dense_pitch});
      }
    }
    if (axes_.size() == 1) axes_.push_back({1, 0, 0});
  }

  void copy(Direction direction, std::byte* tensor, std::byte* dense) {
    copy(direction, tensor, dense, axes_.size() - 1);
  }

 private:
  struct Axis {
    int64_t size;
    int64_t pitch;
    int64_t dense_pitch;
  };

  void copy(Direction direction, std::byte* tensor, std::byte* dense, size_t depth) {
    const auto& [size, pitch, dense_pitch] = axes_[depth];
    if (depth > 1) {
      for (int64_t i = 0; i < size; ++i) copy(direction, tensor + i * pitch, dense + i * dense_pitch, depth - 1);
      return;
    }
    Rows to = {dense, dense_pitch};
    Rows from = {tensor, pitch};
    if (direction == Direction::unpack) std::swap(to, from);
    device_->copy(to, from, axes_[0].size, size, stream_);
  }

  Device* device_;
  cudaStream_t stream_;
  std::vector<Axis> axes_;
};

/// One run's working memory: the arena, and then a place for each operand that the engine cannot use where it lies.
struct Scratch {
  Scratch(const Formula& formula, int64_t arena_bytes) {
    take(arena_bytes);
    for (const Binding& input : formula.inputs()) {
      const int64_t size = input.layout != nullptr ? input.layout->packed_bytes() : int64_t{sizeof(float)};
      inputs.push_back(suits_engine(input) ? in_place : take(size));
    }
    for (const Binding& output : formula.outputs()) {
      bool is_usable = suits_engine(output);
      for (size_t i = 0; i < inputs.size() && is_usable; ++i) {
        is_usable = inputs[i] != in_place || !overlap(output, formula.inputs()[i]);
      }
      outputs.push_back(is_usable ? in_place : take(output.layout->packed_bytes()));
    }
  }

  int64_t take(int64_t size) {
    return std::exchange(bytes, bytes + (size + Device::alignment - 1) / Device::alignment * Device::alignment);
  }

  int64_t bytes = 0;
  Ints inputs;
  Ints outputs;
};

}  // namespace

Program::Program(const Recipe& recipe, const Device& device)
    : context_(build_engine(recipe, device)), arena_bytes_(static_cast<int64_t>(context_.arena_bytes())) {}

void Program::run(const Formula& formula, Device& device, cudaStream_t stream) {
  const Scratch scratch(formula, arena_bytes_);
  const std::shared_ptr<std::byte> memory = scratch.bytes > 0 ? device.borrow(scratch.bytes, stream) : nullptr;
  if (arena_bytes_ > 0) context_.set_arena(memory.get(), arena_bytes_);
  const auto place = [&](const Binding& binding, int64_t offset) {
    return offset == in_place ? binding.address : memory.get() + offset;
  };

  std::vector<const void*> inputs;
  for (const Binding& input : formula.inputs()) {
    std::byte* address = place(input, scratch.inputs[inputs.size()]);
    if (input.layout == nullptr) {
      device.set(address, input.factor, stream);
    } else if (address != input.address) {
      Packer(*input.layout, device, stream).copy(Packer::Direction::pack, input.address, address);
    }
    inputs.push_back(address);
  }
  std::vector<void*> outputs;
  for (const Binding& output : formula.outputs()) outputs.push_back(place(output, scratch.outputs[outputs.size()]));

  context_.enqueue(inputs, outputs, stream);

  for (size_t i = 0; i < outputs.size(); ++i) {
    const Binding& output = formula.outputs()[i];
    if (outputs[i] == output.address) continue;
    Packer(*output.layout, device, stream)
        .copy(Packer::Direction::unpack, output.address, static_cast<std::byte*>(outputs[i]));
  }
}

}  // namespace ingot::cudnn
