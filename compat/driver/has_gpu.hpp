#pragma once

#include <dlfcn.h>

#include "cuda_client.hpp"

namespace ingot::cuda {

/// Whether a driver that Ingot refuses might still give the program a GPU.
inline bool may_have_gpu() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) return false;
  const auto initialize = reinterpret_cast<decltype(DriverApi::cuInit)>(dlsym(library, "cuInit"));
  const Status status = initialize != nullptr ? initialize(0) : Status::success;
  return status != Status::stub_library && status != Status::no_device;
}

/// A program that has a GPU passes pointers into it, so if the driver is there but unusable this throws with the cure.
inline bool has_gpu() {
  try {
    client_driver();
    return true;
  } catch (const Error&) {
    if (may_have_gpu()) throw;
    return false;
  }
}

}  // namespace ingot::cuda
