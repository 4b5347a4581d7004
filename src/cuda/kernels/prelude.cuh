// Conversions and memory access for every kernel. Kernels are C++17 and include nothing from outside, so any NVRTC
// from 11.0 on compiles them. A template is included after the constants and the `Problem` that the generator writes
// for it.
#pragma once
#include "ptx/cvt.cuh"
#include "ptx/griddepcontrol.cuh"
#include "ptx/memory.cuh"
#include "types.cuh"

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
INLINE f32 widen(f16 x) { return ptx::cvt_f32_f16(x.bits); }

template <typename T>
INLINE T narrow(Wide<T> x) {
  if constexpr (same<T, f16>) {
    return {ptx::cvt_rn_f16_f32(x)};
  } else if constexpr (same<T, bf16>) {
    const u32 bits = __float_as_uint(x);
    return {u16(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else {
    return x;
  }
}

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
  if constexpr (sizeof(T) == 1) {
    return bit_cast<u16>(pair_of(low, high));
  } else if constexpr (__CUDA_ARCH__ < 800) {
    return ptx::mov_b32_pack(narrow<T>(low).bits, narrow<T>(high).bits);
  } else if constexpr (same<T, f16>) {
    return ptx::cvt_rn_f16x2_f32(high, low);
  } else {
    return ptx::cvt_rn_bf16x2_f32(high, low);
  }
}

template <typename T>
INLINE Pack<Wide<T>, 2> from_pair(u32 pair) {
  if constexpr (sizeof(T) == 1) {
    return {T(pair), T(pair >> 8)};
  } else {
    T low, high;
    ptx::mov_b32_unpack(low.bits, high.bits, pair);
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

// From sm_90 on, a kernel starts while the one before it still runs. Until it has waited it may read only operands
// that are fixed, and write nothing, since the arena reuses memory. Every block waits, or a later kernel could
// overtake.
INLINE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  ptx::griddepcontrol_launch_dependents();
#endif
}

INLINE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  ptx::griddepcontrol_wait();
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
