// Conversions between number formats, and moves that join or split a register. A 16-bit float is passed as its bits.
#pragma once
#include "types.cuh"

namespace ptx {

INLINE f32 cvt_f32_f16(u16 x) {
  f32 result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
  return result;
}

INLINE u16 cvt_rn_f16_f32(f32 x) {
  u16 result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}

/// This needs sm_80.
INLINE u32 cvt_rn_f16x2_f32(f32 high, f32 low) {
  u32 result;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
  return result;
}

/// This needs sm_80.
INLINE u32 cvt_rn_bf16x2_f32(f32 high, f32 low) {
  u32 result;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
  return result;
}

/// This needs sm_89. The two results fill the low half of the register, and `above` fills the high half.
INLINE u32 cvt_rn_satfinite_e4m3x2_f32(f32 high, f32 low, u16 above) {
  u32 result;
  asm("{ .reg .b16 pair; cvt.rn.satfinite.e4m3x2.f32 pair, %1, %2; mov.b32 %0, {pair, %3}; }"
      : "=r"(result)
      : "f"(high), "f"(low), "h"(above));
  return result;
}

// These two need sm_72. The two results fill the low half of the register, and the low half of `above` the high half.
INLINE u32 cvt_pack_sat_u8_s32(i32 high, i32 low, u32 above) {
  u32 result;
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(high), "r"(low), "r"(above));
  return result;
}

INLINE u32 cvt_pack_sat_s8_s32(i32 high, i32 low, u32 above) {
  u32 result;
  asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(high), "r"(low), "r"(above));
  return result;
}

INLINE u32 mov_b32(f32 x) {
  u32 bits;
  asm("mov.b32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}

INLINE u32 mov_b32_pack(u16 low, u16 high) {
  u32 pair;
  asm("mov.b32 %0, {%1, %2};" : "=r"(pair) : "h"(low), "h"(high));
  return pair;
}

INLINE void mov_b32_unpack(u16& low, u16& high, u32 pair) {
  asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(pair));
}

}  // namespace ptx
