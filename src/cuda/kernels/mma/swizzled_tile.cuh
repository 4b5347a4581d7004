// Operand tiles in shared memory for `ldmatrix`, and the `cp.async` copies that fill them.
#pragma once
#include "common/pack.cuh"
#include "ptx/memory.cuh"

/// `ldmatrix` and `cp.async` move chunks of 16 bytes.
template <typename T>
constexpr int chunk_size = 16 / sizeof(T);

/// Each row has its chunks in another order (an XOR swizzle), so that 8 rows never meet in a bank. Padding would do
/// that too, but copies into rows that are not aligned are much slower.
template <typename T, int rows, int columns>
struct SwizzledTile {
  static constexpr int row_bytes = swizzled_row_bytes(columns * sizeof(T)), pitch = row_bytes / sizeof(T);
  static constexpr u32 chunks = lesser(row_bytes / 16, 8);
  T elements[rows * pitch];

  INLINE T* at(u32 row, u32 column) {
    return elements + (row * pitch + (column ^ row / (8 / chunks) % chunks * chunk_size<T>));
  }
  /// The swizzle repeats every 16 rows, so `fragments_down` adds only a constant.
  INLINE u32 address(u32 row, u32 column, int fragments_down) {
    return ptx::cvta_to_shared(at(row, column)) + fragments_down * 16 * row_bytes;
  }
};

/// Copies N elements to shared memory, or zeros if they do not exist. Before sm_80 the copy is synchronous.
template <int N, typename T>
INLINE void copy_async(T* to, const T* from, bool exists) {
  constexpr int bytes = N * sizeof(T);
  if constexpr (__CUDA_ARCH__ >= 800 && bytes == 16) {
    ptx::cp_async_cg(ptx::cvta_to_shared(to), from, exists ? 16 : 0);
  } else if constexpr (__CUDA_ARCH__ >= 800 && bytes >= 4) {
    ptx::cp_async_ca<bytes>(ptx::cvta_to_shared(to), from, exists ? bytes : 0);
  } else {
    using Word = typename Raw<T, N>::Word;
    *reinterpret_cast<Word*>(to) = exists ? *reinterpret_cast<const Word*>(from) : Word{};
  }
}

INLINE void commit_copies() {
#if __CUDA_ARCH__ >= 800
  ptx::cp_async_commit_group();
#endif
}

/// Waits for all this thread's committed groups of copies but the newest `pending`.
template <int pending>
INLINE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  ptx::cp_async_wait_group<pending>();
#endif
}
