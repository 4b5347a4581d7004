#include <dlfcn.h>

#include <bit>
#include <climits>

#include "device.hpp"
#include "refusal.hpp"

namespace ingot::cudnn {
namespace {

/// A context or a memory pool.
using DriverHandle = void*;

/// The driver's CUmemPoolProps, for memory of one GPU.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int ordinal = 0;
  std::byte unused[72] = {};
};

/// The driver's CUDA_MEMCPY2D, between addresses of any kind.
struct RowCopy {
  struct Side {
    explicit Side(Rows rows) : address(rows.start), pitch(rows.pitch) {}

    size_t corner[2] = {};
    int memory_type = 4;
    void* host = nullptr;
    void* address;
    void* array = nullptr;
    size_t pitch;
  };

  Side from;
  Side to;
  int64_t width;
  int64_t count;
};

/// The driver that the program's own CUDA calls go to.
void* driver_library() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library;
}

template <typename... Parameters>
class EntryPoint {
 public:
  explicit EntryPoint(const char* name)
      : name_(name), function_(reinterpret_cast<int (*)(Parameters...)>(dlsym(driver_library(), name))) {
    if (function_ == nullptr) {
      throw Refusal(CUDNN_STATUS_NOT_INITIALIZED, joined("the NVIDIA driver lacks ", name, ": install 460 or later"));
    }
  }

  int attempt(Parameters... arguments) const { return function_(arguments...); }

  void operator()(Parameters... arguments) const {
    constexpr int out_of_memory = 2;
    const int status = attempt(arguments...);
    if (status == 0) return;
    const char* reason = nullptr;
    EntryPoint<int, const char**>("cuGetErrorString").attempt(status, &reason);
    throw Refusal(
        status == out_of_memory ? CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED : CUDNN_STATUS_EXECUTION_FAILED,
        joined(name_, " failed: ", reason != nullptr ? reason : "unknown error", " (", status, ')'));
  }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

class Gpu final : public Device {
 public:
  Gpu() {
    // It fails if no context is current, and the CUDA runtime would then start on the first GPU too.
    EntryPoint<int*>("cuCtxGetDevice").attempt(&ordinal_);
    DriverHandle made = nullptr;
    EntryPoint<DriverHandle*, int>("cuDevicePrimaryCtxRetain")(&made, ordinal_);
    context_ = {made, [this](DriverHandle) { release_context_.attempt(ordinal_); }};

    // The default pool gives its memory back at every wait, and it is the program's to configure.
    constexpr int release_threshold = 4;
    uint64_t never = UINT64_MAX;
    const Scope scope(*this);
    const PoolProperties properties{.ordinal = ordinal_};
    EntryPoint<DriverHandle*, const PoolProperties*>("cuMemPoolCreate")(&made, &properties);
    pool_ = {made, [this](DriverHandle pool) { destroy_pool_.attempt(pool); }};
    EntryPoint<DriverHandle, int, void*>("cuMemPoolSetAttribute")(made, release_threshold, &never);
  }

  int ordinal() const override { return ordinal_; }

  std::shared_ptr<std::byte> borrow(int64_t bytes, cudaStream_t stream) override {
    const auto scope = std::make_shared<Scope>(*this);
    std::byte* memory = nullptr;
    allocate_(&memory, bytes, pool_.get(), stream);
    return {memory, [this, scope, stream](std::byte* borrowed) { release_.attempt(borrowed, stream); }};
  }

  void copy(Rows to, Rows from, int64_t width, int64_t count, cudaStream_t stream) override {
    const Scope scope(*this);
    const auto is_allowed = [width](Rows rows) { return rows.pitch >= width && rows.pitch <= INT_MAX; };
    if (count > 1 && is_allowed(to) && is_allowed(from)) {
      const RowCopy rows{RowCopy::Side(from), RowCopy::Side(to), width, count};
      return copy_rows_(&rows, stream);
    }
    for (int64_t row = 0; row < count; ++row) {
      copy_(to.start + row * to.pitch, from.start + row * from.pitch, width, stream);
    }
  }

  void set(std::byte* place, float value, cudaStream_t stream) override {
    const Scope scope(*this);
    fill_(place, std::bit_cast<unsigned>(value), 1, stream);
  }

  bool is_capturing(cudaStream_t stream) override {
    const Scope scope(*this);
    int state = 0;
    capture_state_(stream, &state);
    return state != 0;
  }

  void finish(cudaStream_t stream) override {
    const Scope scope(*this);
    wait_(stream);
  }

 private:
  /// Makes the GPU's context current for a while.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu) : gpu_(&gpu) { gpu.push_context_(gpu.context_.get()); }
    ~Scope() {
      DriverHandle popped = nullptr;
      gpu_->pop_context_.attempt(&popped);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Gpu* gpu_;
  };

  EntryPoint<int> release_context_{"cuDevicePrimaryCtxRelease_v2"};
  EntryPoint<DriverHandle> push_context_{"cuCtxPushCurrent_v2"};
  EntryPoint<DriverHandle*> pop_context_{"cuCtxPopCurrent_v2"};
  EntryPoint<DriverHandle> destroy_pool_{"cuMemPoolDestroy"};
  EntryPoint<std::byte**, size_t, DriverHandle, cudaStream_t> allocate_{"cuMemAllocFromPoolAsync"};
  EntryPoint<std::byte*, cudaStream_t> release_{"cuMemFreeAsync"};
  EntryPoint<std::byte*, std::byte*, size_t, cudaStream_t> copy_{"cuMemcpyAsync"};
  EntryPoint<const RowCopy*, cudaStream_t> copy_rows_{"cuMemcpy2DAsync_v2"};
  EntryPoint<std::byte*, unsigned, size_t, cudaStream_t> fill_{"cuMemsetD32Async"};
  EntryPoint<cudaStream_t, int*> capture_state_{"cuStreamIsCapturing"};
  EntryPoint<cudaStream_t> wait_{"cuStreamSynchronize"};

  int ordinal_ = 0;
  std::shared_ptr<void> context_;
  std::shared_ptr<void> pool_;
};

}  // namespace

std::unique_ptr<Device> open_current_gpu() {
  if (driver_library() == nullptr || EntryPoint<unsigned>("cuInit").attempt(0) != 0) return nullptr;
  return std::make_unique<Gpu>();
}

}  // namespace ingot::cudnn
