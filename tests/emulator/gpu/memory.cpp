#include "emulator/gpu/memory.hpp"

#include <cstdlib>
#include <cstring>

#include "emulator/gpu/grid.hpp"

namespace ingot::emulator {
namespace {

/// No allocation comes nearer than this to another, so that an overrun does not land in one.
constexpr size_t margin = 4096;
/// Operands are aligned to this, so no two of them share so many bytes.
constexpr size_t granule = 16;

struct Allocation {
  uintptr_t start = 0;
  size_t bytes = 0;
  MemoryKind kind = MemoryKind::device;
  /// For each granule, this has the number of the last launch that wrote to it.
  uint32_t* writers = nullptr;

  bool holds(uintptr_t address, size_t size) const {
    return address - start < bytes && size <= start + bytes - address;
  }
};

/// They are found by their end. The map outlives every static object that may hold device memory.
std::map<uintptr_t, Allocation>& allocations = *new std::map<uintptr_t, Allocation>;
/// Kernels mostly go back and forth between a few.
std::array<Allocation, 4> recent;
size_t bytes_in_use = 0;

uint32_t launch_number = 0;
/// The launches from this one on may still be running.
uint32_t oldest_running = 0;

const Allocation* find_allocation(uintptr_t address, size_t bytes) {
  for (const Allocation& allocation : recent) {
    if (allocation.holds(address, bytes)) return &allocation;
  }
  const auto found = allocations.upper_bound(address);
  if (found == allocations.end() || !found->second.holds(address, bytes)) return nullptr;
  static size_t turn = 0;
  return &(recent[++turn % recent.size()] = found->second);
}

const char* verb(Access access) { return access == Access::read ? "reads" : "writes"; }

[[noreturn]] void fault_out_of_bounds(uintptr_t address, size_t bytes, Access access) {
  const auto near = allocations.upper_bound(address - margin);
  if (near == allocations.end() || near->second.start > address + margin)
    fault("it {} {} bytes out of bounds, at {:#x}, far from any allocation", verb(access), bytes, address);
  fault("it {} {} bytes out of bounds, at offset {} of an allocation of {}", verb(access), bytes,
        static_cast<intptr_t>(address - near->second.start), near->second.bytes);
}

void check_alignment(uintptr_t address, size_t alignment) {
  if ((address & (alignment - 1)) != 0)
    fault("it uses the address {:#x}, which is not aligned to {}", address, alignment);
}

// Each block has a window, with its shared memory in the middle. The rest of the window catches overruns.
constexpr size_t window_bytes = size_t{1} << 20;
constexpr unsigned most_blocks = 16;
alignas(1024) std::byte windows[most_blocks][window_bytes];
/// As on an H100, the system keeps the first addresses of shared memory.
constexpr uint32_t first_shared_address = 1024;

void check_shared(intptr_t offset, size_t bytes, size_t alignment) {
  if (offset < 0 || offset + bytes > cluster.launch->shared_bytes) {
    fault("it uses {} bytes out of bounds, at offset {} of its {} bytes of shared memory", bytes, offset,
          cluster.launch->shared_bytes);
  }
  check_alignment(offset, alignment);
}

bool lies_in(const void* address, const void* start, size_t bytes) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) < bytes;
}

[[gnu::noinline]] void check_beyond_stack(const void* address, size_t bytes, size_t alignment, Access access) {
  const Launch& launch = *cluster.launch;
  if (lies_in(address, windows, sizeof windows))
    return check_shared(static_cast<const std::byte*>(address) - shared_memory_of(current->block->rank), bytes,
                        alignment);
  if (lies_in(address, launch.entry->start, launch.entry->end - launch.entry->start))
    return check_alignment(reinterpret_cast<uintptr_t>(address), alignment);
  if (lies_in(address, launch.argument_memory.data(), launch.argument_memory.size()) ||
      lies_in(address, launch.arguments.data(), launch.arguments.size() * sizeof(void*))) {
    return;
  }
  check_global(address, bytes, alignment, access);
}

void check_access(const void* address, size_t bytes, size_t alignment, Access access) {
  if (!current->fibre->holds(address)) check_beyond_stack(address, bytes, alignment, access);
}

}  // namespace

size_t free_memory() { return total_memory - bytes_in_use; }

void* allocate(size_t bytes, MemoryKind kind) {
  if (bytes > free_memory()) return nullptr;
  auto* memory = static_cast<std::byte*>(std::aligned_alloc(margin, (bytes / margin + 3) * margin));
  if (memory == nullptr) return nullptr;
  memory += margin;
  std::memset(memory, poison, bytes);
  const auto start = reinterpret_cast<uintptr_t>(memory);
  allocations[start + bytes] = {start, bytes, kind,
                                static_cast<uint32_t*>(std::calloc(bytes / granule + 1, sizeof(uint32_t)))};
  bytes_in_use += bytes;
  return memory;
}

