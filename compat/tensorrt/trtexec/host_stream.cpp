#include <cstdlib>
#include <new>
#include <vector>

#include "stream.hpp"

namespace ingot::cli::trtexec {
namespace {

/// Work is over when its call returns, and nothing needs copying.
class HostStream final : public Stream {
 public:
  void* handle() const override { return nullptr; }

  Buffer allocate(size_t bytes) override {
    constexpr size_t alignment = 256;
    void* memory = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
    if (!memory) throw std::bad_alloc();
    blocks_.emplace_back(memory, std::free);
    return {memory, memory, bytes};
  }
  void upload(const Buffer&) override {}
  void download(const Buffer&) override {}
  void finish() override {}

  void start_clock(Clock::time_point epoch) override { epoch_ = epoch; }
  void mark(size_t slot, Moment moment) override {
    Moments& moments = slots_[slot];
    const bool after_copy = moment == uploaded || moment == downloaded;
    moments[moment] = after_copy ? moments[moment - 1] : milliseconds_since(epoch_);
  }
  Moments wait(size_t slot) override { return slots_[slot]; }

 private:
  std::vector<std::shared_ptr<void>> blocks_;
  Clock::time_point epoch_;
  std::array<Moments, slot_count> slots_ = {};
};

}  // namespace

std::unique_ptr<Stream> make_host_stream() { return std::make_unique<HostStream>(); }

}  // namespace ingot::cli::trtexec
