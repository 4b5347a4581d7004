#pragma once

#include "cuda/toolchain/toolchain.hpp"
#include "plan/backend.hpp"

namespace ingot::cuda {

/// Whether this is a custom operator that comes with CUDA source.
bool is_custom_kernel(const Op& op);
Routine compile_custom_kernel(const Task& task, const Toolchain& toolchain);

}  // namespace ingot::cuda
