#pragma once

#include "common.hpp"
#include "cuda_client.hpp"

namespace nvinfer1::library {

/// What a program's own CUDA calls would do, in a GPU's primary context.
class Gpu {
 public:
  /// The GPU that this thread's CUDA calls go to, or none if the machine has none. A program that has a GPU passes
  /// pointers into it, so if the driver is there but unusable this throws with the cure.
  static std::optional<Gpu> current();

  /// As Ingot names it.
  std::string name() const { return text("cuda:", context_.ordinal()); }

  /// Calls `work` with the context current.
  void within(const std::function<void()>& work) const;
  void wait(cudaStream_t stream) const;
  void record(cudaEvent_t event, cudaStream_t stream) const;
  std::shared_ptr<void> allocate(size_t bytes) const { return context_.allocate(bytes); }
  void upload(void* to, const void* from, size_t bytes) const;
  void download(void* to, const void* from, size_t bytes) const;
  /// In the stream's order. Either side may be the host's.
  void copy(void* to, const void* from, size_t bytes, cudaStream_t stream) const;

 private:
  explicit Gpu(ingot::cuda::PrimaryContext context) : context_(std::move(context)) {}

  ingot::cuda::PrimaryContext context_;
};

/// A copy of one of the program's buffers.
ingot::Tensor read_buffer(const std::optional<Gpu>& gpu, ingot::DataType type, const Shape& shape, const void* buffer);

/// For that GPU or else the CPU, with logs going to the owner's logger. The allocator may be null.
ingot::Options device_options(const std::optional<Gpu>& gpu, const detail::Fallible& owner, IGpuAllocator* allocator);

}  // namespace nvinfer1::library
