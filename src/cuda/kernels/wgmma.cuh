// The tensor-core instruction of sm_90a, which a group of four warps issues together.
#pragma once
#include "operand.cuh"
#include "ptx/wgmma.cuh"

/// Describes a depth-major tile in shared memory whose rows are `row_bytes` long and swizzled.
template <int row_bytes>
INLINE u64 describe_operand(u32 address) {
  constexpr u64 mode = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : 3;
  constexpr u64 eight_rows = 8 * row_bytes / 16;
  return (address & 0x3ffff) >> 4 | 1ull << 16 | eight_rows << 32 | mode << 62;
}

/// Describes a tile with a row for each depth. It lies in swizzled chunks of 64 columns, `chunk_bytes` apart.
INLINE u64 describe_transposed_operand(u32 address, u64 chunk_bytes) {
  return describe_operand<128>(address) + ((chunk_bytes / 16 - 1) << 16);
}

/// Keeps the compiler from using sums before the wait that makes them valid.
template <int count>
INLINE void settle(Sum (&sums)[count]) {
  EACH(i, count) ptx::fence_operand(sums[i]);
}

/// Seeing a plain cast, the compiler would keep the sums as integers, and the moves would serialise the products.
INLINE u32 bits_of_sum(f32 sum) { return ptx::mov_b32(sum); }
INLINE u32 bits_of_sum(i32 sum) { return sum; }
