#include <cstring>
#include <new>

#include "device.hpp"

namespace ingot::cudnn {
namespace {

class Host final : public Device {
 public:
  int ordinal() const override { return -1; }

  std::shared_ptr<std::byte> borrow(int64_t bytes, cudaStream_t /*stream*/) override {
    return {static_cast<std::byte*>(::operator new(bytes, std::align_val_t{alignment})),
            [](std::byte* memory) { ::operator delete(memory, std::align_val_t{alignment}); }};
  }

  void copy(Rows to, Rows from, int64_t width, int64_t count, cudaStream_t /*stream*/) override {
    for (int64_t row = 0; row < count; ++row) {
      std::memcpy(to.start + row * to.pitch, from.start + row * from.pitch, width);
    }
  }

  void set(std::byte* place, float value, cudaStream_t /*stream*/) override {
    std::memcpy(place, &value, sizeof value);
  }
  bool is_capturing(cudaStream_t /*stream*/) override { return false; }
  void finish(cudaStream_t /*stream*/) override {}
};

}  // namespace

std::unique_ptr<Device> open_host() { return std::make_unique<Host>(); }

}  // namespace ingot::cudnn
