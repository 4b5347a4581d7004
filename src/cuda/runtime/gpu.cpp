#include "cuda/runtime/gpu.hpp"

#include <array>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace ingot::cuda {

Gpu::Scope::Scope(const Gpu& gpu) : driver_(gpu.driver_) {
  driver_.check(driver_.cuCtxPushCurrent_v2(gpu.context_), "use the GPU's context");
  driver_.cuThreadExchangeStreamCaptureMode(&callers_mode_);
}

Gpu::Scope::~Scope() {
  driver_.cuThreadExchangeStreamCaptureMode(&callers_mode_);
  Handle popped = nullptr;
  driver_.cuCtxPopCurrent_v2(&popped);
}

Gpu::Gpu(int ordinal, const MemoryOptions& memory) : budget_(memory) {
  int count = 0;
  driver_.check(driver_.cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) fail(Fault::device, "the NVIDIA driver sees no GPU: check CUDA_VISIBLE_DEVICES");
  if (ordinal < 0 || ordinal >= count) {
    fail(Fault::device, "there is no GPU {}: the driver sees {}, numbered from 0", ordinal, count);
  }
  driver_.check(driver_.cuDeviceGet(&device_, ordinal), "open the GPU");
  std::array<char, 256> name = {};
  driver_.check(driver_.cuDeviceGetName(name.data(), name.size() - 1, device_), "read the GPU's name");
  name_ = name.data();
  architecture_ =
      Architecture::of(10 * attribute(DeviceAttribute::major_version) + attribute(DeviceAttribute::minor_version));
  architecture_.multiprocessors = attribute(DeviceAttribute::multiprocessors);
  architecture_.shared_bytes = attribute(DeviceAttribute::shared_bytes);
  architecture_.shared_bytes_per_block = attribute(DeviceAttribute::shared_bytes_per_block);
  architecture_.rates.l2_bytes = attribute(DeviceAttribute::cache_bytes);
  driver_.check(driver_.cuDevicePrimaryCtxRetain(&context_, device_), "make a context on " + name_);
}

Gpu::~Gpu() { driver_.cuDevicePrimaryCtxRelease_v2(device_); }

int Gpu::attribute(DeviceAttribute attribute) const {
  int value = 0;
  driver_.check(driver_.cuDeviceGetAttribute(&value, attribute, device_), "read the GPU's limits");
  return value;
}

Resource Gpu::own(Handle handle, Status (*release)(Handle)) { return own(handle, release, false); }

Resource Gpu::own(Handle handle, Status (*release)(Handle), bool once_idle) {
  // Failures are ignored: they happen when the process is ending, and then the driver frees everything.
  return {handle, [gpu = shared_from_this(), release, once_idle](Handle owned) mutable {
            try {
              const Scope scope(*gpu);
              if (once_idle) gpu->wait_for_runs();
              release(owned);
            } catch (const Error&) {  // See above.
            }
            // A weak pointer keeps this function, and must not keep the GPU.
            gpu.reset();
          }};
}

Resource Gpu::allocate(int64_t bytes) {
  const Scope scope(*this);
  Resource block = budget_.allocate(bytes, [this](int64_t size) { return allocate_from_driver(size); });
  if (!budget_.has_allocator()) return block;
  // The caller gets its memory back only once no kernel can be using it.
  const Resource idle = own(block.get(), [](Handle) { return Status::success; }, true);
  return {block.get(), [block, wait = idle](void*) mutable {
            wait.reset();
            block.reset();
          }};
}

Resource Gpu::allocate_from_driver(int64_t bytes) {
  void* memory = nullptr;
  const Status status = driver_.cuMemAlloc_v2(&memory, std::max<int64_t>(bytes, 1));
  if (status == Status::out_of_memory) {
    size_t free = 0;
    size_t total = 0;
    driver_.cuMemGetInfo_v2(&free, &total);
    fail(Fault::memory,
         "{} is out of memory: {} MiB more are needed, and {} of its {} MiB are free. Use a smaller batch or a lower "
         "precision",
         name_, (bytes >> 20) + 1, free >> 20, total >> 20);
  }
  driver_.check(status, "allocate GPU memory");
  return own(memory, driver_.cuMemFree_v2, true);
}

