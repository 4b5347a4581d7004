#include "cuda/runtime/nvtx.hpp"

#include "base/file.hpp"
#include "base/library.hpp"

namespace ingot::cuda {
namespace {

struct Nvtx {
  int (*push)(const char*) = nullptr;
  int (*pop)() = nullptr;
};

/// Profilers announce themselves in this variable. The library is part of the CUDA toolkit, which renamed it in 12.9.
Nvtx open_nvtx() {
  if (!environment("NVTX_INJECTION64_PATH")) return {};
  for (const char* name : {"libnvtx3interop.so.1", "libnvToolsExt.so.1"}) {
    try {
      const Library library(name);
      const Nvtx found = {reinterpret_cast<int (*)(const char*)>(library.find("nvtxRangePushA")),
                          reinterpret_cast<int (*)()>(library.find("nvtxRangePop"))};
      if (found.push != nullptr && found.pop != nullptr) return found;
    } catch (const Error&) {
      continue;
    }
  }
  return {};
}

const Nvtx& nvtx() {
  static const Nvtx opened = open_nvtx();
  return opened;
}

}  // namespace

NvtxRange::NvtxRange(const char* name) {
  if (nvtx().push != nullptr) nvtx().push(name);
}

NvtxRange::NvtxRange(const Origins* layers) {
  if (nvtx().push != nullptr)
    nvtx().push(layers != nullptr && !layers->empty() ? join(*layers).c_str() : "unnamed layer");
}

NvtxRange::~NvtxRange() {
  if (nvtx().pop != nullptr) nvtx().pop();
}

}  // namespace ingot::cuda
