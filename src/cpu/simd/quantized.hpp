#pragma once

#include "cpu/simd/multiply.hpp"

// Work on bytes. For `multiply`, a lane holds four bytes or an i32 sum in place of a float.
HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

/// What all ways of multiplying bytes share.
struct IntegerSums {
  static constexpr bool has_scale = true;

  static HWY_INLINE Vector add(Vector a, Vector b) {
    return hn::BitCast(floats, hn::BitCast(integers, a) + hn::BitCast(integers, b));
  }
  static HWY_INLINE Vector to_float(Vector sums) { return hn::ConvertTo(floats, hn::BitCast(integers, sums)); }
};

// Highway 1.0 has no quantised GEMMs. On x86 they are assembly, which also keeps the compiler from regrouping the
// sums into more registers than there are.
#if HWY_ARCH_X86

/// For at most 32 products of a 4-bit code and an i8, whose sums in pairs all fit 16 bits.
struct NibblePairs {
  static HWY_INLINE Vector multiply(Vector a, Vector b) {
#if HWY_TARGET == HWY_SSE4
    asm("pmaddubsw %1, %0" : "+x"(a.raw) : "x"(b.raw));
#else
    asm("vpmaddubsw %2, %1, %0" : "=v"(a.raw) : "v"(a.raw), "vm"(b.raw));
#endif
    return a;
  }

  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sums) {
#if HWY_TARGET == HWY_SSE4
    asm("pmaddubsw %2, %1; paddw %1, %0" : "+x"(sums.raw), "+&x"(a.raw) : "x"(b.raw));
#else
    Vector pairs;
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+v"(sums.raw), "=&v"(pairs.raw) : "v"(a.raw), "vm"(b.raw));
#endif
    return sums;
  }

  static HWY_INLINE Vector to_float(Vector sums) {
    const auto ones = hn::Set(hn::Repartition<int16_t, decltype(floats)>(), 1).raw;
#if HWY_TARGET == HWY_SSE4
    asm("pmaddwd %1, %0" : "+x"(sums.raw) : "xm"(ones));
#else
    asm("vpmaddwd %1, %0, %0" : "+v"(sums.raw) : "vm"(ones));
#endif
    return IntegerSums::to_float(sums);
  }
};

/// The first instruction adds neighbouring products in 16 bits: see `Simd::sums_pairs_in_16_bits`.
struct BytePairs : IntegerSums {
  using ForNibbles = NibblePairs;

  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sums) {
    const auto ones = hn::Set(hn::Repartition<int16_t, decltype(floats)>(), 1).raw;
#if HWY_TARGET == HWY_SSE4
    asm("pmaddubsw %2, %1; pmaddwd %3, %1; paddd %1, %0" : "+x"(sums.raw), "+&x"(a.raw) : "x"(b.raw), "xm"(ones));
#else
    Vector pairs;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sums.raw), "=&v"(pairs.raw)
        : "v"(a.raw), "vm"(b.raw), "vm"(ones));
#endif
    return sums;
  }
};
using Bytes = BytePairs;

/// A lane holds two bytes that are widened to 16 bits, so no sum can saturate.
struct WidenedPairs : IntegerSums {
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sums) {
#if HWY_TARGET == HWY_SSE4
    asm("pmaddwd %2, %1; paddd %1, %0" : "+x"(sums.raw), "+&x"(a.raw) : "x"(b.raw));
#else
    Vector pairs;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sums.raw), "=&v"(pairs.raw) : "v"(a.raw), "vm"(b.raw));
#endif
    return sums;
  }
};

/// With VNNI.
struct ByteQuads : IntegerSums {
  using ForNibbles = ByteQuads;

  static HWY_INLINE Vector multiply(Vector a, Vector b) { return multiply_add(a, b, splat(0)); }
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sums) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
#endif
    return sums;
  }
};

#else

/// One product of a u8 and an i8 fits in 16 bits.
struct Bytes : IntegerSums {
  using ForNibbles = Bytes;

  static HWY_INLINE Vector multiply(Vector a, Vector b) { return multiply_add(a, b, splat(0)); }
  static HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector sums) {
    const uint16x8_t x = vreinterpretq_u16_f32(a.raw);
    const int16x8_t w = vreinterpretq_s16_f32(b.raw);
    const int16x8_t even =
        vmulq_s16(vreinterpretq_s16_u16(vandq_u16(x, vdupq_n_u16(0xff))), vshrq_n_s16(vshlq_n_s16(w, 8), 8));
    const int16x8_t odd = vmulq_s16(vreinterpretq_s16_u16(vshrq_n_u16(x, 8)), vshrq_n_s16(w, 8));
    return Vector(vreinterpretq_f32_s32(vpadalq_s16(vpadalq_s16(vreinterpretq_s32_f32(sums.raw), even), odd)));
  }
};

#endif

/// Turns four i8 into the u8 that are 128 more.
HWY_INLINE Vector flip_signs(Vector x) {
  return hn::Xor(x, hn::BitCast(floats, hn::Set(hn::Repartition<uint8_t, decltype(floats)>(), 0x80)));
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
