// Floating-point instructions that CUDA C++ has no function for.
#pragma once
#include "types.cuh"

namespace ptx {

// These four need sm_80. Unlike `fminf` and `fmaxf`, they give NaN if either operand is NaN.
INLINE f32 min_nan(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

INLINE f32 max_nan(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// These two take the maximum in each half of the registers.
INLINE u32 max_nan_f16x2(u32 a, u32 b) {
  asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

INLINE u32 max_nan_bf16x2(u32 a, u32 b) {
  asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

INLINE f32 ex2_approx_ftz(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

INLINE f32 rcp_approx_ftz(f32 x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// This needs sm_75.
INLINE f32 tanh_approx(f32 x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Computes a * b + c in each half of the registers.
INLINE u32 fma_rn_f16x2(u32 a, u32 b, u32 c) {
  u32 d;
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(d) : "r"(a), "r"(b), "r"(c));
  return d;
}

}  // namespace ptx
