// Conversions between f32 and INT8 or FP8. They avoid the special-function unit, which would take longer than the GEMM
// that they follow.
#pragma once
#include "common/pack.cuh"

#define HAS_FP8 (__CUDA_ARCH__ >= 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204)

template <typename T>
constexpr bool is_quantized = same<T, u8> || same<T, i8> || same<T, f8e4m3>;

/// Turns the f8e4m3 in the high byte of each half of `word` into an f16 that is exactly 256 times smaller. NaN becomes
/// 480.
INLINE u32 high_bytes_as_halves(u32 word) { return (word & 0x80008000) | (word & 0x7f007f00) >> 1; }

INLINE f32 from_8bit(u8 x) { return __uint_as_float(0x4b000000 | x) - 0x1p23f; }
INLINE f32 from_8bit(i8 x) { return __uint_as_float(0x4b000080 ^ u8(x)) - (0x1p23f + 128); }
INLINE f32 from_8bit(f8e4m3 x) {
  return (x & 0x7f) == 0x7f ? __int_as_float(0x7fffffff) : 256 * widen(f16{u16(high_bytes_as_halves(u8(x) << 8))});
}

/// Rounds `x` to the nearest T, and saturates.
template <typename T>
INLINE u32 to_8bit(f32 x) {
  if constexpr (same<T, f8e4m3>) {
    const f32 size = fminf(fabsf(x), 448);
    const u32 bits = __float_as_uint(size);
    const u32 code =
        size < 0x1p-6f ? __float2uint_rn(512 * size) : (bits - (120 << 23) + 0x7ffff + (bits >> 20 & 1)) >> 20;
    return x != x ? 0x7f : (__float_as_uint(x) >> 24 & 0x80) | code;
  } else {
    return u8(same<T, u8> ? ::min(::max(__float2int_rn(x), 0), 255) : ::min(::max(__float2int_rn(x), -128), 127));
  }
}

/// Does the same for two numbers. They fill the low half of the result, and the low half of `above` fills the rest.
template <typename T>
INLINE u32 to_8bit_pair(f32 low, f32 high, u32 above) {
  if constexpr (same<T, f8e4m3> && HAS_FP8) {
    return ptx::cvt_rn_satfinite_e4m3x2_f32(high, low, u16(above));
  } else if constexpr (same<T, u8> && __CUDA_ARCH__ >= 720) {
    return ptx::cvt_pack_sat_u8_s32(__float2int_rn(high), __float2int_rn(low), above);
  } else if constexpr (same<T, i8> && __CUDA_ARCH__ >= 720) {
    return ptx::cvt_pack_sat_s8_s32(__float2int_rn(high), __float2int_rn(low), above);
  } else {
    return above << 16 | to_8bit<T>(high) << 8 | to_8bit<T>(low);
  }
}

template <typename T, int N>
INLINE Pack<T, N> saturate(const Pack<f32, N>& x) {
  if constexpr (N <= 2) {
    return bit_cast<Pack<T, N>>(typename WordOf<N>::Type(to_8bit_pair<T>(x[0], x[N - 1], 0)));
  } else {
    Pack<u32, N / 4> words;
    EACH(i, N / 4) words[i] = to_8bit_pair<T>(x[4 * i], x[4 * i + 1], to_8bit_pair<T>(x[4 * i + 2], x[4 * i + 3], 0));
    return bit_cast<Pack<T, N>>(words);
  }
}
