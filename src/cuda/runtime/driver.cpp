#include "cuda/runtime/driver.hpp"

#include "base/error.hpp"
#include "cuda/toolchain/architecture.hpp"
#include "cuda/toolchain/entry_points.hpp"

namespace ingot::cuda {
namespace {

constexpr int oldest_driver = 11000;

Library open_library() {
  try {
    return Library("libcuda.so.1");
  } catch (const Error& error) {
    fail(Fault::device, "no NVIDIA driver was found ({})", error.what());
  }
}

}  // namespace

Driver::Driver() {
  const Library library = open_library();
  EntryPoints entry_points(library);
#define INGOT_RESOLVE(need, symbol, ...) entry_points.need(symbol, #symbol);
  INGOT_DRIVER_FUNCTIONS(INGOT_RESOLVE)
#undef INGOT_RESOLVE

  if (cuDriverGetVersion != nullptr) cuDriverGetVersion(&version);
  const std::string name = text("the NVIDIA driver {} (for CUDA {})", library.path(), cuda_version_name(version));
  if (version != 0 && version < oldest_driver) fail(Fault::device, "{} is too old: install driver 450 or later", name);
  if (!entry_points.missing().empty()) {
    fail(Fault::device,
         "{} lacks {}: install the driver again, and see that no other libcuda.so.1 is on LD_LIBRARY_PATH", name,
         join(entry_points.missing()));
  }

  const Status status = cuInit(0);
  if (status == Status::no_device) {
    fail(Fault::device, "{} sees no GPU: check CUDA_VISIBLE_DEVICES, and in a container that it was given the GPU",
         name);
  }
  if (status == Status::driver_mismatch) {
    fail(Fault::device, "{} does not match the kernel's module: restart the machine if the driver was just updated",
         name);
  }
  check(status, "start " + name);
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
