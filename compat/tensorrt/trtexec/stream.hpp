#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>

namespace ingot::cli::trtexec {

using Clock = std::chrono::steady_clock;

inline double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// The moments that divide a query into its stages.
enum Moment : uint8_t { started, uploaded, computed, downloaded, moment_count };
using Moments = std::array<double, moment_count>;

/// The same bytes on both sides. On the CPU the two are one.
struct Buffer {
  void* host = nullptr;
  void* device = nullptr;
  size_t bytes = 0;
};

/// Work that a device does in order, with a clock. It is what a client of the library gets from CUDA.
class Stream {
 public:
  /// The queries that may be under way, so that a GPU need not wait for the host between two of them.
  static constexpr size_t slot_count = 2;

  virtual ~Stream() = default;

  /// For Context::enqueue.
  virtual void* handle() const = 0;
  /// It lasts as long as the stream.
  virtual Buffer allocate(size_t bytes) = 0;
  virtual void upload(const Buffer& buffer) = 0;
  virtual void download(const Buffer& buffer) = 0;
  virtual void finish() = 0;

  /// Called by the thread that will mark moments, which then count milliseconds from `epoch`.
  virtual void start_clock(Clock::time_point epoch) = 0;
  virtual void mark(size_t slot, Moment moment) = 0;
  /// Waits for the slot's last moment.
  virtual Moments wait(size_t slot) = 0;
};

std::unique_ptr<Stream> make_host_stream();
std::unique_ptr<Stream> make_cuda_stream(int ordinal, bool spin_wait);

}  // namespace ingot::cli::trtexec
