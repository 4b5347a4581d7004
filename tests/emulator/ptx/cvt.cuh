// The host twin of src/cuda/kernels/ptx/cvt.cuh.
#pragma once
#include "interface.hpp"
#include "types.cuh"

namespace ptx {

[[gnu::const]] f32 cvt_f32_f16(u16 x);
[[gnu::const]] u16 cvt_rn_f16_f32(f32 x);
[[gnu::const]] u32 cvt_rn_f16x2_f32(f32 high, f32 low);
[[gnu::const]] u32 cvt_rn_bf16x2_f32(f32 high, f32 low);
[[gnu::const]] u32 cvt_rn_satfinite_e4m3x2_f32(f32 high, f32 low, u16 above);
[[gnu::const]] u32 cvt_pack_sat_u8_s32(i32 high, i32 low, u32 above);
[[gnu::const]] u32 cvt_pack_sat_s8_s32(i32 high, i32 low, u32 above);

inline u32 mov_b32(f32 x) { return __builtin_bit_cast(u32, x); }
inline u32 mov_b32_pack(u16 low, u16 high) { return u32(high) << 16 | low; }
inline void mov_b32_unpack(u16& low, u16& high, u32 pair) {
  low = u16(pair);
  high = u16(pair >> 16);
}

}  // namespace ptx
