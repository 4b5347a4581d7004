#pragma once

#include <memory>

#include "base/memory_budget.hpp"
#include "plan/backend.hpp"

namespace ingot::cpu {

struct Simd;

/// 0 threads means one for each usable core.
std::shared_ptr<Device> open_device(int threads, const MemoryOptions& memory = {});
/// With one of `instruction_sets()`, where the other takes the best.
std::shared_ptr<Device> open_device(int threads, const Simd& simd, const MemoryOptions& memory = {});

}  // namespace ingot::cpu
