#pragma once

#include <string>

#include "plan/backend.hpp"

namespace ingot {

/// The arithmetic that a task stands for, with a multiply-add as two, however a kernel really does it.
double flops_of(const Task& task, const Bindings& bindings);

/// The least that a task must read and write.
int64_t traffic_of(const Task& task, const Bindings& bindings);

/// The op's name, or those of the ops fused in it, as "conv + add + max".
std::string operation_of(const Task& task);

}  // namespace ingot
