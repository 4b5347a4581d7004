#include "cuda/runtime/driver.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/nvidia.hpp"
#include "cuda/toolchain/architecture.hpp"
#include "cuda/toolchain/entry_points.hpp"

namespace ingot::cuda {
namespace {

constexpr int oldest_driver = 11000;

}  // namespace

Driver::Driver() {
  if (std::ranges::none_of(driver_files(), [&](const std::string& file) { return open(file); })) {
    if (passed_over.empty())
      fail(Fault::device, "no NVIDIA driver ({}) was found: install one, or give the container the GPU",
           driver_file_name);
    fail(Fault::device, "no NVIDIA driver works: {}. {}", join(passed_over, "; "), broken_driver_cure);
  }
  const Status status = cuInit(0);
  if (status == Status::no_device) {
    fail(Fault::device, "{} sees no GPU: check CUDA_VISIBLE_DEVICES, and in a container that it was given the GPU",
         name());
  }
  if (status == Status::driver_mismatch) {
    fail(Fault::device, "{} does not match the kernel's module: restart the machine if the driver was just updated",
         name());
  }
  check(status, "start " + name());
}

bool Driver::open(const std::string& file) {
  const auto pass_over = [&](const std::string& reason) {
    if (std::ranges::count(passed_over, reason) == 0) passed_over.push_back(reason);
    return false;
  };
  std::optional<Library> library;
  try {
    library.emplace(file);
  } catch (const Error& error) {
    return !is_absent(error, driver_file_name) && pass_over(error.what());
  }
  path = library->path();
  EntryPoints entry_points(*library);
#define INGOT_RESOLVE(need, symbol, ...) entry_points.need(symbol, #symbol);
  INGOT_DRIVER_FUNCTIONS(INGOT_RESOLVE)
#undef INGOT_RESOLVE

  version = 0;
  if (cuDriverGetVersion != nullptr && cuDriverGetVersion(&version) == Status::stub_library) {
    return pass_over(text("{} is the CUDA toolkit's stub, which is only for linking", path));
  }
  if (version != 0 && version < oldest_driver)
    fail(Fault::device, "{} is too old: install driver 450 or later", name());
  return entry_points.missing().empty() || pass_over(text("{} lacks {}", name(), join(entry_points.missing())));
}

std::string Driver::name() const {
  return text("the NVIDIA driver {} (for CUDA {})", path, cuda_version_name(version));
}

void Driver::refuse(Status status, std::string_view action) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  cuGetErrorName(status, &name);
  cuGetErrorString(status, &meaning);
  fail(status == Status::out_of_memory ? Fault::memory : Fault::device, "cannot {}: {} ({})", action,
       meaning != nullptr ? meaning : "an error that the driver does not describe",
       name != nullptr ? name : text("CUDA status {}", static_cast<int>(status)));
}

}  // namespace ingot::cuda
