#include "gpu.hpp"

#include <dlfcn.h>

#include "descriptions.hpp"

namespace nvinfer1::library {
namespace {

template <typename... Arguments>
int call_in(void* library, const char* name, Arguments... arguments) {
  constexpr int not_found = 500;
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function ? function(arguments...) : not_found;
}

/// Whether a driver that Ingot refuses might still give the program a GPU.
bool may_have_gpu() {
  constexpr int stub_library = 34;
  constexpr int no_device = 100;
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  const int status = library ? call_in(library, "cuInit", 0U) : no_device;
  return status != stub_library && status != no_device;
}

/// Null if there is no GPU.
void* open_driver() {
  std::string path;
  try {
    path = read_driver_path(ingot::detail::make_string(ingot_system_describe_driver));
  } catch (const ingot::Error&) {
    if (may_have_gpu()) throw;
  }
  if (path.empty()) return nullptr;
  void* library = dlopen(path.c_str(), RTLD_NOW);
  require(library, "cannot open the NVIDIA driver ", path);
  return library;
}

void* driver() {
  static void* const library = open_driver();
  return library;
}

template <typename... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const int status = call_in(driver(), name, arguments...);
  if (status == 0) return;
  const char* reason = nullptr;
  call_in(driver(), "cuGetErrorString", status, &reason);
  throw ingot::Error(INGOT_ERROR_DEVICE, text(name, " failed: ", or_empty(reason), " (", status, ')'));
}

class CurrentContext {
 public:
  explicit CurrentContext(void* context) { call_driver("cuCtxPushCurrent_v2", context); }
  ~CurrentContext() {
    void* popped = nullptr;
    call_in(driver(), "cuCtxPopCurrent_v2", &popped);
  }
};

}  // namespace

std::optional<Gpu> Gpu::current() {
  if (!driver()) return std::nullopt;
  int ordinal = 0;
  // With no context yet, CUDA starts on the first.
  return Gpu(call_in(driver(), "cuCtxGetDevice", &ordinal) == 0 ? ordinal : 0);
}

Gpu::Gpu(int ordinal) : ordinal_(ordinal) {
  int device = 0;
  void* context = nullptr;
  call_driver("cuDeviceGet", &device, ordinal);
  call_driver("cuDevicePrimaryCtxRetain", &context, device);
  context_ = {context, [device](void*) { call_in(driver(), "cuDevicePrimaryCtxRelease_v2", device); }};
}

void Gpu::within(const std::function<void()>& work) const {
  const CurrentContext current(context_.get());
  work();
}

void Gpu::wait(cudaStream_t stream) const {
  within([&] { call_driver("cuStreamSynchronize", stream); });
}

void Gpu::record(cudaEvent_t event, cudaStream_t stream) const {
  within([&] { call_driver("cuEventRecord", event, stream); });
}

std::shared_ptr<void> Gpu::allocate(size_t bytes) const {
  void* memory = nullptr;
  within([&] { call_driver("cuMemAlloc_v2", &memory, std::max<size_t>(bytes, 1)); });
  return {memory, [context = context_](void* owned) { call_in(driver(), "cuMemFree_v2", owned); }};
}

void Gpu::upload(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) within([&] { call_driver("cuMemcpyHtoD_v2", to, from, bytes); });
}

void Gpu::download(void* to, const void* from, size_t bytes) const {
  if (bytes > 0) within([&] { call_driver("cuMemcpyDtoH_v2", to, from, bytes); });
}

void Gpu::copy(void* to, const void* from, size_t bytes, cudaStream_t stream) const {
  if (bytes > 0) within([&] { call_driver("cuMemcpyAsync", to, from, bytes, stream); });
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
