#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "plan/arena.hpp"

namespace ingot {

/// Keeps what a captured run uses alive.
using SharedBlocks = std::vector<std::shared_ptr<const void>>;

/// A block of device memory that grows on demand.
class DeviceMemory {
 public:
  void* address() const { return block_.get(); }
  bool holds(int64_t bytes) const { return block_ != nullptr && bytes <= capacity_; }
  void share(SharedBlocks& blocks) const {
    if (block_) blocks.push_back(block_);
  }

  /// Growing loses the contents. A block that has grown once will likely grow again, so it gets room to spare,
  /// if there is any.
  void* reserve(Device& device, int64_t bytes) {
    if (holds(bytes)) return address();
    const int64_t needed = std::max(bytes, arena_alignment);
    const int64_t ample = capacity_ + capacity_ / 4;
    block_.reset();
    capacity_ = 0;
    try {
      return take(device, std::max(needed, ample));
    } catch (const Error& error) {
      if (error.fault() != Fault::memory || ample <= needed) throw;
      return take(device, needed);
    }
  }

  void* upload(Device& device, const Tensor& value, Stream stream) {
    const int64_t bytes = std::ssize(value.bytes());
    reserve(device, bytes);
    if (bytes > 0) device.copy(address(), value.bytes().data(), bytes, CopyKind::to_device, stream);
    return address();
  }

 private:
  void* take(Device& device, int64_t bytes) {
    block_ = device.allocate(bytes);
    capacity_ = bytes;
    return address();
  }

  std::shared_ptr<void> block_;
  int64_t capacity_ = 0;
};

/// Fills a tensor from the device's memory.
inline void download(Device& device, const void* from, const Tensor& to, Stream stream) {
  if (to.count() > 0) device.copy(to.bytes().data(), from, std::ssize(to.bytes()), CopyKind::to_host, stream);
}

}  // namespace ingot
