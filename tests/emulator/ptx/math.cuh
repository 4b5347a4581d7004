// The host twin of src/cuda/kernels/ptx/math.cuh.
#pragma once
#include "interface.hpp"
#include "ptx/cvt.cuh"
#include "types.cuh"

namespace ptx {

[[gnu::const]] f32 min_nan(f32 a, f32 b);
[[gnu::const]] f32 max_nan(f32 a, f32 b);
[[gnu::const]] f32 ex2_approx_ftz(f32 x);
[[gnu::const]] f32 rcp_approx_ftz(f32 x);
[[gnu::const]] f32 tanh_approx(f32 x);

inline u32 max_nan_f16x2(u32 a, u32 b) {
  return cvt_rn_f16x2_f32(max_nan(cvt_f32_f16(a >> 16), cvt_f32_f16(b >> 16)), max_nan(cvt_f32_f16(a), cvt_f32_f16(b)));
}

inline u32 max_nan_bf16x2(u32 a, u32 b) {
  const auto high = [](u32 bits) { return __builtin_bit_cast(f32, bits & 0xffff0000); };
  return cvt_rn_bf16x2_f32(max_nan(high(a), high(b)), max_nan(high(a << 16), high(b << 16)));
}

inline u32 fma_rn_f16x2(u32 a, u32 b, u32 c) {
  const auto half = [&](int shift) {
    return u32(cvt_rn_f16_f32(cvt_f32_f16(a >> shift) * cvt_f32_f16(b >> shift) + cvt_f32_f16(c >> shift))) << shift;
  };
  return half(0) | half(16);
}

}  // namespace ptx
