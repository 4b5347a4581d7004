#include "cuda/toolchain/nvrtc_fit.hpp"

#include "base/error.hpp"
#include "base/nvidia.hpp"
#include "base/system.hpp"

namespace ingot::cuda {
namespace {

/// NVRTC 11.0 can pick up another toolkit's built-in functions. Then trivial kernels compile, but not this one.
constexpr const char* probe = "extern \"C\" __global__ void probe(float* x) { *x = expf(*x); }";

/// The oldest NVRTC with which Ingot compiles for the GPU itself.
int first_nvrtc_for(int architecture) {
  constexpr std::pair<int, int> firsts[] = {{80, 11000},  {86, 11010},  {87, 11040},  {89, 11080},  {90, 12010},
                                            {101, 12080}, {103, 12090}, {110, 13000}, {120, 12080}, {121, 12090}};
  for (const auto& [newest_architecture, nvrtc] : firsts) {
    if (architecture <= newest_architecture) return nvrtc;
  }
  return 13010;
}

}  // namespace

void check_fit(const Nvrtc& nvrtc, const Architecture& gpu, int driver) {
  const Architecture nearest = nvrtc.nearest(gpu);
  const std::string name = text("{} (version {})", nvrtc.path(), cuda_version_name(nvrtc.version()));
  if (nearest.version == 0) fail(Fault::device, "{} no longer compiles for {}", name, gpu.name());
  if (driver != 0 && nvrtc.oldest_driver(nearest) > driver) {
    fail(Fault::device, "{} is too new for the driver, which takes CUDA {}", name, cuda_version_name(driver));
  }
  try {
    // This is the library's first program, for which NVRTC swaps the process's handlers for its own with `signal`.
    keeping_signal_handlers([&] { nvrtc.compile(probe, nearest); });
  } catch (const Error& error) {
    throw error.within(text("{} {}", name, lone_nvrtc_cure));
  }
}

std::string nvrtc_cure(const Architecture& gpu, int driver) {
  const int first = first_nvrtc_for(gpu.version);
  // CUDA 12's cubins run on later drivers too, and unlike 13 it still knows the GPUs before sm_75.
  const int major = first >= 13000 ? 13 : driver != 0 && driver < 12000 && first < 12000 ? 11 : 12;
  return text("install NVRTC {} or later with `pip install -U nvidia-cuda-nvrtc{}`", cuda_version_name(first),
              major == 13 ? "" : text("-cu{}", major));
}

}  // namespace ingot::cuda
