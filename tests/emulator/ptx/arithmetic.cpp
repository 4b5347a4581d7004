// The instructions of cvt.cuh and math.cuh. Approximate ones are computed exactly.
#include <algorithm>
#include <cmath>

#include "graph/half.hpp"
#include "ptx/cvt.cuh"
#include "ptx/math.cuh"

namespace ptx {
namespace {

f32 flush_to_zero(f32 x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

u32 saturate_to_e4m3(f32 x) {
  return std::isnan(x) ? 0x7f : ingot::to_small_float(ingot::DType::f8e4m3, std::clamp(x, -448.0F, 448.0F));
}

u32 pack_saturated(i32 high, i32 low, u32 above, i32 least) {
  const auto saturate = [&](i32 x) { return u32{static_cast<u8>(std::clamp(x, least, least + 255))}; };
  return above << 16 | saturate(high) << 8 | saturate(low);
}

}  // namespace

f32 cvt_f32_f16(u16 x) { return ingot::from_f16(x); }
u16 cvt_rn_f16_f32(f32 x) { return ingot::to_f16(x); }
u32 cvt_rn_f16x2_f32(f32 high, f32 low) { return mov_b32_pack(ingot::to_f16(low), ingot::to_f16(high)); }
u32 cvt_rn_bf16x2_f32(f32 high, f32 low) { return mov_b32_pack(ingot::to_bf16(low), ingot::to_bf16(high)); }

u32 cvt_rn_satfinite_e4m3x2_f32(f32 high, f32 low, u16 above) {
  return mov_b32_pack(saturate_to_e4m3(high) << 8 | saturate_to_e4m3(low), above);
}

u32 cvt_pack_sat_u8_s32(i32 high, i32 low, u32 above) { return pack_saturated(high, low, above, 0); }
u32 cvt_pack_sat_s8_s32(i32 high, i32 low, u32 above) { return pack_saturated(high, low, above, -128); }

// Here -0 counts as less than +0.
f32 min_nan(f32 a, f32 b) { return std::isunordered(a, b) ? NAN : a < b || (a == b && std::signbit(a)) ? a : b; }
f32 max_nan(f32 a, f32 b) { return std::isunordered(a, b) ? NAN : a > b || (a == b && std::signbit(b)) ? a : b; }

f32 ex2_approx_ftz(f32 x) { return flush_to_zero(std::exp2(x)); }
f32 rcp_approx_ftz(f32 x) { return flush_to_zero(1 / flush_to_zero(x)); }
f32 tanh_approx(f32 x) { return std::tanh(x); }

}  // namespace ptx
