#pragma once

#include <memory>

#include "base/memory_budget.hpp"
#include "plan/backend.hpp"

namespace ingot {

/// Runs plans on the reference. It fuses as a GPU does, so narrow floats are rounded at the same places.
std::shared_ptr<Device> open_reference_device(const MemoryOptions& memory = {});

/// Has the reference do a task on operands in host memory: its inputs, then its results.
void run_on_reference(const Task& task, std::span<void* const> operands, const Bindings& bindings);

}  // namespace ingot
