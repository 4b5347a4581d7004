#pragma once

#include <array>
#include <functional>
#include <optional>
#include <random>

#include "engine/runtime/device_memory.hpp"

namespace ingot {

/// The counts that a context's Draws read and move on. They are on the device, where a captured graph can do so too.
class DrawCounters {
 public:
  /// `index` is that of a buffer whose storage is `counter`. The first call waits for `stream`, which no one captures.
  void* address(int index, Device& device, const std::function<Stream()>& stream) {
    const bool is_unseeded = index == 1;
    DeviceMemory& counter = counters_.at(index);
    // On the host each run starts afresh, or the children of a fork would all draw the same numbers.
    if (counter.address() == nullptr || (is_unseeded && device.is_host())) {
      // A Draw's result is the count after it, and a seeded one's first must be 0.
      const int64_t start = is_unseeded ? random_start() : -1;
      device.copy(counter.reserve(device, sizeof start), &start, sizeof start, CopyKind::to_device, stream());
    }
    return counter.address();
  }

  void share(SharedBlocks& blocks) const {
    for (const DeviceMemory& counter : counters_) counter.share(blocks);
  }

 private:
  int64_t random_start() {
    if (!entropy_) entropy_.emplace();
    return std::uniform_int_distribution<int64_t>()(*entropy_);
  }

  std::array<DeviceMemory, 2> counters_;
  std::optional<std::random_device> entropy_;
};

}  // namespace ingot
