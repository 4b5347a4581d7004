// How a grid starts, finds its work and reaches its shared memory.
#pragma once
#include "ptx/griddepcontrol.cuh"
#include "ptx/memory.cuh"

// With programmatic dependent launch (sm_90 and later), a kernel starts while the one before it still runs. Until it
// has waited it may read only operands that are fixed, and write nothing, since the arena reuses memory. Every block
// waits, or a later kernel could overtake.
INLINE void launch_dependent_grids() {
#if __CUDA_ARCH__ >= 900
  ptx::griddepcontrol_launch_dependents();
#endif
}

INLINE void wait_for_prerequisite_grids() {
#if __CUDA_ARCH__ >= 900
  ptx::griddepcontrol_wait();
#endif
}

/// Every other kernel goes through its work backward, and so starts on what the one before it left in the L2 cache.
template <typename Problem>
INLINE u32 in_walk_order(const Problem& p, u32 item, u32 count) {
  return p.goes_backward ? count - 1 - item : item;
}

template <typename Problem>
INLINE u32 block_index(const Problem& p) {
  return in_walk_order(p, blockIdx.x, gridDim.x);
}

/// Turns a linear index into coordinates, the fastest axis first.
template <typename T>
struct Unravel {
  T rest;

  INLINE T take(T size) {
    const T coordinate = rest % size;
    rest /= size;
    return coordinate;
  }
};

// These take an offset from a `SharedStorage`.
template <typename T>
INLINE T* shared_pointer(int offset) {
  return reinterpret_cast<T*>(shared_memory + offset);
}

INLINE u32 shared_address(int offset) { return ptx::cvta_to_shared(shared_memory) + offset; }
