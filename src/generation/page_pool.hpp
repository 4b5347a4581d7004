#pragma once

#include <vector>

#include "engine/runtime/device_memory.hpp"

namespace ingot::generation {

/// The memory of a paged cache: one block for each layer, all with the same numbered pages. It grows as it is needed.
class PagePool {
 public:
  /// `page_bytes` is by layer. The device and the stream outlive this.
  PagePool(Device& device, Stream stream, Ints page_bytes, int64_t most_pages);

  int64_t size() const { return size_; }
  void* address(size_t layer) const { return layers_[layer].address(); }
  int64_t bytes_of_page() const;

  /// Throws Fault::memory if there are not so many. The addresses may change.
  std::vector<int32_t> take(int64_t count);
  void give_back(std::span<const int32_t> pages) { free_.insert(free_.end(), pages.rbegin(), pages.rend()); }

 private:
  void grow_to(int64_t size);

  Device* device_;
  Stream stream_;
  Ints page_bytes_;
  int64_t most_pages_;
  int64_t size_ = 0;
  std::vector<DeviceMemory> layers_;
  /// The next to be taken is the last.
  std::vector<int32_t> free_;
};

}  // namespace ingot::generation
