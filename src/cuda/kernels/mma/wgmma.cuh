// Warpgroup-level MMA on the tensor cores of sm_90a. See "Matrix Descriptor Format" in the PTX manual.
#pragma once
#include "mma/mma_sync.cuh"
#include "ptx/wgmma.cuh"

/// Describes an operand in shared memory. Only the low word holds the address, so moving it on is a 32-bit addition.
struct MatrixDescriptor {
  u32 low, high;

  INLINE MatrixDescriptor operator+(int bytes) const { return {low + bytes / 16, high}; }
  INLINE operator u64() const { return bit_cast<u64>(*this); }
};

/// Describes a K-major tile whose rows are `row_bytes` long and swizzled.
template <int row_bytes>
INLINE MatrixDescriptor k_major_descriptor(u32 address) {
  constexpr u32 swizzle_mode = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : 3;
  constexpr u32 eight_rows = 8 * row_bytes / 16;
  return {(address & 0x3ffff) >> 4 | 1 << 16, eight_rows | swizzle_mode << 30};
}

/// Describes a K-major matrix with no swizzle, whose rows start 16 bytes apart. The second 16 bytes along K of each lie
/// `k_offset` bytes after its first.
INLINE MatrixDescriptor unswizzled_descriptor(u32 address, u32 k_offset) {
  return {(address & 0x3ffff) >> 4 | k_offset / 16 << 16, 8};
}

/// Describes an N-major tile that lies in swizzled subtiles of 64 columns, `subtile_bytes` apart.
INLINE MatrixDescriptor n_major_descriptor(u32 address, u32 subtile_bytes) {
  return {(address & 0x3ffff) >> 4 | subtile_bytes / 16 << 16, k_major_descriptor<128>(0).high};
}

/// Keeps the compiler from using accumulators before the wait that makes them valid.
template <typename T, int count>
INLINE void fence_accumulators(T (&accumulators)[count]) {
  EACH(i, count) ptx::fence_operand(accumulators[i]);
}

/// Seeing a plain cast, the compiler would keep accumulators as integers, and the moves would serialise the MMAs.
INLINE u32 accumulator_bits(f32 x) { return ptx::mov_b32(x); }
INLINE u32 accumulator_bits(i32 x) { return x; }

/// Is the thread's position in one of a block's first `count` warpgroups.
template <int count>
struct Warpgroup {
  /// The shuffle tells the compiler that this is uniform, which keeps descriptors in uniform registers.
  int index = count == 1 ? 0 : __shfl_sync(~0u, threadIdx.x / 128, 0);
  int thread = threadIdx.x % 128;
  int lane = thread % 32;
  /// Each warp holds 16 of an MMA's 64 rows.
  int warp_row = thread / 32 * 16;
};
