// The emulated driver's errors, its one device, and that device's primary context.
#include <cstdio>
#include <mutex>
#include <vector>

#include "base/file.hpp"
#include "emulator/driver/call.hpp"

namespace ingot::emulator {
namespace {

std::recursive_mutex device_mutex;
int primary_context = 0;
thread_local int context_depth = 0;
thread_local char last_reason[4096];

}  // namespace

Result attempt(const std::function<void()>& work) {
  try {
    work();
    return Result::success;
  } catch (const Refusal& refusal) {
    std::snprintf(last_reason, sizeof last_reason, "%s", refusal.reason.c_str());
    return refusal.result;
  }
}

Result in_context(const std::function<void()>& work) {
  return attempt([&] {
    insist(context_depth > 0, Result::invalid_context, "no context is current");
    const std::lock_guard lock(device_mutex);
    work();
  });
}

const cuda::Architecture& emulated_gpu() {
  static const cuda::Architecture gpu = [] {
    cuda::Architecture made =
        cuda::Architecture::of(cuda::parse_architecture(environment("INGOT_EMULATOR_GPU").value_or("sm_90")));
    // With few multiprocessors, small problems take the paths of large ones.
    made.multiprocessors = 4;
    return made;
  }();
  return gpu;
}

extern "C" {

Result cuInit(unsigned /*flags*/) {
  return attempt(
      [] { insist(emulated_gpu().version != 0, Result::invalid_value, "write INGOT_EMULATOR_GPU as sm_86 or sm_90"); });
}

Result cuDriverGetVersion(int* version) {
  *version = 13000;
  return Result::success;
}

Result cuGetErrorName(Result result, const char** name) {
  *name = [&] {
    switch (result) {
      case Result::success: return "CUDA_SUCCESS";
      case Result::invalid_value: return "CUDA_ERROR_INVALID_VALUE";
      case Result::out_of_memory: return "CUDA_ERROR_OUT_OF_MEMORY";
      case Result::invalid_image: return "CUDA_ERROR_INVALID_IMAGE";
      case Result::invalid_context: return "CUDA_ERROR_INVALID_CONTEXT";
      case Result::no_binary_for_gpu: return "CUDA_ERROR_NO_BINARY_FOR_GPU";
      case Result::launch_failed: return "CUDA_ERROR_LAUNCH_FAILED";
      case Result::stream_capture_unsupported: return "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED";
    }
    return "CUDA_ERROR_UNKNOWN";
  }();
  return Result::success;
}

Result cuGetErrorString(Result /*result*/, const char** meaning) {
  *meaning = last_reason;
  return Result::success;
}

Result cuDeviceGetCount(int* count) {
  *count = 1;
  return Result::success;
}

Result cuDeviceGet(int* device, int ordinal) {
  *device = 0;
  return attempt([&] { insist(ordinal == 0, Result::invalid_value, "there is no GPU {}", ordinal); });
}

Result cuDeviceGetName(char* name, int length, int /*device*/) {
  std::snprintf(name, length, "Emulated %s GPU", emulated_gpu().name().c_str());
  return Result::success;
}

Result cuDeviceGetAttribute(int* value, cuda::DeviceAttribute attribute, int /*device*/) {
  using enum cuda::DeviceAttribute;
  const cuda::Architecture& gpu = emulated_gpu();
  return attempt([&] {
    switch (attribute) {
      case multiprocessors: *value = gpu.multiprocessors; break;
      case cache_bytes: *value = 1 << 16; break;
      case major_version: *value = gpu.version / 10; break;
      case minor_version: *value = gpu.version % 10; break;
      case shared_bytes: *value = gpu.shared_bytes; break;
      case shared_bytes_per_block: *value = gpu.shared_bytes_per_block; break;
      default: insist(false, Result::invalid_value, "attribute {} is not emulated", static_cast<int>(attribute));
    }
  });
}

Result cuDevicePrimaryCtxRetain(Handle* context, int /*device*/) {
  *context = &primary_context;
  return Result::success;
}

Result cuDevicePrimaryCtxRelease_v2(int /*device*/) { return Result::success; }

Result cuCtxPushCurrent_v2(Handle context) {
  return attempt([&] {
    insist(context == &primary_context, Result::invalid_context, "that is no context");
    ++context_depth;
  });
}

Result cuCtxPopCurrent_v2(Handle* context) {
  if (context != nullptr) *context = &primary_context;
  return attempt([] {
    insist(context_depth > 0, Result::invalid_context, "no context is current");
    --context_depth;
  });
}

Result cuCtxSetCurrent(Handle context) {
  if (context_depth > 0) --context_depth;
  return context == nullptr ? Result::success : cuCtxPushCurrent_v2(context);
}

Result cuCtxGetDevice(int* device) {
  return in_context([&] { *device = 0; });
}
}

}  // namespace ingot::emulator