bool release(void* address) {
  const auto found = allocations.upper_bound(reinterpret_cast<uintptr_t>(address));
  if (found == allocations.end() || found->second.start != reinterpret_cast<uintptr_t>(address)) return false;
  bytes_in_use -= found->second.bytes;
  std::free(found->second.writers);
  std::free(static_cast<std::byte*>(address) - margin);
  allocations.erase(found);
  recent = {};
  return true;
}

bool is_allocated(const void* address, size_t bytes) {
  return bytes == 0 || find_allocation(reinterpret_cast<uintptr_t>(address), bytes) != nullptr;
}

void count_launch(bool is_dependent) {
  ++launch_number;
  if (!is_dependent) oldest_running = launch_number;
}

void check_global(const void* pointer, size_t bytes, size_t alignment, Access access) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const Allocation* allocation = find_allocation(address, bytes);
  if (allocation == nullptr) fault_out_of_bounds(address, bytes, access);
  check_alignment(address, alignment);
  if (allocation->kind == MemoryKind::pinned_host) return;

  const bool is_early = cluster.launch->is_dependent && !current->has_waited_for_previous_kernel;
  if (access == Access::read && !is_early) return;
  if (access == Access::write && is_early) fault("it writes to global memory before griddepcontrol.wait");
  const size_t offset = address - allocation->start;
  for (size_t i = offset / granule; i <= (offset + bytes - 1) / granule; ++i) {
    if (access == Access::write) {
      allocation->writers[i] = launch_number;
    } else if (allocation->writers[i] >= oldest_running) {
      fault("it reads before griddepcontrol.wait what a kernel that may still be running writes");
    }
  }
}

std::byte* shared_memory_of(unsigned rank) { return windows[rank] + window_bytes / 2; }

char* dynamic_shared_memory() { return reinterpret_cast<char*>(shared_memory_of(current->block->rank)); }

uint32_t shared_address_of(const void* pointer) {
  const unsigned rank = current->block->rank;
  if (!lies_in(pointer, windows[rank], window_bytes)) fault("cvta is emulated only for dynamic shared memory");
  return with_rank(first_shared_address + (static_cast<const std::byte*>(pointer) - shared_memory_of(rank)), rank);
}

std::byte* cluster_bytes_at(uint32_t address, size_t bytes, size_t alignment) {
  const unsigned rank = rank_of(address);
  if (rank >= cluster.blocks.size()) fault("it uses the shared address {:#x}, which is out of bounds", address);
  if (cluster.blocks[rank].alive == 0)
    fault("it uses the shared memory of block {} of its cluster, which has exited", rank);
  const intptr_t offset = intptr_t{with_rank(address, 0)} - first_shared_address;
  check_shared(offset, bytes, alignment);
  return shared_memory_of(rank) + offset;
}

std::byte* shared_bytes_at(uint32_t address, size_t bytes, size_t alignment) {
  if (rank_of(address) != current->block->rank) fault("it uses the shared address {:#x} of another block", address);
  return cluster_bytes_at(address, bytes, alignment);
}

// Kernels are compiled with -fsanitize=thread, only for the call that this puts before each load and store. These take
// the place of that sanitizer's library.
extern "C" {

#define HOOKS(bytes)                                                                                  \
  void __tsan_read##bytes(void* address) { check_access(address, bytes, bytes, Access::read); }       \
  void __tsan_write##bytes(void* address) { check_access(address, bytes, bytes, Access::write); }     \
  void __tsan_unaligned_read##bytes(void* address) { check_access(address, bytes, 1, Access::read); } \
  void __tsan_unaligned_write##bytes(void* address) { check_access(address, bytes, 1, Access::write); }
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
#undef HOOKS

void __tsan_read_range(void* address, size_t bytes) { check_access(address, bytes, 1, Access::read); }
void __tsan_write_range(void* address, size_t bytes) { check_access(address, bytes, 1, Access::write); }

void* __tsan_memset(void* to, int value, size_t bytes) {
  __tsan_write_range(to, bytes);
  return std::memset(to, value, bytes);
}

void* __tsan_memmove(void* to, void* from, size_t bytes) {
  __tsan_read_range(from, bytes);
  __tsan_write_range(to, bytes);
  return std::memmove(to, from, bytes);
}

void* __tsan_memcpy(void* to, void* from, size_t bytes) { return __tsan_memmove(to, from, bytes); }

void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
}

}  // namespace ingot::emulator
