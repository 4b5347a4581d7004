#pragma once

#include <memory>

#include "cuda/runtime/gpu.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

std::unique_ptr<LoadedTask> load_routine(Gpu& gpu, const Routine& routine);

/// Runs tasks from `load_routine`. A segment of calls that comes again with the same sizes becomes a CUDA graph.
std::unique_ptr<Queue> make_queue(std::shared_ptr<Gpu> gpu);

}  // namespace ingot::cuda
