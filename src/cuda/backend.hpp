#pragma once

#include <memory>
#include <string>

#include "base/memory_budget.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

/// Throws Fault::device, with the reason and the cure, if there is no driver or no such GPU.
std::shared_ptr<Device> open_device(int ordinal, const MemoryOptions& memory = {});

/// A compiler for an architecture such as "sm_86". It needs NVRTC but no GPU, and chooses kernels by a cost model.
std::unique_ptr<Compiler> make_compiler(const std::string& target, const Log& log);

}  // namespace ingot::cuda
