#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>

// What programs use the CUDA runtime for, with the host standing in if there is no GPU.
namespace compat {

template <typename... Arguments>
bool cuda(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver && reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...) == 0;
}

inline bool has_gpu() {
  static const bool found = [] {
    void* context = nullptr;
    return cuda("cuInit", 0) && cuda("cuDevicePrimaryCtxRetain", &context, 0) && cuda("cuCtxSetCurrent", context);
  }();
  return found;
}

/// The host and the GPU can both use it.
inline std::shared_ptr<void> allocate(size_t bytes) {
  constexpr unsigned for_any_stream = 1;
  constexpr size_t alignment = 256;
  bytes = (bytes / alignment + 1) * alignment;
  if (!has_gpu()) return {std::aligned_alloc(alignment, bytes), std::free};
  void* memory = nullptr;
  if (!cuda("cuMemAllocManaged", &memory, bytes, for_any_stream)) throw std::bad_alloc();
  return {memory, [](void* owned) { cuda("cuMemFree_v2", owned); }};
}

inline void finish() {
  if (has_gpu() && !cuda("cuCtxSynchronize")) throw std::runtime_error("the GPU failed");
}

inline void copy(void* to, const void* from, size_t floats) {
  finish();
  if (!has_gpu() || !cuda("cuMemcpy", to, from, floats * sizeof(float))) std::memcpy(to, from, floats * sizeof(float));
  finish();
}

}  // namespace compat
