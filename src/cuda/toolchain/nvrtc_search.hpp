#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/toolchain/nvrtc.hpp"

namespace ingot::cuda {

/// The NVRTC libraries to try, in order: the one in `INGOT_NVRTC` and no other, or else those on `LD_LIBRARY_PATH`,
/// beside Ingot, in CUDA toolkits, in conda and pip environments, and the system's. It opens none of them.
std::vector<std::string> nvrtc_candidates();

/// Opens one of them, after the library of built-in functions that lies beside it. The last candidates are
/// guesses, and give null if there is no such library.
std::shared_ptr<const Nvrtc> open_nvrtc(const std::string& name);

}  // namespace ingot::cuda
