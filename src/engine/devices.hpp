#pragma once

#include <memory>

#include "engine/build/options.hpp"
#include "plan/backend.hpp"

namespace ingot {

/// "auto" is the first GPU if it works, else the CPU, and logs which and why. "none" gives null.
std::shared_ptr<Device> open_device(const DeviceOptions& options, const Log& log);

/// The device's compiler. Where "auto" chose a GPU that has none, for want of NVRTC, `device` becomes the CPU.
std::unique_ptr<Compiler> open_compiler(std::shared_ptr<Device>& device, const DeviceOptions& options, const Log& log);

}  // namespace ingot
