// Joins the requests' parts of a tensor, and hands them out again. On a GPU, all the parts that are on the host cross
// in one copy, through pinned memory.
#pragma once

#include "triton/request.hpp"

namespace ingot::integrations::triton {

class Gatherer {
 public:
  explicit Gatherer(Device device) : device_(device), joined_(device), pinned_(device, Buffer::Place::pinned) {}

  /// The result is on the device, and is complete in the order of this thread's stream.
  const void* gather(std::span<const Piece<const std::byte>> pieces);

 private:
  Device device_;
  Buffer joined_;
  Buffer pinned_;
};

class Scatterer {
 public:
  explicit Scatterer(Device device) : device_(device), pinned_(device, Buffer::Place::pinned) {}

  /// Starts on a tensor in the device's memory.
  void begin(const Buffer& whole);
  /// Fills a piece with the bytes from `offset` on.
  void copy(size_t offset, const Piece<std::byte>& piece);

 private:
  Device device_;
  Buffer pinned_;
  const Buffer* whole_ = nullptr;
  bool is_downloaded_ = false;
};

}  // namespace ingot::integrations::triton
