#include "engine/runtime/cache_layout.hpp"

#include <cmath>

#include "graph/ops/elementwise.hpp"
#include "reference/reference.hpp"

namespace ingot {
namespace {

Tensor converted(const Tensor& value, DType dtype) {
  if (value.dtype() == dtype) return value;
  Bindings none;
  const Tensor result = reference::evaluate(ops::Cast{dtype}, {value}, none).front();
  for (int64_t i = 0; bits_of(dtype) <= bits_of(value.dtype()) && i < value.count(); ++i) {
    require(!std::isinf(result.number(i)) || std::isinf(value.number(i)),
            "a cache holds {}, which is too large for {}: build the engine in FP32", value.number(i), dtype);
  }
  return result;
}

void copy_runs(const Tensor& from, const Tensor& to, int64_t runs, int64_t bytes) {
  for (int64_t run = 0; run < runs; ++run) {
    std::ranges::copy(from.bytes().subspan(from.byte_count() / runs * run, bytes),
                      to.bytes().begin() + to.byte_count() / runs * run);
  }
}

}  // namespace

CacheLayout CacheLayout::of(const KvCache& cache, const Bindings& bindings) {
  const Ints sizes = evaluate({cache.outer, cache.before, cache.capacity(), cache.inner}, bindings);
  return {cache.updated.dtype(), sizes[0], sizes[1], sizes[2], sizes[3]};
}

Tensor CacheLayout::spread(const Tensor& value) const {
  Tensor buffer(dtype, {outer, capacity, inner});
  copy_runs(converted(value, dtype), buffer, outer, length * row_bytes());
  return buffer;
}

Tensor CacheLayout::gathered(const Tensor& buffer, DType given, const Ints& shape) const {
  const Tensor value(dtype, shape);
  copy_runs(buffer, value, outer, length * row_bytes());
  return converted(value, given);
}

DeviceMemory CacheLayout::moved(const DeviceMemory& from, int64_t new_capacity, Device& device, Stream stream) const {
  const int64_t used = length * row_bytes();
  const int64_t pitch = new_capacity * row_bytes();
  const Tensor zeros(DType::u8, {pitch - used});
  DeviceMemory to;
  auto* start = static_cast<std::byte*>(to.reserve(device, outer * pitch));
  for (int64_t run = 0; run < outer && used < pitch; ++run) {
    device.copy(start + run * pitch + used, zeros.bytes().data(), pitch - used, CopyKind::to_device, stream);
  }
  for (int64_t run = 0; run < outer && used > 0; ++run) {
    const std::byte* rows = static_cast<std::byte*>(from.address()) + run * capacity * row_bytes();
    device.copy(start + run * pitch, rows, used, CopyKind::within_device, stream);
  }
  device.synchronize(stream);
  return to;
}

}  // namespace ingot