Resource Gpu::allocate_mapped(int64_t bytes) {
  const Scope scope(*this);
  void* memory = nullptr;
  driver_.check(driver_.cuMemHostAlloc(&memory, bytes, mapped_host_memory), "allocate page-locked memory");
  return own(memory, driver_.cuMemFreeHost, true);
}

Resource Gpu::make_run_event() {
  const Scope scope(*this);
  Handle handle = nullptr;
  driver_.check(driver_.cuEventCreate(&handle, event_without_timing), "make an event");
  Resource event = own(handle, driver_.cuEventDestroy_v2);
  const std::lock_guard lock(run_events_mutex_);
  std::erase_if(run_events_, [](const std::weak_ptr<void>& known) { return known.expired(); });
  run_events_.push_back(event);
  return event;
}

void Gpu::wait_for_runs() {
  std::unique_lock lock(run_events_mutex_);
  const std::vector<std::weak_ptr<void>> events = run_events_;
  lock.unlock();
  for (const std::weak_ptr<void>& known : events) {
    if (const Resource event = known.lock()) driver_.cuEventSynchronize(event.get());
  }
}

Resource Gpu::make_stream() {
  const Scope scope(*this);
  Handle stream = nullptr;
  driver_.check(driver_.cuStreamCreate(&stream, non_blocking_stream), "make a stream");
  return own(stream, driver_.cuStreamDestroy_v2);
}

Resource Gpu::load(const Kernel& kernel) {
  const std::string key = text("{} {} {}", digest(kernel.image), kernel.shared_bytes, kernel.carveout);
  const std::lock_guard lock(functions_mutex_);
  if (Resource known = functions_[key].lock()) return known;

  const Scope scope(*this);
  const std::string action = "load the kernel " + quote(kernel.name);
  Handle module = nullptr;
  driver_.check(driver_.cuModuleLoadData(&module, kernel.image.c_str()), action);
  const Resource owner = own(module, driver_.cuModuleUnload, true);
  Handle function = nullptr;
  driver_.check(driver_.cuModuleGetFunction(&function, module, kernel.name.c_str()), action);
  driver_.check(driver_.cuFuncSetAttribute(function, FunctionAttribute::most_dynamic_shared_bytes, kernel.shared_bytes),
                action);
  if (kernel.carveout >= 0)
    driver_.check(driver_.cuFuncSetAttribute(function, FunctionAttribute::preferred_shared_carveout, kernel.carveout),
                  action);
  Resource loaded(owner, function);
  functions_[key] = loaded;
  return loaded;
}

std::vector<double> Gpu::time(int count, Handle stream, const std::function<void(int)>& enqueue,
                              const std::function<void()>& prepare) {
  const Scope scope(*this);
  std::vector<Resource> events;
  for (int i = 0; i < 2 * count; ++i) {
    Handle event = nullptr;
    driver_.check(driver_.cuEventCreate(&event, 0), "make an event");
    events.push_back(own(event, driver_.cuEventDestroy_v2));
  }
  for (int i = 0; i < count; ++i) {
    if (prepare) prepare();
    driver_.check(driver_.cuEventRecord(events[2 * i].get(), stream), "record an event");
    enqueue(i);
    driver_.check(driver_.cuEventRecord(events[2 * i + 1].get(), stream), "record an event");
  }
  driver_.check(driver_.cuStreamSynchronize(stream), "finish the GPU's work");

  std::vector<double> times;
  for (int i = 0; i < count; ++i) {
    float milliseconds = 0;
    driver_.check(driver_.cuEventElapsedTime(&milliseconds, events[2 * i].get(), events[2 * i + 1].get()),
                  "read an event");
    times.push_back(milliseconds);
  }
  return times;
}

}  // namespace ingot::cuda
