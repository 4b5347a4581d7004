#pragma once

#include "cuda/toolchain/nvrtc.hpp"

namespace ingot::cuda {

/// NVRTC parses one program at a time, however many threads call it, and that is about a quarter of a kernel's time. So
/// each further instance, which is the same library loaded again, keeps this many more threads busy.
inline constexpr int threads_per_nvrtc = 4;
inline constexpr int most_nvrtc_instances = 4;

/// Loads the instance when it is first asked for, and keeps it for the process. Instance 0 is `original`, and so is any
/// that cannot be loaded or does not work.
const Nvrtc& nvrtc_instance(const Nvrtc& original, int number, const Architecture& architecture);

}  // namespace ingot::cuda
