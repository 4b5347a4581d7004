#include "cuda/toolchain/nvrtc_search.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/library.hpp"
#include "base/nvidia.hpp"

namespace ingot::cuda {

std::vector<std::string> nvrtc_candidates() {
  if (const auto named = environment("INGOT_NVRTC")) return {*named};
  return nvrtc_files();
}

std::shared_ptr<const Nvrtc> open_nvrtc(const std::string& name) {
  // NVRTC opens its built-in functions by a bare name, which finds a library that is already loaded.
  for (const std::string& builtins : nvrtc_builtins(name)) Library{builtins};
  try {
    return std::make_shared<Nvrtc>(name);
  } catch (const Error& error) {
    if (is_guessed_nvrtc(name) && is_absent(error, name)) return nullptr;
    throw;
  }
}

}  // namespace ingot::cuda
