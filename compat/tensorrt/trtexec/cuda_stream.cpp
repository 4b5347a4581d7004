#include <vector>

#include "cuda_client.hpp"
#include "stream.hpp"

namespace ingot::cli::trtexec {
namespace {

using cuda::DriverApi;
using cuda::Handle;

class CudaStream final : public Stream {
 public:
  CudaStream(int ordinal, bool spin_wait) : context_(ordinal) {
    cuda::call(&DriverApi::cuCtxSetCurrent, context_.handle());
    stream_ =
        keep(context_.make(&DriverApi::cuStreamCreate, &DriverApi::cuStreamDestroy_v2, cuda::non_blocking_stream));
    origin_ = make_event(0);
    for (auto& events : slots_) {
      for (size_t moment = 0; moment < moment_count; ++moment) {
        events[moment] = make_event(moment == downloaded && !spin_wait ? cuda::blocking_sync_event : 0);
      }
    }
  }

  ~CudaStream() override { cuda::client_driver().cuStreamSynchronize(stream_); }

  void* handle() const override { return stream_; }

  Buffer allocate(size_t bytes) override {
    return {keep(context_.allocate_pinned(bytes)), keep(context_.allocate(bytes)), bytes};
  }
  void upload(const Buffer& buffer) override {
    if (buffer.bytes > 0)
      cuda::call(&DriverApi::cuMemcpyHtoDAsync_v2, buffer.device, buffer.host, buffer.bytes, stream_);
  }
  void download(const Buffer& buffer) override {
    if (buffer.bytes > 0)
      cuda::call(&DriverApi::cuMemcpyDtoHAsync_v2, buffer.host, buffer.device, buffer.bytes, stream_);
  }
  void finish() override { cuda::call(&DriverApi::cuStreamSynchronize, stream_); }

  void start_clock(Clock::time_point epoch) override {
    cuda::call(&DriverApi::cuCtxSetCurrent, context_.handle());
    cuda::call(&DriverApi::cuEventRecord, origin_, stream_);
    cuda::call(&DriverApi::cuEventSynchronize, origin_);
    origin_ms_ = milliseconds_since(epoch);
  }
  void mark(size_t slot, Moment moment) override {
    cuda::call(&DriverApi::cuEventRecord, slots_[slot][moment], stream_);
  }

  Moments wait(size_t slot) override {
    const auto& events = slots_[slot];
    cuda::call(&DriverApi::cuEventSynchronize, events[downloaded]);
    // The driver answers in single precision, so stages are measured from each other and not from the origin.
    Moments moments = {origin_ms_ + between(origin_, events[started])};
    for (size_t moment = 1; moment < moment_count; ++moment) {
      moments[moment] = moments[moment - 1] + between(events[moment - 1], events[moment]);
    }
    return moments;
  }

 private:
  Handle keep(std::shared_ptr<void> made) { return owned_.emplace_back(std::move(made)).get(); }
  Handle make_event(unsigned flags) {
    return keep(context_.make(&DriverApi::cuEventCreate, &DriverApi::cuEventDestroy_v2, flags));
  }

  static double between(Handle first, Handle second) {
    float milliseconds = 0;
    cuda::call(&DriverApi::cuEventElapsedTime, &milliseconds, first, second);
    return milliseconds;
  }

  cuda::PrimaryContext context_;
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
