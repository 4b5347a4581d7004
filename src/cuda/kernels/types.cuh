// The types and macros that every kernel and every PTX wrapper uses. Kernels are C++17 and include nothing from outside
// this folder, so any NVRTC from 11.0 on compiles them.
#pragma once
#include "kernel_config.hpp"

using namespace ingot::kernels;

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

/// Kernels count elements in 32 bits wherever the tensors are small enough, since that is faster.
#ifdef WIDE_INDICES
using Index = i64;
#else
using Index = i32;
#endif

struct alignas(64) TensorMap {
  u64 opaque[16];
};

template <typename A, typename B>
constexpr bool same = false;
template <typename A>
constexpr bool same<A, A> = true;

template <bool condition, typename IfTrue, typename IfFalse>
struct Conditional {
  using Type = IfTrue;
};
template <typename IfTrue, typename IfFalse>
struct Conditional<false, IfTrue, IfFalse> {
  using Type = IfFalse;
};

/// Arithmetic on 16-bit floats is carried in f32.
template <typename T>
using Wide = typename Conditional<same<T, f16> || same<T, bf16>, f32, T>::Type;

/// Tensor cores accumulate INT8 operands in i32, and all others in f32.
template <typename Operand>
using Accumulator = typename Conditional<same<Operand, i8> || same<Operand, u8>, i32, f32>::Type;

/// A vector of neighbouring elements that one thread works on together.
template <typename T, int N>
struct Pack {
  T elements[N];

  INLINE T& operator[](int e) { return elements[e]; }
  INLINE const T& operator[](int e) const { return elements[e]; }
};
