#pragma once

#include <memory>

#include "cuda/runtime/gpu.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

/// With a `gpu`, it times the most promising candidates of each task there; with none it trusts their estimates.
std::unique_ptr<Compiler> make_compiler(const Architecture& architecture, std::shared_ptr<Gpu> gpu, const Log& log);

/// A device that builds kernels for `architecture`, which may be older than the GPU if it is portable.
std::shared_ptr<Device> make_device(std::shared_ptr<Gpu> gpu, const Architecture& architecture);

}  // namespace ingot::cuda
