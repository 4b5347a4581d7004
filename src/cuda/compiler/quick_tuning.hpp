#pragma once

#include <span>

#include "cuda/compiler/search.hpp"

namespace ingot::cuda {

/// A build's time is that of compiling its kernels. So this keeps each search's first contender, and of the others only
/// those of the few further kernels that promise the plan the most. A kernel that serves several layers counts once.
void trim_for_quick_tuning(std::span<Search* const> searches_of_plan);

}  // namespace ingot::cuda
