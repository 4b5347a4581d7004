#pragma once

#include "emulator/driver/image.hpp"
#include "interface.hpp"

namespace ingot::emulator {

struct HostKernel {
  const EntryPoint* entry = nullptr;
  unsigned cluster = 1;
};

/// Compiles one kernel of an image to a shared library, unless the cache has it, and loads that for good.
HostKernel compile_for_host(const Image& image, const std::string& name);

}  // namespace ingot::emulator
