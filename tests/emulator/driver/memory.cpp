// The emulated driver's allocations and copies.
#include "emulator/gpu/memory.hpp"

#include <algorithm>
#include <cstring>

#include "emulator/driver/stream.hpp"

namespace ingot::emulator {
namespace {

void* allocate_or_refuse(size_t bytes, MemoryKind kind) {
  insist(bytes > 0, Result::invalid_value, "an allocation cannot be empty");
  void* memory = allocate(bytes, kind);
  insist(memory != nullptr, Result::out_of_memory, "out of memory");
  return memory;
}

Result allocate_now(void** memory, size_t bytes, MemoryKind kind) {
  return in_context([&] {
    forbid_during_capture();
    *memory = allocate_or_refuse(bytes, kind);
  });
}

void check_device_range(const void* address, size_t bytes) {
  insist(is_allocated(address, bytes), Result::invalid_value, "the {} bytes at {} are not within one allocation", bytes,
         address);
}

enum Side { neither = 0, target = 1, source = 2 };

Result copy(void* to, const void* from, size_t bytes, int on_device, Handle stream) {
  return in_context([&] {
    submit(stream, [=] {
      if (on_device & target) check_device_range(to, bytes);
      if (on_device & source) check_device_range(from, bytes);
      std::memmove(to, from, bytes);
    });
  });
}

/// The driver's CUDA_MEMCPY2D, of which only unified addresses are emulated.
struct Copy2d {
  struct Rows {
    size_t x, y;
    int memory_type;
    void* host;
    std::byte* address;
    void* array;
    size_t pitch;
  };

  Rows from, to;
  size_t width, height;
};

}  // namespace

extern "C" {

Result cuMemAlloc_v2(void** memory, size_t bytes) { return allocate_now(memory, bytes, MemoryKind::device); }
Result cuMemAllocHost_v2(void** memory, size_t bytes) { return allocate_now(memory, bytes, MemoryKind::pinned_host); }
Result cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) { return cuMemAllocHost_v2(memory, bytes); }

Result cuMemHostGetDevicePointer_v2(void** on_device, void* on_host, unsigned /*flags*/) {
  *on_device = on_host;
  return in_context([&] { check_device_range(on_host, 1); });
}

Result cuMemFree_v2(void* memory) {
  return in_context([&] {
    forbid_during_capture();
    insist(release(memory), Result::invalid_value, "{} was not allocated", memory);
  });
}

Result cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  *total = total_memory;
  return in_context([&] { *free = free_memory(); });
}

// A pool keeps nothing, and memory that is freed during a capture lives as long as the graph.
Result cuMemPoolCreate(Handle* pool, const void* /*properties*/) {
  return in_context([&] { *pool = pool; });
}

Result cuMemPoolSetAttribute(Handle /*pool*/, int /*attribute*/, void* /*value*/) { return Result::success; }
Result cuMemPoolDestroy(Handle /*pool*/) { return Result::success; }

Result cuMemAllocFromPoolAsync(void** memory, size_t bytes, Handle /*pool*/, Handle /*stream*/) {
  return in_context([&] { *memory = allocate_or_refuse(bytes, MemoryKind::device); });
}

Result cuMemFreeAsync(void* memory, Handle stream) {
  return in_context([&] {
    const std::shared_ptr<void> owner(memory, release);
    if (Graph* graph = capture_of(stream)) graph->owned.push_back(owner);
  });
}

Result cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, Handle stream) {
  return copy(to, from, bytes, target, stream);
}

Result cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, Handle stream) {
  return copy(to, from, bytes, source, stream);
}

Result cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, Handle stream) {
  return copy(to, from, bytes, target | source, stream);
}

Result cuMemcpyAsync(void* to, const void* from, size_t bytes, Handle stream) {
  return copy(to, from, bytes, neither, stream);
}

Result cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes, target, nullptr); }
Result cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes, source, nullptr); }
Result cuMemcpy(void* to, const void* from, size_t bytes) { return copy(to, from, bytes, neither, nullptr); }

Result cuMemcpy2DAsync_v2(const Copy2d* rows, Handle stream) {
  const auto start = [](const Copy2d::Rows& side, size_t row) {
    return side.address + (side.y + row) * side.pitch + side.x;
  };
  return in_context([&] {
    submit(stream, [start, rows = *rows] {
      for (size_t row = 0; row < rows.height; ++row)
        std::memmove(start(rows.to, row), start(rows.from, row), rows.width);
    });
  });
}

Result cuMemsetD32Async(uint32_t* to, uint32_t value, size_t count, Handle stream) {
  return in_context([&] {
    submit(stream, [=] {
      check_device_range(to, count * sizeof value);
      std::fill_n(to, count, value);
    });
  });
}
}

}  // namespace ingot::emulator
