#include "cuda/backend.hpp"

namespace ingot::cuda {

std::shared_ptr<Device> open_device(int /*ordinal*/) { fail(Fault::device, "no CUDA back end"); }

std::unique_ptr<Compiler> make_compiler(const std::string& /*target*/, const Log& /*log*/) {
  fail(Fault::device, "no CUDA back end");
}

}  // namespace ingot::cuda
