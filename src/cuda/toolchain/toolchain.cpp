#include "cuda/toolchain/toolchain.hpp"

#include <algorithm>
#include <set>

#include "base/hash.hpp"
#include "cuda/toolchain/nvrtc_search.hpp"

namespace ingot::cuda {
namespace {

/// NVRTC 11.0 can pick up another toolkit's built-in functions. Then trivial kernels compile, but not this one.
constexpr const char* probe = "extern \"C\" __global__ void probe(float* x) { *x = expf(*x); }";

void collect_headers(std::string_view source, std::set<const KernelFile*>& found) {
  for (const KernelFile& file : kernel_files()) {
    const bool included = source.find(text("#include \"{}\"", file.name)) != std::string_view::npos;
    if (included && found.insert(&file).second) collect_headers(file.text, found);
  }
}

std::string package_for(int driver) {
  if (driver == 0 || driver >= 13000) return "nvidia-cuda-nvrtc";
  return text("nvidia-cuda-nvrtc-cu{}", driver / 1000);
}

/// Throws the reason if this NVRTC cannot serve.
void check_fit(const Nvrtc& nvrtc, const Architecture& gpu, int driver) {
  const Architecture nearest = nvrtc.nearest(gpu);
  const std::string name = text("{} (version {})", nvrtc.path(), cuda_version_name(nvrtc.version()));
  if (nearest.version == 0) fail(Fault::device, "{} no longer compiles for {}", name, gpu.name());
  if (driver != 0 && nvrtc.oldest_driver(nearest) > driver) {
    fail(Fault::device, "{} is too new for the driver, which takes CUDA {}", name, cuda_version_name(driver));
  }
  try {
    nvrtc.compile(probe, nearest);
  } catch (const Error& error) {
    throw error.within(text("{} does not work; put its folder on LD_LIBRARY_PATH", name));
  }
}

}  // namespace

Toolchain::Toolchain(const Architecture& gpu, int driver, const Log& log) {
  std::vector<std::string> refusals;
  for (const std::string& name : nvrtc_candidates()) {
    try {
      auto nvrtc = open_nvrtc(name);
      const Architecture nearest = nvrtc->nearest(gpu);
      if (nvrtc_ && nearest.version <= architecture_.version && nearest.portable) continue;
      check_fit(*nvrtc, gpu, driver);
      nvrtc_ = std::move(nvrtc);
      architecture_ = nearest;
      if (nearest.version == gpu.version && nearest.portable == gpu.portable) break;
    } catch (const Error& error) {
      refusals.push_back(text("\n  {}", error.what()));
      log.write(Severity::verbose, "passing over an NVRTC: {}", error.what());
    }
  }
  if (!nvrtc_) {
    fail(Fault::device,
         "building for {} needs NVRTC, and none that works was found. Install it with `pip install {}`, or name its "
         "file in INGOT_NVRTC. Tried:{}",
         gpu.name(), package_for(driver), join(refusals, ""));
  }
  log.write(Severity::verbose, "compiling with NVRTC {} from {}", cuda_version_name(nvrtc_->version()), nvrtc_->path());
  if (architecture_.version != gpu.version) {
    log.write(Severity::warning,
              "NVRTC {} does not know {}, so kernels are built as PTX for {}, which may be slower. For full speed, run "
              "`pip install -U {}`",
              cuda_version_name(nvrtc_->version()), gpu.name(), architecture_.name(), package_for(driver));
  }
}

std::string Toolchain::identify(const std::string& source) const {
  std::set<const KernelFile*> headers;
  collect_headers(source, headers);
  std::string identity = nvrtc_->settings(architecture_) + '\n' + source;
  for (const KernelFile* header : headers) identity += header->text;
  return digest(identity);
}

std::string Toolchain::compile(const std::string& source) const {
  const std::string key = identify(source);
  if (auto image = cache_.find(key)) return *std::move(image);
  std::string image = nvrtc_->compile(source, architecture_);
  cache_.store(key, image);
  return image;
}

}  // namespace ingot::cuda
