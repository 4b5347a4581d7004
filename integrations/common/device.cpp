#include "common/device.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <new>

#include "common/descriptions.hpp"
#include "common/library.hpp"
#include "common/text.hpp"

namespace ingot::integrations {
namespace {

constexpr size_t alignment = 256;

template <typename... Arguments>
using DriverFunction = int (*)(Arguments...);

template <typename... Arguments>
void look_up(DriverFunction<Arguments...>& function, const char* name) {
  function = reinterpret_cast<DriverFunction<Arguments...>>(find_symbol(nvidia_driver().path, name));
  if (!function) throw Error(INGOT_ERROR_DEVICE, text("the NVIDIA driver ", nvidia_driver().path, " has no ", name));
}

struct Driver {
  Driver() {
    look_up(error_string, "cuGetErrorString");
    look_up(get_device, "cuDeviceGet");
    look_up(retain_context, "cuDevicePrimaryCtxRetain");
    look_up(push_context, "cuCtxPushCurrent_v2");
    look_up(pop_context, "cuCtxPopCurrent_v2");
    look_up(allocate, "cuMemAlloc_v2");
    look_up(release, "cuMemFree_v2");
    look_up(allocate_pinned, "cuMemAllocHost_v2");
    look_up(release_pinned, "cuMemFreeHost");
    look_up(copy, "cuMemcpyAsync");
    look_up(wait, "cuStreamSynchronize");
  }

  DriverFunction<int, const char**> error_string;
  DriverFunction<int*, int> get_device;
  DriverFunction<void**, int> retain_context;
  DriverFunction<void*> push_context;
  DriverFunction<void**> pop_context;
  DriverFunction<std::byte**, size_t> allocate;
  DriverFunction<void*> release;
  DriverFunction<std::byte**, size_t> allocate_pinned;
  DriverFunction<void*> release_pinned;
  DriverFunction<void*, const void*, size_t, Stream> copy;
  DriverFunction<Stream> wait;
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

void check_driver(int status, const char* action) {
  constexpr int out_of_memory = 2;
  if (status == 0) return;
  const char* reason = nullptr;
  driver().error_string(status, &reason);
  throw Error(status == out_of_memory ? INGOT_ERROR_MEMORY : INGOT_ERROR_DEVICE,
              text("the GPU could not ", action, ": ", reason ? reason : "unknown error", " (", status, ')'));
}

/// It is retained for good, since a host may free a tensor long after its session.
void* primary_context(int ordinal) {
  static std::mutex mutex;
  static std::vector<void*> contexts(Device::gpu_count());
  const std::lock_guard lock(mutex);
  if (int device = 0; !contexts[ordinal]) {
    check_driver(driver().get_device(&device, ordinal), "be found");
    check_driver(driver().retain_context(&contexts[ordinal], device), "be opened");
  }
  return contexts[ordinal];
}

/// Makes a call with the context current, and gives its status.
template <typename Function, typename... Arguments>
int call_within(void* context, Function function, Arguments... arguments) {
  if (const int status = driver().push_context(context)) return status;
  const int status = function(arguments...);
  driver().pop_context(&context);
  return status;
}

std::shared_ptr<std::byte> allocate_with(DriverFunction<std::byte**, size_t> allocate, DriverFunction<void*> release,
                                         int ordinal, size_t bytes) {
  void* context = primary_context(ordinal);
  std::byte* memory = nullptr;
  check_driver(call_within(context, allocate, &memory, std::max<size_t>(bytes, 1)), "allocate memory");
  return {memory, [=](std::byte* owned) { call_within(context, release, owned); }};
}

}  // namespace

int Device::gpu_count() { return static_cast<int>(nvidia_driver().gpu_names.size()); }

Device Device::gpu(int ordinal) {
  if (ordinal >= 0 && ordinal < gpu_count()) return Device(ordinal);
  const std::string& problem = nvidia_driver().problem;
  throw Error(INGOT_ERROR_DEVICE,
              text("there is no GPU ", ordinal, ": ", problem.empty() ? text("there are ", gpu_count()) : problem));
}

std::string Device::name() const { return is_gpu() ? text("cuda:", ordinal_) : "cpu"; }

std::shared_ptr<std::byte> Device::allocate(size_t bytes) const {
  if (is_gpu()) return allocate_with(driver().allocate, driver().release, ordinal_, bytes);
  return {static_cast<std::byte*>(operator new(bytes, std::align_val_t(alignment))),
          [](std::byte* owned) { operator delete(owned, std::align_val_t(alignment)); }};
}

std::shared_ptr<std::byte> Device::allocate_pinned(size_t bytes) const {
  return is_gpu() ? allocate_with(driver().allocate_pinned, driver().release_pinned, ordinal_, bytes) : allocate(bytes);
}

void Device::copy(void* to, const void* from, size_t bytes, Stream stream) const {
  if (bytes == 0) return;
  if (!is_gpu()) return void(std::memcpy(to, from, bytes));
  check_driver(call_within(primary_context(ordinal_), driver().copy, to, from, bytes, stream), "copy a tensor");
}

void Device::wait(Stream stream) const {
  if (is_gpu()) check_driver(call_within(primary_context(ordinal_), driver().wait, stream), "finish its work");
}

std::byte* Buffer::resize(size_t bytes) {
  if (bytes > capacity_) {
    // The old block goes first, so that both need not fit.
    *this = Buffer(device_, place_);
    const size_t capacity = size_class(bytes);
    memory_ = place_ == Place::pinned ? device_.allocate_pinned(capacity) : device_.allocate(capacity);
    capacity_ = capacity;
  }
  size_ = bytes;
  return data();
}

size_t size_class(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 4, alignment);
  return std::max(bytes, (bytes + step - 1) / step * step);
}

}  // namespace ingot::integrations
