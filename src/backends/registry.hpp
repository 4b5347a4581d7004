#pragma once

#include <memory>

#include "base/memory_budget.hpp"
#include "plan/backend.hpp"

// Opens back ends by name. Everything above this layer knows them only through plan/backend.hpp.
namespace ingot {

struct DeviceOptions {
  /// "auto", "cuda", "cuda:N", "cpu" or "reference". With "none" an engine can only be described and saved.
  std::string name = "auto";
  /// For the CPU; 0 means one for each usable core.
  int threads = 0;
  /// Covers the engine, its contexts and its tuning together.
  MemoryOptions memory;
};

/// "auto" is the first GPU if it works, else the CPU, and logs which and why. "none" gives null.
std::shared_ptr<Device> open_device(const DeviceOptions& options, const Log& log);

/// The device's compiler. Where "auto" chose a GPU that has none, for want of NVRTC, `device` becomes the CPU.
std::unique_ptr<Compiler> open_compiler(std::shared_ptr<Device>& device, const DeviceOptions& options, const Log& log);

struct Target {
  /// This is what the compiler tunes on, if anything.
  std::shared_ptr<Device> device;
  std::unique_ptr<Compiler> compiler;
};

/// `name` is an architecture such as "sm_86", which needs no GPU, or a device's name.
Target open_target(const std::string& name, const DeviceOptions& options, const Log& log);

}  // namespace ingot
