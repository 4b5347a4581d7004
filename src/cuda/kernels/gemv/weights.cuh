// The weight formats of `Gemv` and `MixedInputGemm`. An object holds one chunk of one row, and turns it into pairs for
// the MMA.
#pragma once
#include "common/functions.cuh"
#include "gemv/config.hpp"
#include "ptx/memory.cuh"

template <bool is_read_once>
INLINE Pack<u32, 4> load_chunk(const void* from) {
  if constexpr (is_read_once && __CUDA_ARCH__ >= 900) {
    return ptx::ld_global_evict_first_v4(from);
  } else {
    return bit_cast<Pack<u32, 4>>(load_raw<4>(static_cast<const u32*>(from)));
  }
}

/// The Problem gives the pointer `weights(matrix)` and its `weight_pitch(matrix)`.
template <const GemvConfig& config, typename Problem>
struct DenseWeights {
  Pack<u32, 4> words;

  template <bool is_read_once>
  INLINE void load(const Problem& p, int matrix, Index row, int k) {
    words = load_chunk<is_read_once>(p.weights(matrix) + row * p.weight_pitch(matrix) + k);
  }
  INLINE Pack<u32, 4> decode() const { return words; }
};

/// Decodes two codes at a time by laying them over an f16's bits (Kim and others, "Who Says Elephants Can't Run",
/// 2022). Pair i of a word is its codes i and i + n / 2, an order that the input must match. The Problem gives
/// the pointers `codes(matrix)`, `scales(matrix)` and perhaps `zeros(matrix)`, and the type `Scale`.
template <const auto& config, typename Problem>
struct PackedWeights {
  static constexpr int bits = config.packing.bits, pairs_per_word = 16 / bits;
  static constexpr bool is_float = config.packing.is_float;

  Pack<u32, 4> words;
  typename Problem::Scale scale, zero;

  template <bool is_read_once>
  INLINE void load(const Problem& p, int matrix, Index row, int k) {
    words = load_chunk<is_read_once>(p.codes(matrix) + i64(row) * (config.k * bits / 8) + u32(k) / (8 / bits));
    const Index block = row * (config.k / config.packing.block) + u32(k) / config.packing.block;
    scale = p.scales(matrix)[block];
    if constexpr (config.packing.has_zeros) zero = p.zeros(matrix)[block];
  }

  INLINE f32 zero_point() const {
    if constexpr (config.packing.has_zeros) return widen(zero);
    return is_float ? 0 : 1 << (bits - 1);
  }

  /// An integer becomes 1024 more than itself, an E4M3 2^8 times smaller, and an E2M1 2^14 times smaller.
  static INLINE u32 as_halves(u32 word, int pair) {
    const u32 codes = word >> bits * pair;
    if constexpr (!is_float) {
      return (codes & 0x10001 * ((1 << bits) - 1)) | 0x64006400;
    } else if constexpr (bits == 8) {
      return high_bytes_as_halves(word << 8 * (1 - pair));
    } else {
      return (codes & 0x80008) << 12 | (codes & 0x70007) << 9;
    }
  }

  INLINE Pack<u32, 4 * pairs_per_word> decode() const {
    const auto both = [](f32 x) { return pack_pair<f16>(x, x); };
    // The whole part of the zero comes off exactly, before the scale rounds anything.
    const f32 real_zero = zero_point();
    const f32 whole = is_float ? 0 : fminf(fmaxf(rintf(real_zero), 0), 1023);
    const u32 magnify = both(!is_float ? 1 : bits == 8 ? 0x1p8f : 0x1p14f), bias = both(is_float ? 0 : -1024 - whole);
    const u32 factor = both(widen(scale)),
              rest = config.packing.has_zeros ? both((whole - real_zero) * widen(scale)) : 0;
    Pack<u32, 4 * pairs_per_word> pairs;
    EACH(i, 4 * pairs_per_word) {
      const u32 halves = as_halves(words[i / pairs_per_word], i % pairs_per_word);
      pairs[i] = ptx::fma_rn_f16x2(ptx::fma_rn_f16x2(halves, magnify, bias), factor, rest);
    }
    return pairs;
  }

  /// Gives pair i as codes 2i and 2i + 1, for one more instruction.
  INLINE Pack<u32, 4 * pairs_per_word> decode_in_order() const {
    const auto spread = decode();
    Pack<u32, 4 * pairs_per_word> pairs;
    EACH(i, 4 * pairs_per_word) {
      const int first = i / pairs_per_word * pairs_per_word + 2 * i % pairs_per_word;
      pairs[i] =
          __byte_perm(spread[first], spread[first + 1], i % pairs_per_word < pairs_per_word / 2 ? 0x5410 : 0x7632);
    }
    return pairs;
  }
};
