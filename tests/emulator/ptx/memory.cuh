// The host twin of src/cuda/kernels/ptx/memory.cuh.
#pragma once
#include "interface.hpp"
#include "types.cuh"

#define shared_memory ingot::emulator::dynamic_shared_memory()

namespace ingot::emulator {

void cp_async(u32 to, const void* from, int bytes, int source_bytes);
void cp_async_wait_group(int pending);

}  // namespace ingot::emulator

namespace ptx {

[[gnu::const]] u32 cvta_to_shared(const void* pointer);

// A prefetch never faults, whatever its address.
inline void prefetch_global_l1(const void*) {}
inline void prefetch_global_l2(const void*) {}

inline Pack<u32, 4> ld_global_evict_first_v4(const void* address) {
  struct alignas(16) Vector {
    Pack<u32, 4> words;
  };
  const Vector loaded = *static_cast<const Vector*>(address);
  return loaded.words;
}

[[gnu::no_sanitize_thread, gnu::noinline]] inline i32 ld_relaxed_gpu(const i32* address) { return *address; }

inline void cp_async_cg(u32 to, const void* from, int source_bytes) {
  ingot::emulator::cp_async(to, from, 16, source_bytes);
}

template <int bytes>
void cp_async_ca(u32 to, const void* from, int source_bytes) {
  ingot::emulator::cp_async(to, from, bytes, source_bytes);
}

void cp_async_commit_group();

template <int pending>
void cp_async_wait_group() {
  ingot::emulator::cp_async_wait_group(pending);
}

}  // namespace ptx
