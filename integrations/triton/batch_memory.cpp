#include "triton/batch_memory.hpp"

#include <algorithm>

namespace ingot::integrations::triton {
namespace {

/// Waits if a GPU other than `own` has to do it.
void copy_between(Device own, Device other, void* to, const void* from, size_t bytes) {
  if (own.is_gpu()) return own.copy(to, from, bytes);
  other.copy(to, from, bytes);
  other.wait();
}

void join(std::span<const Piece<const std::byte>> pieces, Device device, std::byte* to) {
  for (const auto& piece : pieces) {
    copy_between(device, piece.device, to, piece.data, piece.bytes);
    to += piece.bytes;
  }
}

}  // namespace

const void* Gatherer::gather(std::span<const Piece<const std::byte>> pieces) {
  if (pieces.size() == 1 && pieces[0].device.ordinal() == device_.ordinal()) return pieces[0].data;
  size_t bytes = 0;
  for (const auto& piece : pieces) bytes += piece.bytes;
  joined_.resize(bytes);
  if (device_.is_gpu() && std::ranges::none_of(pieces, &Device::is_gpu, &Piece<const std::byte>::device)) {
    join(pieces, Device::cpu(), pinned_.resize(bytes));
    device_.copy(joined_.data(), pinned_.data(), bytes);
  } else {
    join(pieces, device_, joined_.data());
  }
  return joined_.data();
}

void Scatterer::begin(const Buffer& whole) {
  whole_ = &whole;
  is_downloaded_ = false;
}

void Scatterer::copy(size_t offset, const Piece<std::byte>& piece) {
  if (!device_.is_gpu() || piece.device.is_gpu()) {
    return copy_between(device_, piece.device, piece.data, whole_->data() + offset, piece.bytes);
  }
  if (!is_downloaded_) {
    device_.copy(pinned_.resize(whole_->size()), whole_->data(), whole_->size());
    device_.wait();
    is_downloaded_ = true;
  }
  Device::cpu().copy(piece.data, pinned_.data() + offset, piece.bytes);
}

}  // namespace ingot::integrations::triton
