#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
// Highway's assertions call its library, which is not linked.
#define HWY_IS_DEBUG_BUILD 0
#include <hwy/highway.h>

#include "cpu/simd.hpp"

/// For loops over a tile, which stays in registers only if they are unrolled.
#define INGOT_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> floats;
using Vector = hn::Vec<decltype(floats)>;
inline constexpr int64_t lanes = HWY_LANES(float);
static_assert(lanes <= most_lanes);

HWY_INLINE Vector splat(float value) { return hn::Set(floats, value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(floats, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, floats, to); }

/// Whether masked loads and stores leave the memory behind the other lanes alone.
inline constexpr bool has_masked_access = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

/// The lanes past the `available` elements are zero.
HWY_INLINE Vector load(const float* from, int64_t available) {
  if (HWY_LIKELY(available >= lanes)) return load(from);
  if constexpr (has_masked_access) return hn::MaskedLoad(hn::FirstN(floats, available), floats, from);
  float padded[lanes] = {};
  std::memcpy(padded, from, available * sizeof(float));
  return load(padded);
}

HWY_INLINE void store(Vector value, float* to, int64_t room) {
  if (HWY_LIKELY(room >= lanes)) return store(value, to);
  if constexpr (has_masked_access) return hn::BlendedStore(value, hn::FirstN(floats, room), floats, to);
  float padded[lanes];
  store(value, padded);
  std::memcpy(to, padded, room * sizeof(float));
}

// A NaN in `x` stays in both. On x86 that is so for the second operand of Min and Max.
HWY_INLINE Vector at_least(Vector x, Vector low) {
  if constexpr (HWY_ARCH_X86) return hn::Max(low, x);
  return hn::IfThenElse(x < low, low, x);
}

HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) {
  const Vector raised = at_least(x, low);
  if constexpr (HWY_ARCH_X86) return hn::Min(high, raised);
  return hn::IfThenElse(high < raised, high, raised);
}

/// Finishes the sums that belong at `offset`, in `column`, and stores as many as there is room for.
HWY_INLINE void store_finished(Vector sum, const Finish& finish, float* result, int64_t offset, int64_t column,
                               int64_t room = lanes) {
  if (finish.bias != nullptr) sum += load(finish.bias + column, room);
  if (finish.addend != nullptr) sum += load(finish.addend + offset, room);
  store(clamp(sum, splat(finish.low), splat(finish.high)), result + offset, room);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
