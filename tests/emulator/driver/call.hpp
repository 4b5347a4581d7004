// What all entry points of the emulated driver share.
#pragma once

#include <functional>
#include <string>

#include "base/text.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/toolchain/architecture.hpp"

namespace ingot::emulator {

using cuda::Handle;

/// These are the driver's own numbers.
enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  launch_failed = 719,
  stream_capture_unsupported = 900,
};

struct Refusal {
  Result result;
  std::string reason;
};

template <typename... Arguments>
void insist(bool condition, Result result, std::string_view pattern, const Arguments&... arguments) {
  if (!condition) throw Refusal{result, text(pattern, arguments...)};
}

/// Turns a Refusal into its result. `cuGetErrorString` then gives this thread the reason.
Result attempt(const std::function<void()>& work);
/// Does the same for work that needs a current context, and lets no other such work run meanwhile.
Result in_context(const std::function<void()>& work);

/// INGOT_EMULATOR_GPU names the GPU to emulate.
const cuda::Architecture& emulated_gpu();

}  // namespace ingot::emulator
