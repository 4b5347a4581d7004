// Online softmax (Milakov and Gimelshein, 2018), which sees the keys a tile at a time. Scores and outputs lie as MMA
// accumulators do: a thread shares two queries, 8 apart, with three neighbours, and element 4j + 2i + e of an array is
// for query i and column 8j + 2 * (lane % 4) + e.
#pragma once
#include "attention/config.hpp"
#include "common/functions.cuh"
#include "common/grid.cuh"
#include "mma/mma_sync.cuh"

template <const AttentionConfig& config>
using Scores = f32[config.tile_kv / 2];
template <const AttentionConfig& config>
using Probabilities = Fragment[config.tile_kv / 16];
template <const AttentionConfig& config>
using Outputs = f32[config.padded_value_size() / 2];

template <const AttentionConfig& config>
struct OnlineSoftmax {
  static constexpr f32 log2e = 1.4426950408889634, scale_log2 = config.scale * 1.4426950408889634;
  static constexpr f32 factor_bound = config.has_mask ? greater(log2e, scale_log2) : scale_log2;

  f32 row_max[2] = {-infinity(), -infinity()};
  f32 row_sum[2] = {};

  /// A row keeps its old maximum until that is exceeded by a factor of 256, as in FlashAttention-4, so the outputs
  /// seldom need rescaling. `is_masked` says that the scores are scaled already, and have the mask added.
  template <bool is_masked>
  INLINE Pack<f32, 2> step(Scores<config>& scores) {
    constexpr f32 factor = is_masked ? log2e : scale_log2;
    Pack<f32, 2> rescale;
    EACH(i, 2) {
      f32 highest = row_max[i];
      EACH(j, config.tile_kv / 8) highest = fmaxf(highest, fmaxf(scores[4 * j + 2 * i], scores[4 * j + 2 * i + 1]));
      EACH(bit, 2) highest = fmaxf(highest, shuffle_xor(highest, 1 << bit));
      const bool rises = highest - row_max[i] > 8 / factor;
      rescale[i] = rises ? Approx::exp2((row_max[i] - highest) * factor) : 1;
      if (rises) row_max[i] = highest;
      const f32 base = row_max[i] == -infinity() ? 0 : row_max[i];
      row_sum[i] *= rescale[i];
      EACH(j, config.tile_kv / 8) EACH(e, 2) {
        f32& score = scores[4 * j + 2 * i + e];
        // A mask may hold the lowest float, which a product would overflow.
        score = Approx::exp2(is_masked ? (score - base) * factor : fmaf(score, factor, -base * factor));
        row_sum[i] += score;
      }
    }
    return rescale;
  }

  /// Turns scores into probabilities that are not yet normalised, and returns the factors that rescale the outputs so
  /// far.
  INLINE Pack<f32, 2> step(Scores<config>& scores, bool is_masked) {
    return config.has_mask && is_masked ? step<true>(scores) : step<false>(scores);
  }

  /// Whether `try_step` may follow. Its fused multiply-add would lose the scores beside a maximum as large as a mask.
  INLINE bool has_moderate_maxima() const { return fabsf(row_max[0]) + fabsf(row_max[1]) < 2048 / factor_bound; }

  /// Takes a step without looking for a new maximum, which most tiles do not have. If the sums show that a probability
  /// may not fit in 16 bits, the whole warp returns false and leaves the tile to `step`.
  template <typename Operand>
  INLINE bool try_step(const Scores<config>& scores, bool is_masked, Probabilities<config>& probabilities) {
    constexpr f32 highest_sum = 1 << 14;
    const f32 factor = config.has_mask && is_masked ? log2e : scale_log2;
    f32 sums[2] = {-0.0f, -0.0f};
    EACH(k, config.tile_kv / 16) {
      f32 powers[8];
      EACH(e, 8) {
        powers[e] = Approx::exp2(fmaf(scores[8 * k + e], factor, -row_max[e / 2 % 2] * factor));
        sums[e / 2 % 2] += powers[e];
      }
      probabilities[k] = to_fragment<Operand>(powers);
    }
    if (__ballot_sync(~0u, !(sums[0] + sums[1] < highest_sum)) != 0) return false;
    EACH(i, 2) row_sum[i] += sums[i];
    return true;
  }

  INLINE f32 total(int i) const {
    f32 sum = row_sum[i];
    EACH(bit, 2) sum += shuffle_xor(sum, 1 << bit);
    return sum;
  }

  /// Gives the logarithm, to base 2, of the sum of a row's exponentials.
  INLINE f32 log_sum_exp(int i) const { return row_max[i] * scale_log2 + log2f(total(i)); }

  /// Gives the reciprocals of the row sums. Where a sum is zero, an infinite factor makes the outputs NaN.
  INLINE Pack<f32, 2> normalizers(bool has_keys) const {
    Pack<f32, 2> factors;
    EACH(i, 2) {
      const f32 sum = total(i);
      factors[i] = sum == 0 && (config.safe_softmax || !has_keys) ? 0 : Approx::reciprocal(sum);
    }
    return factors;
  }
};

/// Holds what a warp has summed so far, for its `fragments` times 16 queries.
template <const AttentionConfig& config>
struct AttentionSums {
  static constexpr int fragments = config.fragments, v_fragments = config.padded_value_size() / 16;

  int lane = threadIdx.x % 32;
  int first_row = threadIdx.x / 32 * 16 * fragments;
  Outputs<config> outputs[fragments] = {};
  OnlineSoftmax<config> softmax[fragments];

  /// Calls `visit(row, column, pair)` for each pair of this thread's outputs.
  template <typename Visit>
  INLINE void for_each_pair(Visit visit) const {
    EACH(m, fragments) EACH(j, 2 * v_fragments) EACH(i, 2) {
      const f32* pair = outputs[m] + 4 * j + 2 * i;
      visit(first_row + 16 * m + 8 * i + lane / 4, 8 * j + lane % 4 * 2, pair_of(pair[0], pair[1]));
    }
  }
};

template <int count>
INLINE void scale_rows(f32 (&outputs)[count], const Pack<f32, 2>& factors) {
  EACH(i, count) outputs[i] *= factors[i / 2 % 2];
}

/// Returns whether any of the warp's rows needed it.
template <int count>
INLINE bool rescale_rows(f32 (&outputs)[count], const Pack<f32, 2>& factors) {
  const bool is_needed = __ballot_sync(~0u, factors[0] != 1 || factors[1] != 1) != 0;
  if (is_needed) scale_rows(outputs, factors);
  return is_needed;
}
