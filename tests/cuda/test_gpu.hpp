#pragma once

#include <optional>

#include "base/file.hpp"
#include "cuda/compiler/compiler.hpp"
#include "cuda/runtime/gpu.hpp"
#include "cuda/toolchain/toolchain.hpp"

namespace ingot::cuda {

/// bin/emulate sets this variable.
inline bool is_emulated() { return environment("INGOT_EMULATOR_GPU").has_value(); }

/// The machine's GPU, or the emulator, set up to run the kernels of one architecture.
struct TestGpu {
  std::shared_ptr<Gpu> gpu;
  Toolchain toolchain;
  std::shared_ptr<Device> device;

  /// With few multiprocessors, small problems take the paths of large ones.
  static Architecture shrunk(Architecture architecture) {
    architecture.multiprocessors = 4;
    architecture.rates.l2_bytes = 2 << 20;
    return architecture;
  }

  /// Version 0 is the GPU's own. Gives nothing if there is no GPU that runs this version.
  static std::optional<TestGpu> open(int version = 0) {
    std::shared_ptr<Gpu> gpu;
    try {
      gpu = std::make_shared<Gpu>(0);
    } catch (const Error&) {
      if (is_emulated()) throw;
      return std::nullopt;
    }
    if (version > gpu->architecture().version) return std::nullopt;
    Architecture architecture = shrunk(version == 0 ? gpu->architecture() : Architecture::of(version));
    architecture.portable = version != 0;
    return TestGpu{gpu, Toolchain(architecture, gpu->driver().version, Log()), make_device(gpu, architecture)};
  }
};

/// Edits the first kernel. That works on the emulator only, where a kernel's image is its source with its headers.
inline std::vector<Launch> with_fault(std::vector<Launch> launches, const std::string& right,
                                      const std::string& wrong) {
  Kernel kernel = *launches.front().kernel;
  const size_t place = kernel.image.find(right);
  require(place != std::string::npos, "the kernel {} no longer holds {}", kernel.name, quote(right));
  kernel.image.replace(place, right.size(), wrong);
  launches.front().kernel = std::make_shared<Kernel>(std::move(kernel));
  return launches;
}

}  // namespace ingot::cuda
