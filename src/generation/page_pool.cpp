#include "generation/page_pool.hpp"

#include <numeric>

namespace ingot::generation {
namespace {

/// The pool doubles, so that it is seldom copied, but never gets more to spare than this.
constexpr int64_t most_spare_bytes = int64_t{1} << 29;

}  // namespace

PagePool::PagePool(Device& device, Stream stream, Ints page_bytes, int64_t most_pages)
    : device_(&device),
      stream_(stream),
      page_bytes_(std::move(page_bytes)),
      most_pages_(most_pages),
      layers_(page_bytes_.size()) {}

int64_t PagePool::bytes_of_page() const { return std::reduce(page_bytes_.begin(), page_bytes_.end()); }

std::vector<int32_t> PagePool::take(int64_t count) {
  const int64_t needed = size_ + count - std::ssize(free_);
  if (needed > most_pages_) fail(Fault::memory, "the cache is full");
  if (needed > size_) {
    const int64_t ample = std::clamp(size_ + std::min(size_, most_spare_bytes / bytes_of_page()), needed, most_pages_);
    try {
      grow_to(ample);
    } catch (const Error& error) {
      if (error.fault() != Fault::memory || ample == needed) throw;
      grow_to(needed);
    }
  }
  std::vector<int32_t> pages(free_.rbegin(), free_.rbegin() + count);
  free_.resize(free_.size() - count);
  return pages;
}

void PagePool::grow_to(int64_t size) {
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    if (layers_[layer].holds(size * page_bytes_[layer])) continue;
    DeviceMemory larger;
    larger.reserve(*device_, size * page_bytes_[layer]);
    if (size_ > 0) {
      device_->copy(larger.address(), address(layer), size_ * page_bytes_[layer], CopyKind::within_device, stream_);
      device_->synchronize(stream_);
    }
    layers_[layer] = std::move(larger);
  }
  std::vector<int32_t> added(size - size_);
  std::iota(added.rbegin(), added.rend(), static_cast<int32_t>(size_));
  free_.insert(free_.begin(), added.begin(), added.end());
  size_ = size;
}

}  // namespace ingot::generation
