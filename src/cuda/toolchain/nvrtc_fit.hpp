#pragma once

#include <string>

#include "cuda/toolchain/nvrtc.hpp"

// `driver` is the CUDA version of the driver that must take the kernels, or 0 for any.
namespace ingot::cuda {

/// Throws Fault::device with the reason if this NVRTC cannot make kernels that run on that GPU and driver.
void check_fit(const Nvrtc& nvrtc, const Architecture& gpu, int driver);

/// Which NVRTC suits them and how to get it, as "install NVRTC 11.1 or later with `pip ...`".
std::string nvrtc_cure(const Architecture& gpu, int driver);

}  // namespace ingot::cuda
