#include "cuda/toolchain/nvrtc_instances.hpp"

#include <map>
#include <mutex>
#include <optional>

#include "base/library.hpp"
#include "cuda/toolchain/nvrtc_fit.hpp"

namespace ingot::cuda {
namespace {

struct Instance {
  std::once_flag loaded;
  std::optional<Nvrtc> nvrtc;
};

Instance& instance_at(const std::string& path, int number) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, int>, Instance> instances;
  const std::lock_guard lock(mutex);
  return instances[{path, number}];
}

}  // namespace

const Nvrtc& nvrtc_instance(const Nvrtc& original, int number, const Architecture& architecture) {
  if (number == 0) return original;
  Instance& instance = instance_at(original.path(), number);
  std::call_once(instance.loaded, [&] {
    try {
      Nvrtc copy(private_copy_of_library(original.path()));
      check_fit(copy, architecture, 0);
      if (copy.version() == original.version()) instance.nvrtc = std::move(copy);
    } catch (const Error&) {  // The build only takes longer.
    }
  });
  return instance.nvrtc ? *instance.nvrtc : original;
}

}  // namespace ingot::cuda
