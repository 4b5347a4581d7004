#include "cuda/toolchain/toolchain.hpp"

#include <algorithm>
#include <set>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "cuda/toolchain/nvrtc_fit.hpp"
#include "cuda/toolchain/nvrtc_instances.hpp"
#include "cuda/toolchain/nvrtc_search.hpp"

namespace ingot::cuda {
namespace {

void collect_headers(std::string_view source, std::set<const KernelFile*>& found) {
  for (const KernelFile& file : kernel_files()) {
    const bool included = source.find(text("#include \"{}\"", file.name)) != std::string_view::npos;
    if (included && found.insert(&file).second) collect_headers(file.text, found);
  }
}

/// Whether NVIDIA passed over this number, so that no NVRTC will ever know it.
bool was_never_made(int version) {
  constexpr int made[] = {35, 37, 50, 52, 53, 60,  61,  62,  70,  72,  75, 80,
                          86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121};
  return version < std::ranges::max(made) && std::ranges::count(made, version) == 0;
}

}  // namespace

Toolchain::Toolchain(const Architecture& gpu, int driver, const Log& log) : options_{.line_info = bool(log.on_dump)} {
  std::set<std::string> tried;
  std::string refusals;
  for (const std::string& name : nvrtc_candidates()) {
    try {
      auto nvrtc = open_nvrtc(name);
      if (!nvrtc || !tried.insert(nvrtc->path()).second) continue;
      const Architecture nearest = nvrtc->nearest(gpu);
      if (nvrtc_ && nearest.version <= architecture_.version && nearest.portable) continue;
      check_fit(*nvrtc, gpu, driver);
      nvrtc_ = std::move(nvrtc);
      architecture_ = nearest;
      if (nearest.version == gpu.version && nearest.portable == gpu.portable) break;
    } catch (const Error& error) {
      if (!tried.insert(error.what()).second) continue;
      refusals += text("\n  {}", error.what());
      log.write(Severity::verbose, "passing over an NVRTC: {}", error.what());
    }
  }
  if (!nvrtc_) {
    fail(Fault::device, "building for {} needs NVRTC, and none that works was found: {}, or {} INGOT_NVRTC{}",
         gpu.name(), nvrtc_cure(gpu, driver), environment("INGOT_NVRTC") ? "unset" : "name its file in", refusals);
  }
  log.write(Severity::verbose, "compiling with NVRTC {} from {}", cuda_version_name(nvrtc_->version()), nvrtc_->path());
  if (architecture_.version != gpu.version && was_never_made(gpu.version)) {
    log.write(
        Severity::warning,
        "Ingot knows of no GPU that is {}, so kernels are built as PTX for {}. `ingot doctor` names a machine's own",
        gpu.name(), architecture_.name());
  } else if (architecture_.version != gpu.version) {
    log.write(Severity::warning,
              "NVRTC {} is too old for {}, so kernels are built as PTX for {}, which may be slower. For full speed, {}",
              cuda_version_name(nvrtc_->version()), gpu.name(), architecture_.name(), nvrtc_cure(gpu, driver));
  }
}

std::string Toolchain::identify(const std::string& source) const {
  std::set<const KernelFile*> headers;
  collect_headers(source, headers);
  std::string identity = nvrtc_->settings(architecture_, options_) + '\n' + source;
  for (const KernelFile* header : headers) identity += header->text;
  return digest(identity);
}

std::string Toolchain::ptx_of(const std::string& source) const {
  std::string ptx = nvrtc_->compile(source, architecture_, {.gives_ptx = true});
  ptx.pop_back();  // NVRTC ends it with a zero byte.
  return ptx;
}

std::string Toolchain::compile(const std::string& source, int instance) const {
  const std::string key = identify(source);
  if (auto image = cache_.find(key)) return *std::move(image);
  std::string image = nvrtc_instance(*nvrtc_, instance, architecture_).compile(source, architecture_, options_);
  cache_.store(key, image);
  return image;
}

}  // namespace ingot::cuda
