#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/toolchain/architecture.hpp"

namespace ingot::cuda {

/// A header that kernels may include.
struct KernelFile {
  std::string_view name;
  /// Followed by a zero byte.
  std::string_view text;
};

/// The files of cuda/kernels, embedded when Ingot was built.
std::span<const KernelFile> kernel_files();

struct NvrtcProgram;

// X(need, symbol, signature). A test holds these against nvrtc.h.
#define INGOT_NVRTC_FUNCTIONS(X)                                                                \
  X(needed, nvrtcVersion, int(int*, int*))                                                      \
  X(needed, nvrtcGetErrorString, const char*(int))                                              \
  X(needed, nvrtcCreateProgram,                                                                 \
    int(NvrtcProgram**, const char*, const char*, int, const char* const*, const char* const*)) \
  X(needed, nvrtcDestroyProgram, int(NvrtcProgram**))                                           \
  X(needed, nvrtcCompileProgram, int(NvrtcProgram*, int, const char* const*))                   \
  X(needed, nvrtcGetProgramLogSize, int(NvrtcProgram*, size_t*))                                \
  X(needed, nvrtcGetProgramLog, int(NvrtcProgram*, char*))                                      \
  X(needed, nvrtcGetPTXSize, int(NvrtcProgram*, size_t*))                                       \
  X(needed, nvrtcGetPTX, int(NvrtcProgram*, char*))                                             \
  X(optional, nvrtcGetCUBINSize, int(NvrtcProgram*, size_t*))                                   \
  X(optional, nvrtcGetCUBIN, int(NvrtcProgram*, char*))                                         \
  X(optional, nvrtcGetNumSupportedArchs, int(int*))                                             \
  X(optional, nvrtcGetSupportedArchs, int(int*))

struct NvrtcOptions {
  bool line_info = false;
  /// It gives the PTX that the cubin is made from.
  bool gives_ptx = false;
};

/// One NVRTC library. Threads may share it.
class Nvrtc {
 public:
  /// Throws Fault::device if it cannot be opened, is too old or lacks an entry point.
  explicit Nvrtc(const std::string& name);

  const std::string& path() const { return path_; }
  /// As CUDA numbers it: 12040 is 12.4.
  int version() const { return version_; }

  /// What it can best compile for a GPU: that GPU itself, else PTX for the newest older one. Version 0 if neither.
  Architecture nearest(const Architecture& gpu) const;
  /// A cubin runs on every driver of the compiler's major version, but PTX needs one as new as the compiler.
  int oldest_driver(const Architecture& architecture) const {
    return architecture.portable ? version_ : version_ / 1000 * 1000;
  }

  /// Gives a cubin, or PTX for a portable architecture. Throws Fault::device with the compiler's log.
  std::string compile(const std::string& source, const Architecture& architecture,
                      const NvrtcOptions& options = {}) const;
  /// Gives all that `compile` depends on besides the source and its headers.
  std::string settings(const Architecture& architecture, const NvrtcOptions& options) const;

 private:
#define INGOT_DECLARE(need, symbol, ...) std::add_pointer_t<__VA_ARGS__> symbol = nullptr;
  INGOT_NVRTC_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE

  std::string path_;
  int version_ = 0;
  std::vector<int> architectures_;
};

/// When ptxas has to serialise tensor-core instructions it only leaves a note, but such a kernel is of no use.
inline bool reports_slow_kernel(std::string_view log) { return log.find("Performance Loss") != std::string_view::npos; }

}  // namespace ingot::cuda
