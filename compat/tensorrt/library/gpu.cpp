#include "gpu.hpp"

#include "has_gpu.hpp"

namespace nvinfer1::library {
namespace {

using ingot::cuda::DriverApi;

}  // namespace

std::optional<Gpu> Gpu::current() {
  static const bool exists = ingot::cuda::has_gpu();
  return exists ? std::optional(Gpu(ingot::cuda::PrimaryContext::current())) : std::nullopt;
}

void Gpu::within(const std::function<void()>& work) const {
  const ingot::cuda::PrimaryContext::Scope scope(context_);
  work();
}

void Gpu::wait(cudaStream_t stream) const { context_.call(&DriverApi::cuStreamSynchronize, stream); }

void Gpu::record(cudaEvent_t event, cudaStream_t stream) const {
  context_.call(&DriverApi::cuEventRecord, event, stream);
}

void Gpu::upload(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) context_.call(&DriverApi::cuMemcpyHtoD_v2, to, from, bytes);
}

void Gpu::download(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) context_.call(&DriverApi::cuMemcpyDtoH_v2, to, from, bytes);
}

void Gpu::copy(void* to, const void* from, size_t bytes, cudaStream_t stream) const {
  if (bytes > 0) context_.call(&DriverApi::cuMemcpyAsync, to, from, bytes, stream);
}

ingot::Tensor read_buffer(const std::optional<Gpu>& gpu, ingot::DataType type, const Shape& shape, const void* buffer) {
  const ingot::Tensor tensor(type, shape, gpu ? nullptr : buffer);
  if (gpu) gpu->download(tensor.data(), buffer, tensor.bytes());
  return tensor;
}

ingot::Options device_options(const std::optional<Gpu>& gpu, const detail::Fallible& owner, IGpuAllocator* allocator) {
  ingot::Options options;
  const ingot::Options::Log log = log_of(owner);
  options.device(gpu ? gpu->name() : "cpu").on_log(log);
  if (!gpu) log(INGOT_LOG_INFO, "There is no GPU, so Ingot uses the CPU and host pointers");
  if (allocator) {
    options.allocator(
        [](void* user, size_t bytes) { return static_cast<IGpuAllocator*>(user)->allocate(bytes, 256, 0); },
        [](void* user, void* memory, size_t) { static_cast<IGpuAllocator*>(user)->deallocate(memory); }, allocator);
  }
  return options;
}

}  // namespace nvinfer1::library
