#pragma once

#include <dlfcn.h>

#include <cstring>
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

inline void finish() {
  if (has_gpu() && !cuda("cuCtxSynchronize")) throw std::runtime_error("the GPU failed");
}

inline void copy(void* to, const void* from, size_t floats) {
  finish();
  if (!has_gpu() || !cuda("cuMemcpy", to, from, floats * sizeof(float))) std::memcpy(to, from, floats * sizeof(float));
  finish();
}

}  // namespace compat
