// How a warp of `Gemv` multiplies. `accumulate` takes a thread's chunks of two rows that are 8 apart, and
// `for_each_sum` calls `visit(token, which of the two rows, sum)` in one lane for each of the warp's sums.
#pragma once
#include "gemv/staged_input.cuh"
#include "mma/mma_sync.cuh"

/// Decodes the weights and makes them the A of `mma.sync`, with the tokens as its 8 columns.
template <const GemvConfig& config, typename Problem>
struct DecodingMma {
  using Input = StagedInput<config, Problem>;
  /// There are two chains of accumulators, since one MMA must wait for the one before it.
  f32 d[2][4] = {};

  static constexpr int element_at(int e) {
    constexpr int per_word = 32 / config.packing.bits;
    return e / per_word * per_word + e % per_word / 2 + e % 2 * per_word / 2;
  }

  template <typename Weights>
  INLINE void accumulate(const Weights (&weights)[2], int chunk) {
    const auto upper = weights[0].decode(), lower = weights[1].decode();
    EACH(i, Input::vectors_per_chunk) {
      const auto b = bit_cast<Pack<u32, 4>>(load_raw<8>(Input::at(threadIdx.x % 32 / 4 % config.tokens, chunk, i)));
      EACH(chain, 2) {
        const int j = 4 * i + 2 * chain;
        mma_sync<typename Problem::Element>(d[chain], {upper[j], lower[j], upper[j + 1], lower[j + 1]}, b[2 * chain],
                                            b[2 * chain + 1]);
      }
    }
  }

  template <typename Visit>
  INLINE void for_each_sum(Visit visit) const {
    EACH(i, 4) {
      const int token = threadIdx.x % 4 * 2 + i % 2;
      if (token < config.tokens) visit(token, i / 2, d[0][i] + d[1][i]);
    }
  }
};

/// For INT4 and two tokens at most, it scales a chunk's sum and not its weights, which takes under half the
/// instructions. A masked code is a subnormal f16 as it lies. Each of the four lanes of a row has its own scale, so
/// their sums must stay apart: the B of the MMA has a lane's part of the input only in the two columns whose sums that
/// lane gets.
template <const GemvConfig& config, typename Problem>
struct LateScalingMma {
  using Input = StagedInput<config, Problem>;
  f32 sums[2][config.tokens] = {};

  /// The low nibbles of a word's bytes come first.
  static constexpr int element_at(int e) { return e % 2 * 4 + e / 2 % 2 * 2 + e / 4; }

  template <typename Weights>
  INLINE void accumulate(const Weights (&weights)[2], int chunk) {
    const int lane = threadIdx.x % 32;
    const f16* input = lane / 8 == lane % 4 ? Input::at(lane / 4 % config.tokens, chunk, 0)
                                            : shared_pointer<f16>(config.shared_storage().zeros);
    f32 d[2][4] = {};
    EACH(i, 4) {
      const auto b = bit_cast<Pack<u32, 4>>(load_raw<8>(input + 32 * i));
      const u32 upper = weights[0].words[i], lower = weights[1].words[i];
      EACH(nibble, 2) {
        const u32 mask = 0x000f000f << 4 * nibble;
        mma_sync<f16>(d[nibble], {upper & mask, lower & mask, upper >> 8 & mask, lower >> 8 & mask}, b[2 * nibble],
                      b[2 * nibble + 1]);
      }
    }
    EACH(half, 2) EACH(token, config.tokens) {
      const int i = 2 * half + token;
      const f32 offset = weights[half].zero_point() * Input::chunk_sum(token, chunk);
      sums[half][token] += widen(weights[half].scale) * fmaf(d[0][i], 0x1p24f, fmaf(d[1][i], 0x1p20f, -offset));
    }
  }

  template <typename Visit>
  INLINE void for_each_sum(Visit visit) const {
    EACH(half, 2) EACH(token, config.tokens) {
      f32 sum = sums[half][token];
      EACH(bit, 2) sum += shuffle_xor(sum, 1 << bit);
      if (threadIdx.x % 4 == 0) visit(token, half, sum);
    }
  }
};
