// Online softmax (Milakov and Gimelshein, 2018), which sees the keys a tile at a time. Scores and outputs lie as MMA
// accumulators do: a thread shares two queries, 8 apart, with three neighbours, and element 4j + 2i + e of an array is
// for query i and column 8j + 2 * (lane % 4) + e.
#pragma once
#include "attention/config.hpp"
#include "common/functions.cuh"
#include "common/grid.cuh"

template <const AttentionConfig& config>
using Scores = f32[config.tile_kv / 2];
template <const AttentionConfig& config>
using Outputs = f32[config.padded_value_size() / 2];

template <const AttentionConfig& config>
struct OnlineSoftmax {
  static constexpr f32 log2e = 1.4426950408889634, scale_log2 = config.scale * 1.4426950408889634;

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

template <int count>
INLINE void rescale_rows(f32 (&outputs)[count], const Pack<f32, 2>& factors) {
  if (__ballot_sync(~0u, factors[0] != 1 || factors[1] != 1) != 0) scale_rows(outputs, factors);
}
