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

/// Says which queries of which head a block takes. The last go first, since under a causal mask they have the most to
/// do. The Problem gives `queries()`, `keys()`, `heads()` and `kv_heads()`.
template <const AttentionConfig& config>
struct QueryTile {
  Index batch, head, kv_head, first_query;
  /// This counts the keys that any of the queries sees.
  Index keys;

  template <typename Problem>
  INLINE explicit QueryTile(const Problem& p) {
    const u32 tiles = ceil_div(p.queries(), config.tile_q()), heads = p.heads();
    const u32 batch_and_head = in_walk_order(p, blockIdx.x / tiles, gridDim.x / tiles);
    batch = batch_and_head / heads;
    head = batch_and_head % heads;
    kv_head = head / (p.heads() / p.kv_heads());
    first_query = Index(tiles - 1 - blockIdx.x % tiles) * config.tile_q();
    keys = config.causal ? lesser(p.keys(), first_query + config.tile_q()) : p.keys();
  }

  /// `partial` says that some of these keys do not exist, or are hidden from some of the queries. The Problem gives
  /// `mask` and `keep` by batch, head, query and key, if the config has them.
  template <bool partial, typename Problem>
  INLINE void apply_mask(const Problem& p, Index own_query, Index first_key, Scores<config>& scores) const {
    constexpr int width = config.mask_width;
    EACH(j, config.tile_kv / 8) EACH(i, 2) EACH(e, 2) {
      const Index query = own_query + 8 * i, key = first_key + 8 * j + threadIdx.x % 4 * 2 + e;
      f32& score = scores[4 * j + 2 * i + e];
      if constexpr (config.has_mask) {
        const Index first = key - e % width, column = partial ? lesser(first, p.keys() - width) : first;
        const Index row = lesser(query, p.queries() - 1);
        if constexpr (config.has_keep) {
          if (!p.keep(batch, head, row, column)[e % width]) score = 0;
        }
        score = fmaf(score, f32(config.scale), p.mask(batch, head, row, column)[e % width]);
      }
      if (partial && (key >= p.keys() || (config.causal && key > query))) score = -infinity();
    }
  }
};

template <const AttentionConfig& config>
struct OnlineSoftmax {
  f32 row_max[2] = {-infinity(), -infinity()};
  f32 row_sum[2] = {};

  /// Turns scores into probabilities that are not yet normalised, and returns the factors that rescale the outputs so
  /// far.
  INLINE Pack<f32, 2> step(Scores<config>& scores) {
    constexpr f32 scale_log2 = (config.has_mask ? 1 : config.scale) * 1.4426950408889634;
    Pack<f32, 2> rescale;
    EACH(i, 2) {
      f32 highest = row_max[i];
      EACH(j, config.tile_kv / 8) highest = fmaxf(highest, fmaxf(scores[4 * j + 2 * i], scores[4 * j + 2 * i + 1]));
      EACH(bit, 2) highest = fmaxf(highest, shuffle_xor(highest, 1 << bit));
      const f32 base = highest == -infinity() ? 0 : highest;
      rescale[i] = Approx::exp2((row_max[i] - base) * scale_log2);
      row_max[i] = highest;
      row_sum[i] *= rescale[i];
      EACH(j, config.tile_kv / 8) EACH(e, 2) {
        f32& score = scores[4 * j + 2 * i + e];
        // A mask may hold the lowest float, which a product would overflow.
        score =
            Approx::exp2(config.has_mask ? (score - base) * scale_log2 : fmaf(score, scale_log2, -base * scale_log2));
        row_sum[i] += score;
      }
    }
    return rescale;
  }

  /// Gives the reciprocals of the row sums. Where a sum is zero, an infinite factor makes the outputs NaN.
  INLINE Pack<f32, 2> normalizers(bool has_keys) const {
    Pack<f32, 2> factors;
    EACH(i, 2) {
      f32 sum = row_sum[i];
      EACH(bit, 2) sum += shuffle_xor(sum, 1 << bit);
      factors[i] = sum == 0 && (config.safe_softmax || !has_keys) ? 0 : Approx::reciprocal(sum);
    }
    return factors;
  }
};

template <int count>
INLINE void scale_rows(f32 (&outputs)[count], const Pack<f32, 2>& factors) {
  EACH(i, count) outputs[i] *= factors[i / 2 % 2];
}
