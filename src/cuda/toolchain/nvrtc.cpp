#include "cuda/toolchain/nvrtc.hpp"

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "cuda/toolchain/entry_points.hpp"

namespace ingot::cuda {
namespace {

constexpr int oldest_nvrtc = 11000;
/// The first with the instructions that Ingot uses on sm_90.
constexpr int oldest_nvrtc_for_hopper = 12010;

std::vector<std::string> flags_for(const Architecture& architecture, const NvrtcOptions& options) {
  std::vector<std::string> flags = {
      text("--gpu-architecture={}_{}{}", architecture.portable || options.gives_ptx ? "compute" : "sm",
           architecture.version, architecture.features().wgmma ? "a" : ""),
      "--std=c++17", "--device-as-default-execution-space"};
  if (options.line_info) flags.emplace_back("--generate-line-info");
  return flags;
}

}  // namespace

Nvrtc::Nvrtc(const std::string& name) {
  const Library library(name);
  path_ = library.path();
  EntryPoints entry_points(library);
#define INGOT_RESOLVE(need, symbol, ...) entry_points.need(symbol, #symbol);
  INGOT_NVRTC_FUNCTIONS(INGOT_RESOLVE)
#undef INGOT_RESOLVE

  int major = 0;
  int minor = 0;
  if (nvrtcVersion != nullptr) nvrtcVersion(&major, &minor);
  version_ = 1000 * major + 10 * minor;
  if (!entry_points.missing().empty()) {
    fail(Fault::device, "{} (version {}) lacks {}", path_, cuda_version_name(version_), join(entry_points.missing()));
  }
  if (version_ < oldest_nvrtc) {
    fail(Fault::device, "{} is version {}, but {} is the oldest that works", path_, cuda_version_name(version_),
         cuda_version_name(oldest_nvrtc));
  }

  int count = 0;
  if (nvrtcGetSupportedArchs != nullptr && nvrtcGetNumSupportedArchs != nullptr &&
      nvrtcGetNumSupportedArchs(&count) == 0) {
    architectures_.resize(count);
    nvrtcGetSupportedArchs(architectures_.data());
  } else {
    architectures_ = {35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80};
    if (version_ >= 11010) architectures_.push_back(86);
  }
  if (version_ < oldest_nvrtc_for_hopper) std::erase_if(architectures_, [](int version) { return version >= 90; });
}

Architecture Nvrtc::nearest(const Architecture& gpu) const {
  Architecture nearest = gpu;
  nearest.version = 0;
  for (const int version : architectures_) {
    if (version <= gpu.version) nearest.version = std::max(nearest.version, version);
  }
  nearest.portable |= nearest.version != gpu.version || nvrtcGetCUBIN == nullptr || nvrtcGetCUBINSize == nullptr;
  return nearest;
}

std::string Nvrtc::settings(const Architecture& architecture, const NvrtcOptions& options) const {
  return text("NVRTC {} {}", version_, join(flags_for(architecture, options), " "));
}

std::string Nvrtc::compile(const std::string& source, const Architecture& architecture,
                           const NvrtcOptions& options) const {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const KernelFile& file : kernel_files()) {
    names.push_back(file.name.data());
    texts.push_back(file.text.data());
  }
  const auto check = [&](int status) {
    if (status != 0) fail(Fault::device, "{} failed: {}", path_, nvrtcGetErrorString(status));
  };
  NvrtcProgram* program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()), texts.data(),
                           names.data()));
  const std::unique_ptr<NvrtcProgram*, int (*)(NvrtcProgram**)> owner(&program, nvrtcDestroyProgram);
  const auto read = [&](auto get_size, auto get) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string contents(size, '\0');
    check(get(program, contents.data()));
    return contents;
  };

  const std::vector<std::string> flags = flags_for(architecture, options);
  std::vector<const char*> arguments;
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());
  const int status = nvrtcCompileProgram(program, static_cast<int>(arguments.size()), arguments.data());
  std::string log = read(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  log.erase(log.find_last_not_of(std::string_view("\n\0", 2)) + 1);
  // Pages of warnings may come before the first error.
  if (const size_t error = log.find(": error"); error != std::string::npos) log.erase(0, log.rfind('\n', error) + 1);
  if (status != 0 || reports_slow_kernel(log)) {
    fail(Fault::device, "NVRTC {} could not compile a kernel for {}: {}", cuda_version_name(version_),
         architecture.name(), log.empty() ? nvrtcGetErrorString(status) : log);
  }
  return architecture.portable || options.gives_ptx ? read(nvrtcGetPTXSize, nvrtcGetPTX)
                                                    : read(nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace ingot::cuda
