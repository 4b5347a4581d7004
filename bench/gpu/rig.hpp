#pragma once

#include <algorithm>
#include <cstdio>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "engine/runtime/context.hpp"

namespace ingot::bench {

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

inline void report(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

/// A context with its buffers on the device. Floats lie in [-1, 1], and integers in [0, `integer_limit`).
class Rig {
 public:
  Rig(const Engine& engine, const std::vector<Ints>& shapes, int64_t integer_limit)
      : device_(*engine.device()), context_(engine) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      context_.set_input_shape(i, shapes[i]);
      const Type type = {engine.inputs()[i].type.dtype, to_shape(shapes[i])};
      inputs_.push_back(allocate(type));
      fill(buffers_.back().get(), type, integer_limit);
    }
    for (size_t i = 0; i < engine.outputs().size(); ++i) {
      outputs_.push_back(allocate({engine.outputs()[i].type.dtype, to_shape(context_.output_shape(i))}));
    }
  }

  void enqueue(Stream stream = nullptr) { context_.enqueue(inputs_, outputs_, stream); }

  double milliseconds(int repeats = 50) {
    for (int warm_up = 0; warm_up < 5; ++warm_up) enqueue();
    return median(device_.time([&] { enqueue(); }, repeats, nullptr));
  }

  std::vector<KernelDescription> kernels() { return context_.kernels(); }

 private:
  void* allocate(const Type& type) { return buffers_.emplace_back(device_.allocate(type.bytes().constant())).get(); }

  /// Zeros would run faster than real data, as they draw less power.
  void fill(void* buffer, const Type& type, int64_t integer_limit) {
    const Tensor noise(type.dtype, {std::min<int64_t>(type.count().constant(), 1 << 18)});
    for (int64_t i = 0; i < noise.count(); ++i) {
      const auto draw = static_cast<double>(hash_combine(1, i) % (is_float(type.dtype) ? 2048 : integer_limit));
      noise.set_number(i, is_float(type.dtype) ? draw / 1024 - 1 : draw);
    }
    auto* start = static_cast<std::byte*>(buffer);
    const int64_t bytes = type.bytes().constant();
    device_.copy(start, noise.bytes().data(), std::ssize(noise.bytes()), CopyKind::to_device, nullptr);
    for (int64_t done = std::ssize(noise.bytes()); done < bytes; done *= 2) {
      device_.copy(start + done, start, std::min(done, bytes - done), CopyKind::within_device, nullptr);
    }
  }

  Device& device_;
  std::vector<std::shared_ptr<void>> buffers_;
  Context context_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace ingot::bench
