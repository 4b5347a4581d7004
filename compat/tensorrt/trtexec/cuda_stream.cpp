#include <dlfcn.h>

#include <algorithm>
#include <vector>

#include "descriptions.hpp"
#include "stream.hpp"
#include "text.hpp"

namespace ingot::cli::trtexec {
namespace {

/// A context, a stream, an event or an address on the GPU.
using Handle = void*;

void* driver_symbol(const char* name) {
  static void* const driver = dlopen(driver_path().c_str(), RTLD_NOW);
  void* symbol = driver ? dlsym(driver, name) : nullptr;
  if (!symbol) fail("the NVIDIA driver has no {}", name);
  return symbol;
}

/// A function of the driver. A call throws if it fails.
template <typename... Parameters>
class DriverCall {
 public:
  explicit DriverCall(const char* name) : name_(name), function_(reinterpret_cast<Function>(driver_symbol(name))) {}

  int attempt(Parameters... arguments) const { return function_(arguments...); }

  void operator()(Parameters... arguments) const {
    const int status = attempt(arguments...);
    if (status == 0) return;
    const char* reason = nullptr;
    DriverCall<int, const char**>("cuGetErrorString").attempt(status, &reason);
    fail("{} failed: {} ({})", name_, reason ? reason : "unknown error", status);
  }

 private:
  using Function = int (*)(Parameters...);

  const char* name_;
  Function function_;
};

struct Driver {
  DriverCall<int*, int> get_device{"cuDeviceGet"};
  DriverCall<Handle*, int> retain_context{"cuDevicePrimaryCtxRetain"};
  DriverCall<int> release_context{"cuDevicePrimaryCtxRelease_v2"};
  DriverCall<Handle> set_context{"cuCtxSetCurrent"};
  DriverCall<Handle*, unsigned> create_stream{"cuStreamCreate"};
  DriverCall<Handle> destroy_stream{"cuStreamDestroy_v2"};
  DriverCall<Handle> wait_for_stream{"cuStreamSynchronize"};
  DriverCall<Handle*, unsigned> create_event{"cuEventCreate"};
  DriverCall<Handle> destroy_event{"cuEventDestroy_v2"};
  DriverCall<Handle, Handle> record_event{"cuEventRecord"};
  DriverCall<Handle> wait_for_event{"cuEventSynchronize"};
  DriverCall<float*, Handle, Handle> elapsed{"cuEventElapsedTime"};
  DriverCall<Handle*, size_t> allocate{"cuMemAlloc_v2"};
  DriverCall<Handle> release{"cuMemFree_v2"};
  DriverCall<void**, size_t> allocate_pinned{"cuMemAllocHost_v2"};
  DriverCall<void*> release_pinned{"cuMemFreeHost"};
  DriverCall<Handle, const void*, size_t, Handle> upload{"cuMemcpyHtoDAsync_v2"};
  DriverCall<void*, Handle, size_t, Handle> download{"cuMemcpyDtoHAsync_v2"};
};

class CudaStream final : public Stream {
 public:
  CudaStream(int ordinal, bool spin_wait) {
    constexpr unsigned non_blocking_stream = 1;
    constexpr unsigned sleeping_event = 1;
    int device = 0;
    driver_.get_device(&device, ordinal);
    Handle context = nullptr;
    driver_.retain_context(&context, device);
    context_ = {context, [this, device](Handle) { driver_.release_context.attempt(device); }};
    driver_.set_context(context);

    stream_ = make(driver_.create_stream, non_blocking_stream, driver_.destroy_stream);
    origin_ = make(driver_.create_event, 0U, driver_.destroy_event);
    for (auto& events : slots_) {
      for (size_t moment = 0; moment < moment_count; ++moment) {
        const unsigned flags = moment == downloaded && !spin_wait ? sleeping_event : 0;
        events[moment] = make(driver_.create_event, flags, driver_.destroy_event);
      }
    }
  }

  ~CudaStream() override { driver_.wait_for_stream.attempt(stream_); }

  void* handle() const override { return stream_; }

  Buffer allocate(size_t bytes) override {
    const size_t size = std::max<size_t>(bytes, 1);
    return {make(driver_.allocate_pinned, size, driver_.release_pinned), make(driver_.allocate, size, driver_.release),
            bytes};
  }
  void upload(const Buffer& buffer) override {
    if (buffer.bytes > 0) driver_.upload(buffer.device, buffer.host, buffer.bytes, stream_);
  }
  void download(const Buffer& buffer) override {
    if (buffer.bytes > 0) driver_.download(buffer.host, buffer.device, buffer.bytes, stream_);
  }
  void finish() override { driver_.wait_for_stream(stream_); }

  void start_clock(Clock::time_point epoch) override {
    driver_.set_context(context_.get());
    driver_.record_event(origin_, stream_);
    driver_.wait_for_event(origin_);
    origin_ms_ = milliseconds_since(epoch);
  }
  void mark(size_t slot, Moment moment) override { driver_.record_event(slots_[slot][moment], stream_); }

  Moments wait(size_t slot) override {
    const auto& events = slots_[slot];
    driver_.wait_for_event(events[downloaded]);
    // The driver answers in single precision, so stages are measured from each other and not from the origin.
    Moments moments = {origin_ms_ + between(origin_, events[started])};
    for (size_t moment = 1; moment < moment_count; ++moment) {
      moments[moment] = moments[moment - 1] + between(events[moment - 1], events[moment]);
    }
    return moments;
  }

 private:
  template <typename Argument>
  Handle make(const DriverCall<Handle*, Argument>& create, Argument argument, const DriverCall<Handle>& destroy) {
    Handle made = nullptr;
    create(&made, argument);
    owned_.emplace_back(made, [&destroy](Handle handle) { destroy.attempt(handle); });
    return made;
  }

  double between(Handle first, Handle second) const {
    float milliseconds = 0;
    driver_.elapsed(&milliseconds, first, second);
    return milliseconds;
  }

  Driver driver_;
  std::shared_ptr<void> context_;
  std::vector<std::shared_ptr<void>> owned_;
  Handle stream_ = nullptr;
  Handle origin_ = nullptr;
  double origin_ms_ = 0;
  std::array<std::array<Handle, moment_count>, slot_count> slots_ = {};
};

}  // namespace

std::unique_ptr<Stream> make_cuda_stream(int ordinal, bool spin_wait) {
  return std::make_unique<CudaStream>(ordinal, spin_wait);
}

}  // namespace ingot::cli::trtexec
