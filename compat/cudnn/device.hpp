// The little that the library does to memory itself. All computing is the engines'.
#pragma once

#include <cudnn.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ingot::cudnn {

/// Rows of bytes, each `pitch` bytes after the one before.
struct Rows {
  std::byte* start;
  int64_t pitch;
};

/// On a GPU all but `finish` happen in the stream's order, without waiting, and may be captured in a CUDA graph.
class Device {
 public:
  static constexpr int64_t alignment = 256;

  virtual ~Device() = default;

  /// The GPU's number, or -1 for the CPU.
  virtual int ordinal() const = 0;
  /// Memory for the work that is enqueued on the stream until the pointer is dropped.
  virtual std::shared_ptr<std::byte> borrow(int64_t bytes, cudaStream_t stream) = 0;
  virtual void copy(Rows to, Rows from, int64_t width, int64_t count, cudaStream_t stream) = 0;
  virtual void set(std::byte* place, float value, cudaStream_t stream) = 0;
  virtual bool is_capturing(cudaStream_t stream) = 0;
  virtual void finish(cudaStream_t stream) = 0;
};

/// The GPU of this thread's context, or else the first. Null if the driver is missing or sees none.
std::unique_ptr<Device> open_current_gpu();
std::unique_ptr<Device> open_host();

}  // namespace ingot::cudnn
