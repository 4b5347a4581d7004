// Conversions, vectorised loads and stores, and shuffles.
#pragma once
#include "ptx/cvt.cuh"
#include "types.cuh"

template <typename To, typename From>
INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "");
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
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
INLINE Pack<T, N> splat(T x) {
  Pack<T, N> pack;
  EACH(e, N) pack[e] = x;
  return pack;
}

template <typename T>
INLINE Pack<T, 2> pair_of(T first, T second) {
  return {first, second};
}

/// Puts two 16-bit or two 8-bit elements into one register.
template <typename T>
INLINE u32 pack_pair(Wide<T> low, Wide<T> high) {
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
INLINE Pack<Wide<T>, 2> unpack_pair(u32 pair) {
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

/// Holds N elements as they lie in memory, in the fewest words. They must be aligned to their size, or to 16 bytes.
template <typename T, int N>
struct Raw {
  using Word = typename WordOf<sizeof(T) * N>::Type;
  static constexpr int count = sizeof(T) * N / sizeof(Word);
  Word words[count];
};

// Activations are read with plain loads. The compiler would move one through __ldg or __restrict__ across
// `wait_for_prerequisite_grids`.
template <int N, typename T>
INLINE Raw<T, N> load_raw(const T* from) {
  Raw<T, N> raw;
  EACH(i, raw.count) raw.words[i] = reinterpret_cast<const typename Raw<T, N>::Word*>(from)[i];
  return raw;
}

template <typename T, int N>
INLINE Pack<Wide<T>, N> widen(const Raw<T, N>& raw) {
  Pack<Wide<T>, N> pack;
  if constexpr (!same<T, Wide<T>> && N % 2 == 0) {
    const auto pairs = bit_cast<Pack<u32, N / 2>>(raw);
    EACH(e, N) pack[e] = unpack_pair<T>(pairs[e / 2])[e % 2];
  } else {
    const auto elements = bit_cast<Pack<T, N>>(raw);
    EACH(e, N) pack[e] = widen(elements[e]);
  }
  return pack;
}

template <int N, typename T>
INLINE Pack<Wide<T>, N> load(const T* from) {
  return widen(load_raw<N>(from));
}

template <typename T, int N>
INLINE void store(T* to, const Pack<Wide<T>, N>& pack) {
  Raw<T, N> raw;
  if constexpr (!same<T, Wide<T>> && N % 2 == 0) {
    Pack<u32, N / 2> pairs;
    EACH(i, N / 2) pairs[i] = pack_pair<T>(pack[2 * i], pack[2 * i + 1]);
    raw = bit_cast<Raw<T, N>>(pairs);
  } else {
    Pack<T, N> elements;
    EACH(e, N) elements[e] = narrow<T>(pack[e]);
    raw = bit_cast<Raw<T, N>>(elements);
  }
  EACH(i, raw.count) reinterpret_cast<typename Raw<T, N>::Word*>(to)[i] = raw.words[i];
}

INLINE f32 shuffle(f32 x, int lane) { return __uint_as_float(__shfl_sync(~0u, __float_as_uint(x), lane)); }

/// Gives `x` of the lane whose number differs from this one's in the bits of `mask`.
template <typename T>
INLINE T shuffle_xor(T x, int mask) {
  constexpr int count = (sizeof(T) + 3) / 4;
  u32 words[count] = {};
  memcpy(words, &x, sizeof(T));
  EACH(i, count) words[i] = __shfl_xor_sync(~0u, words[i], mask);
  memcpy(&x, words, sizeof(T));
  return x;
}
