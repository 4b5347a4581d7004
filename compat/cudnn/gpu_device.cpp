#include <bit>
#include <climits>

#include "device.hpp"
#include "has_gpu.hpp"

namespace ingot::cudnn {
namespace {

using cuda::DriverApi;

class Gpu final : public Device {
 public:
  Gpu() {
    // The default pool gives its memory back at every wait, and it is the program's to configure.
    const cuda::PoolProperties properties = {.ordinal = context_.ordinal()};
    pool_ = context_.make(&DriverApi::cuMemPoolCreate, &DriverApi::cuMemPoolDestroy, &properties);
    uint64_t never = UINT64_MAX;
    context_.call(&DriverApi::cuMemPoolSetAttribute, pool_.get(), cuda::PoolProperties::release_threshold_attribute,
                  &never);
  }

  int ordinal() const override { return context_.ordinal(); }

  std::shared_ptr<std::byte> borrow(int64_t bytes, cudaStream_t stream) override {
    const auto scope = std::make_shared<cuda::PrimaryContext::Scope>(context_);
    void* memory = nullptr;
    cuda::call(&DriverApi::cuMemAllocFromPoolAsync, &memory, bytes, pool_.get(), stream);
    return {static_cast<std::byte*>(memory),
            [scope, stream](std::byte* borrowed) { cuda::client_driver().cuMemFreeAsync(borrowed, stream); }};
  }

  void copy(Rows to, Rows from, int64_t width, int64_t count, cudaStream_t stream) override {
    const cuda::PrimaryContext::Scope scope(context_);
    const auto is_allowed = [width](Rows rows) { return rows.pitch >= width && rows.pitch <= INT_MAX; };
    if (count > 1 && is_allowed(to) && is_allowed(from)) {
      const auto side = [](Rows rows) {
        return cuda::RowCopy::Side{.address = rows.start, .pitch = static_cast<size_t>(rows.pitch)};
      };
      const cuda::RowCopy rows = {side(from), side(to), static_cast<size_t>(width), static_cast<size_t>(count)};
      return cuda::call(&DriverApi::cuMemcpy2DAsync_v2, &rows, stream);
    }
    for (int64_t row = 0; row < count; ++row) {
      cuda::call(&DriverApi::cuMemcpyAsync, to.start + row * to.pitch, from.start + row * from.pitch, width, stream);
    }
  }

  void set(std::byte* place, float value, cudaStream_t stream) override {
    context_.call(&DriverApi::cuMemsetD32Async, place, std::bit_cast<unsigned>(value), 1, stream);
  }

  bool is_capturing(cudaStream_t stream) override {
    int state = 0;
    context_.call(&DriverApi::cuStreamIsCapturing, stream, &state);
    return state != 0;
  }

  void finish(cudaStream_t stream) override { context_.call(&DriverApi::cuStreamSynchronize, stream); }

 private:
  cuda::PrimaryContext context_ = cuda::PrimaryContext::current();
  std::shared_ptr<void> pool_;
};

}  // namespace

std::unique_ptr<Device> open_current_gpu() { return cuda::has_gpu() ? std::make_unique<Gpu>() : nullptr; }

}  // namespace ingot::cudnn
