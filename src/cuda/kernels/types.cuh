// The types and macros that every kernel and every PTX wrapper uses.
#pragma once

#define INLINE __device__ __forceinline__
/// A loop that is always unrolled, so that the arrays it indexes stay in registers.
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
/// Kernels only move and convert it, so a type of its own is all that it needs.
using f8e4m3 = char;

struct alignas(64) TensorMap {
  u64 opaque[16];
};

template <typename A, typename B>
constexpr bool same = false;
template <typename A>
constexpr bool same<A, A> = true;

/// Neighbouring elements that one thread works on together.
template <typename T, int N>
struct Pack {
  T lanes[N];

  INLINE T& operator[](int lane) { return lanes[lane]; }
  INLINE const T& operator[](int lane) const { return lanes[lane]; }
};
