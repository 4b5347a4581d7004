#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/toolchain/nvrtc.hpp"

namespace ingot::cuda {

/// The NVRTC libraries to try, in order: the one in `INGOT_NVRTC` and no other, or else those beside Ingot, in CUDA
/// toolkits, in conda and pip environments, and on the system's search path.
std::vector<std::string> nvrtc_candidates();

/// Opens one of them, after the library of built-in functions that lies beside it.
std::shared_ptr<const Nvrtc> open_nvrtc(const std::string& name);

}  // namespace ingot::cuda
