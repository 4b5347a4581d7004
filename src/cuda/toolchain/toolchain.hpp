#pragma once

#include <memory>
#include <string>

#include "base/cache.hpp"
#include "base/log.hpp"
#include "cuda/toolchain/nvrtc.hpp"

namespace ingot::cuda {

/// The NVRTC that serves a GPU best, with a cache of what it has compiled. Threads may share it.
class Toolchain {
 public:
  /// `driver` is the CUDA version of the driver that must take the kernels, or 0 for any. Throws Fault::device, with
  /// every library that was passed over and why, if none will do.
  Toolchain(const Architecture& gpu, int driver, const Log& log);

  /// The GPU's own architecture, unless NVRTC is too old to know it.
  const Architecture& architecture() const { return architecture_; }
  int oldest_driver() const { return nvrtc_->oldest_driver(architecture_); }

  /// Text that covers all that the compiled form of `source` depends on.
  std::string identify(const std::string& source) const;
  /// See `nvrtc_instance`.
  std::string compile(const std::string& source, int instance = 0) const;
  /// Gives the kernel's PTX as text, for people.
  std::string ptx_of(const std::string& source) const;

 private:
  NvrtcOptions options_;
  Cache cache_{"kernels"};
  std::shared_ptr<const Nvrtc> nvrtc_;
  Architecture architecture_;
};

}  // namespace ingot::cuda
