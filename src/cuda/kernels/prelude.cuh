// Types and memory access for every kernel. Kernels are C++17 and include nothing from outside, so any NVRTC from 11.0
// on compiles them. A template is included after the constants and the `Problem` that the generator writes for it.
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

template <typename T>
struct Widened {
  using Type = T;
};
template <>
struct Widened<f16> {
  using Type = f32;
};
template <>
struct Widened<bf16> {
  using Type = f32;
};
/// The type that arithmetic on T is done in.
template <typename T>
using Wide = typename Widened<T>::Type;

template <typename To, typename From>
INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "");
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <typename T>
INLINE constexpr T ceil_div(T a, int b) {
  return (a + b - 1) / b;
}
template <typename T>
INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
INLINE f32 infinity() { return __int_as_float(0x7f800000); }

template <typename T>
INLINE T widen(T x) {
  return x;
}
INLINE f32 widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }
INLINE f32 widen(f16 x) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

template <typename T>
INLINE T narrow(Wide<T> x) {
  if constexpr (same<T, f16>) {
    f16 result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
    return result;
  } else if constexpr (same<T, bf16>) {
    const u32 bits = __float_as_uint(x);
    return {u16(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else {
    return x;
  }
}

/// Neighbouring elements that one thread works on together.
template <typename T, int N>
struct Pack {
  T lanes[N];

  INLINE T& operator[](int lane) { return lanes[lane]; }
  INLINE const T& operator[](int lane) const { return lanes[lane]; }
};

template <int N, typename T>
INLINE Pack<T, N> repeat(T x) {
  Pack<T, N> pack;
  EACH(lane, N) pack[lane] = x;
  return pack;
}

template <typename T>
INLINE Pack<T, 2> pair_of(T first, T second) {
  return {first, second};
}

/// Two 16-bit floats or two bytes in one register.
template <typename T>
INLINE u32 to_pair(Wide<T> low, Wide<T> high) {
  u32 pair;
  if constexpr (sizeof(T) == 1) {
    pair = bit_cast<u16>(pair_of(low, high));
  } else if constexpr (__CUDA_ARCH__ < 800) {
    asm("mov.b32 %0, {%1, %2};" : "=r"(pair) : "h"(narrow<T>(low).bits), "h"(narrow<T>(high).bits));
  } else if constexpr (same<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

template <typename T>
INLINE Pack<Wide<T>, 2> from_pair(u32 pair) {
  if constexpr (sizeof(T) == 1) {
    return {T(pair), T(pair >> 8)};
  } else {
    T low, high;
    asm("mov.b32 {%0, %1}, %2;" : "=h"(low.bits), "=h"(high.bits) : "r"(pair));
    return {widen(low), widen(high)};
  }
}

template <int bytes>
struct WordOf {
  using Type = uint4;
};
template <>
struct WordOf<8> {
  using Type = uint2;
};
template <>
struct WordOf<4> {
  using Type = u32;
};
template <>
struct WordOf<2> {
  using Type = u16;
};
template <>
struct WordOf<1> {
  using Type = u8;
};

/// N elements as they lie in memory, in the fewest loads. They must be aligned to their size, or to 16 bytes.
template <typename T, int N>
struct Stored {
  using Word = typename WordOf<sizeof(T) * N>::Type;
  static constexpr int count = sizeof(T) * N / sizeof(Word);
  Word words[count];
};

// Activations are read with plain loads. The compiler would move one through __ldg or __restrict__ across
// `wait_for_previous_kernel`.
template <int N, typename T>
INLINE Stored<T, N> fetch(const T* from) {
  Stored<T, N> stored;
  EACH(i, stored.count) stored.words[i] = reinterpret_cast<const typename Stored<T, N>::Word*>(from)[i];
  return stored;
}

template <typename T, int N>
INLINE Pack<Wide<T>, N> widen(const Stored<T, N>& stored) {
  Pack<Wide<T>, N> pack;
  if constexpr (!same<T, Wide<T>> && N % 2 == 0) {
    const auto pairs = bit_cast<Pack<u32, N / 2>>(stored);
    EACH(lane, N) pack[lane] = from_pair<T>(pairs[lane / 2])[lane % 2];
  } else {
    const auto elements = bit_cast<Pack<T, N>>(stored);
    EACH(lane, N) pack[lane] = widen(elements[lane]);
  }
  return pack;
}

template <int N, typename T>
INLINE Pack<Wide<T>, N> load(const T* from) {
  return widen(fetch<N>(from));
}

template <typename T, int N>
INLINE void store(T* to, const Pack<Wide<T>, N>& pack) {
  Stored<T, N> stored;
  if constexpr (!same<T, Wide<T>> && N % 2 == 0) {
    Pack<u32, N / 2> pairs;
    EACH(i, N / 2) pairs[i] = to_pair<T>(pack[2 * i], pack[2 * i + 1]);
    stored = bit_cast<Stored<T, N>>(pairs);
  } else {
    Pack<T, N> elements;
    EACH(lane, N) elements[lane] = narrow<T>(pack[lane]);
    stored = bit_cast<Stored<T, N>>(elements);
  }
  EACH(i, stored.count) reinterpret_cast<typename Stored<T, N>::Word*>(to)[i] = stored.words[i];
}

/// `x` from the lane whose number differs from this one's in the bits of `mask`.
template <typename T>
INLINE T exchange(T x, int mask) {
  constexpr int count = (sizeof(T) + 3) / 4;
  u32 words[count] = {};
  memcpy(words, &x, sizeof(T));
  EACH(i, count) words[i] = __shfl_xor_sync(~0u, words[i], mask);
  memcpy(&x, words, sizeof(T));
  return x;
}

extern __shared__ __align__(1024) char shared_memory[];

INLINE u32 shared_address(const void* pointer) {
  u32 address;
  asm("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }" : "=r"(address) : "l"(pointer));
  return address;
}

// From sm_90 on, a kernel starts while the one before it still runs. Until it has waited it may read only operands
// that are fixed, and write nothing, since the arena reuses memory. Every block waits, or a later kernel could
// overtake.
INLINE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

INLINE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Every other kernel goes through its work backward, and so starts on what the one before it left in the cache.
template <typename Problem>
INLINE u32 in_turn(const Problem& p, u32 item, u32 count) {
  return p.goes_backward ? count - 1 - item : item;
}

template <typename Problem>
INLINE u32 block_number(const Problem& p) {
  return in_turn(p, blockIdx.x, gridDim.x);
}

INLINE void prefetch_to_l2(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }
INLINE void prefetch(const void* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); }
