#pragma once

#include "engine/caches.hpp"
#include "engine/runtime/device_memory.hpp"

namespace ingot {

/// How a cache lies in its buffer of [outer, capacity, inner]. The first `length` rows of each run are in use, and the
/// others are spare.
struct CacheLayout {
  DType dtype = DType::f32;
  int64_t outer = 0;
  int64_t length = 0;
  int64_t capacity = 0;
  int64_t inner = 0;

  /// The layout that a run with these sizes starts from.
  static CacheLayout of(const KvCache& cache, const Bindings& bindings);

  int64_t bytes() const { return outer * capacity * row_bytes(); }
  int64_t row_bytes() const { return inner * bits_of(dtype) / 8; }
  friend bool operator==(const CacheLayout&, const CacheLayout&) = default;

  /// The buffer's contents for a dense value, and the other way round.
  Tensor spread(const Tensor& value) const;
  Tensor gathered(const Tensor& buffer, DType given, const Ints& shape) const;

  /// Copies a buffer of this layout to a new one that differs only in its capacity.
  DeviceMemory moved(const DeviceMemory& from, int64_t new_capacity, Device& device, Stream stream) const;
};

}  // namespace ingot
