// Warp-level MMA on the tensor cores of sm_75 and later. An operand of f32 stands for TF32.
#pragma once
#include "common/quantize.cuh"
#include "ptx/mma.cuh"

/// One MMA, of a warp or of a warpgroup, takes 32 bytes along K.
template <typename Operand>
constexpr int mma_k = 32 / sizeof(Operand);

/// Holds four 8x8 matrices of 16-bit elements. Lane l has elements 2 * (l % 4) and the next of row l / 4 of each.
using Fragment = Pack<u32, 4>;

/// Tensor cores cut off the last 13 bits of an f32, which would shrink every result. A NaN stays as it is, since the
/// carry could make it a number.
INLINE u32 round_to_tf32(f32 x) { return __float_as_uint(x) + (fabsf(x) < infinity() ? 0x1000 : 0); }

template <typename Operand>
INLINE Fragment load_fragment(u32 address) {
  Fragment f = ptx::ldmatrix_x4(address);
  if constexpr (same<Operand, f32>) EACH(i, 4) f[i] = round_to_tf32(__uint_as_float(f[i]));
  return f;
}

/// Turns 16 columns of accumulators into the A operand of a further MMA.
template <typename Operand>
INLINE Fragment to_fragment(const f32* accumulators) {
  Fragment f;
  EACH(i, 4) f[i] = pack_pair<Operand>(accumulators[2 * i], accumulators[2 * i + 1]);
  return f;
}

/// Before sm_89, FP8 is multiplied as f16, and the accumulators come out `accumulator_scale` times too small.
template <typename Operand>
constexpr bool emulates_fp8 = same<Operand, f8e4m3> && !HAS_FP8;
template <typename Operand>
constexpr f32 accumulator_scale = emulates_fp8<Operand> ? 256 * 256 : 1;

/// Computes d[16 x 8] += a[16 x mma_k] b[mma_k x 8]. Lane l holds columns 2 * (l % 4) and the next, first of row l / 4
/// and then of 8 rows lower.
template <typename Operand>
INLINE void mma_sync(Accumulator<Operand>* d, const Fragment& a, u32 b_low, u32 b_high) {
  if constexpr (emulates_fp8<Operand>) {
    EACH(half, 2) EACH(byte, 2) {
      const auto halves = [&](u32 word) { return high_bytes_as_halves(word << 8 * byte); };
      ptx::mma_m16n8k8_f16(d, halves(a[2 * half]), halves(a[2 * half + 1]), halves(half == 0 ? b_low : b_high));
    }
  } else if constexpr (__CUDA_ARCH__ >= 800) {
    ptx::mma_m16n8<Operand>(d, a, b_low, b_high);
  } else if constexpr (same<Accumulator<Operand>, i32>) {
    EACH(half, 2)
    EACH(lower, 2) ptx::mma_m8n8k16<Operand>(d + 2 * lower, a[2 * half + lower], half == 0 ? b_low : b_high);
  } else {
    EACH(half, 2) ptx::mma_m16n8k8_f16(d, a[2 * half], a[2 * half + 1], half == 0 ? b_low : b_high);
  }
}
