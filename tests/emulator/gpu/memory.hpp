// Global and shared memory, and the checks on every access that a kernel makes to them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::emulator {

enum class Access { read, write };

/// Kernels may use pinned host memory at any time, since no arena reuses it.
enum class MemoryKind { device, pinned_host };

inline constexpr size_t total_memory = size_t{8} << 30;
size_t free_memory();

/// Returns null if there is not enough.
void* allocate(size_t bytes, MemoryKind kind);
/// Returns false unless `allocate` gave this address.
bool release(void* address);
bool is_allocated(const void* address, size_t bytes);

/// Starts a new kernel. Unless it is a dependent launch, all earlier writes are visible to it from its start.
void count_launch(bool is_dependent);

// The rest is for the current thread, and ends the kernel if a GPU would fault or the result would be undefined.

void check_global(const void* address, size_t bytes, size_t alignment, Access access);

std::byte* shared_memory_of(unsigned rank);
/// As on an H100, the address of shared memory has the rank of its block in the top byte.
inline unsigned rank_of(uint32_t address) { return address >> 24; }
inline uint32_t with_rank(uint32_t address, unsigned rank) { return rank << 24 | (address & 0xffffff); }
uint32_t shared_address_of(const void* pointer);
/// Gives the bytes at an address in this thread's block.
std::byte* shared_bytes_at(uint32_t address, size_t bytes, size_t alignment);
/// Gives the bytes at an address in any block of the cluster.
std::byte* cluster_bytes_at(uint32_t address, size_t bytes, size_t alignment);

}  // namespace ingot::emulator
