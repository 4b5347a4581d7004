// Warp-wide tensor-core instructions, for sm_75 and everything later.
#pragma once
#include "bytes.cuh"
#include "operand.cuh"
#include "ptx/mma.cuh"

/// Four 8x8 matrices of 16-bit elements. Lane l holds elements 2 * (l % 4) and the next of row l / 4 of each.
using Fragment = Pack<u32, 4>;

/// The elements in 16 bytes.
constexpr int piece = 16 / operand_bytes;

/// An operand in shared memory. Each row has its pieces in another order, so that 8 rows never meet in a bank. Padding
/// would do that too, but copies into rows that are not aligned are much slower.
template <int rows, int length>
struct Rows {
  static constexpr u32 pieces = length <= 2 * piece ? 2 : length <= 4 * piece ? 4 : 8;
  static constexpr int pitch = ceil_div(length, pieces* piece) * pieces * piece;
  Operand elements[rows * pitch];

  INLINE Operand* at(u32 row, u32 column) {
    return elements + (row * pitch + (column ^ row / (8 / pieces) % pieces * piece));
  }
  /// That many slabs of 16 rows further down, where the order of the pieces is the same.
  INLINE u32 address(u32 row, u32 column, int slabs_down) {
    return ptx::cvta_to_shared(at(row, column)) + slabs_down * 16 * pitch * operand_bytes;
  }
};

/// Tensor cores cut off the last 13 bits of an f32, which would shrink every result. A NaN stays as it is, since the
/// carry could make it a number.
INLINE u32 round_to_tf32(f32 x) { return __float_as_uint(x) + (fabsf(x) < infinity() ? 0x1000 : 0); }

/// A fragment that is ready to be multiplied.
INLINE Fragment load_operand(u32 address) {
  Fragment f = ptx::ldmatrix_x4(address);
  if constexpr (same<Operand, f32>) EACH(i, 4) f[i] = round_to_tf32(__uint_as_float(f[i]));
  return f;
}

/// Older cards multiply FP8 as f16, and their sums are this many times too small.
#define WIDENS_FP8 (OPERAND_BITS == 8 && !INTEGER_SUMS && !HAS_FP8)
constexpr f32 sum_factor = WIDENS_FP8 ? 256 * 256 : 1;

/// sums[16x8] += a[16 x product_depth] b[product_depth x 8]. Lane l holds columns 2 * (l % 4) and the next, of row
/// l / 4 and then of 8 rows lower.
INLINE void multiply_add(Sum* sums, const Fragment& a, u32 b_low, u32 b_high) {
#if WIDENS_FP8
  EACH(half, 2) EACH(byte, 2) {
    const auto halves = [&](u32 word) { return high_bytes_as_halves(word << 8 * byte); };
    ptx::mma_m16n8k8_f16(sums, halves(a[2 * half]), halves(a[2 * half + 1]), halves(half == 0 ? b_low : b_high));
  }
#elif __CUDA_ARCH__ >= 800
  ptx::mma_m16n8<Operand>(sums, a, b_low, b_high);
#elif INTEGER_SUMS
  EACH(half, 2) EACH(lower, 2) {
    ptx::mma_m8n8k16<Operand>(sums + 2 * lower, a[2 * half + lower], half == 0 ? b_low : b_high);
  }
#else
  EACH(half, 2) ptx::mma_m16n8k8_f16(sums, a[2 * half], a[2 * half + 1], half == 0 ? b_low : b_high);
#endif
}

/// Copies N elements to shared memory, or zeros if they do not exist. From sm_80 on, it need not have finished before
/// `wait_for_copies`.
template <int N>
INLINE void start_copy(Operand* to, const Operand* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  constexpr int bytes = N * operand_bytes;
  if constexpr (bytes == 16) {
    return ptx::cp_async_cg(ptx::cvta_to_shared(to), from, exists ? 16 : 0);
  } else if constexpr (bytes >= 4) {
    return ptx::cp_async_ca<bytes>(ptx::cvta_to_shared(to), from, exists ? bytes : 0);
  }
#endif
  using Word = typename Stored<Operand, N>::Word;
  *reinterpret_cast<Word*>(to) = exists ? *reinterpret_cast<const Word*>(from) : Word{};
}

INLINE void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  ptx::cp_async_commit_group();
#endif
}

/// Waits for all this thread's groups of copies but the newest `pending`.
template <int pending>
INLINE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  ptx::cp_async_wait_group<pending>();
#endif
}
