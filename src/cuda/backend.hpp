#pragma once

#include <memory>
#include <string>

#include "base/memory_budget.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

/// Thrown by a compiler that has found no kernel for some work, and will lower that work differently the next time.
struct PlanAgain : std::exception {};

/// Throws Fault::device, with the reason and the cure, if there is no driver or no such GPU.
std::shared_ptr<Device> open_device(int ordinal, const MemoryOptions& memory = {});

/// A compiler for an architecture such as "sm_86". It needs NVRTC but no GPU, and chooses kernels by a cost model.
std::unique_ptr<Compiler> make_compiler(const std::string& target, const Log& log);

/// Calls `work`, with the primary context current if the device is a GPU.
void within_context(const Device& device, const std::function<void()>& work);

}  // namespace ingot::cuda
