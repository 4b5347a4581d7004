#include "common/device.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <new>

#include "common/descriptions.hpp"
#include "common/text.hpp"
#include "cuda_client.hpp"

namespace ingot::integrations {
namespace {

constexpr size_t alignment = 256;

/// It is retained for good, since a host may free a tensor long after its session.
const cuda::PrimaryContext& context_of(int ordinal) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, cuda::PrimaryContext>;
  const std::lock_guard lock(mutex);
  return contexts.try_emplace(ordinal, ordinal).first->second;
}

}  // namespace

int Device::gpu_count() { return static_cast<int>(nvidia_driver().gpu_names.size()); }

Device Device::gpu(int ordinal) {
  if (ordinal >= 0 && ordinal < gpu_count()) return Device(ordinal);
  const std::string& problem = nvidia_driver().problem;
  throw Error(INGOT_ERROR_DEVICE,
              text("there is no GPU ", ordinal, ": ", problem.empty() ? text("there are ", gpu_count()) : problem));
}

std::string Device::name() const { return is_gpu() ? text("cuda:", ordinal_) : "cpu"; }

std::shared_ptr<std::byte> Device::allocate(size_t bytes) const {
  if (is_gpu()) return std::static_pointer_cast<std::byte>(context_of(ordinal_).allocate(bytes));
  return {static_cast<std::byte*>(operator new(bytes, std::align_val_t(alignment))),
          [](std::byte* owned) { operator delete(owned, std::align_val_t(alignment)); }};
}

std::shared_ptr<std::byte> Device::allocate_pinned(size_t bytes) const {
  return is_gpu() ? std::static_pointer_cast<std::byte>(context_of(ordinal_).allocate_pinned(bytes)) : allocate(bytes);
}

void Device::copy(void* to, const void* from, size_t bytes, Stream stream) const {
  if (bytes == 0) return;
  if (!is_gpu()) return void(std::memcpy(to, from, bytes));
  context_of(ordinal_).call(&cuda::DriverApi::cuMemcpyAsync, to, from, bytes, stream);
}

void Device::wait(Stream stream) const {
  if (is_gpu()) context_of(ordinal_).call(&cuda::DriverApi::cuStreamSynchronize, stream);
}

std::byte* Buffer::resize(size_t bytes) {
  if (bytes > capacity_) {
    // The old block goes first, so that both need not fit.
    *this = Buffer(device_, place_);
    const size_t capacity = size_class(bytes);
    memory_ = place_ == Place::pinned ? device_.allocate_pinned(capacity) : device_.allocate(capacity);
    capacity_ = capacity;
  }
  size_ = bytes;
  return data();
}

size_t size_class(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 4, alignment);
  return std::max(bytes, (bytes + step - 1) / step * step);
}

}  // namespace ingot::integrations
