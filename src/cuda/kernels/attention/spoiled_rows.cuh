// Rows of attention that come out NaN and may not be. They are rare, so each is computed again, a key at a time.
#pragma once
#include "attention/query_tile.cuh"

/// A hidden key has a probability of zero, but the MMA still multiplies that by its value, and zero times a NaN or an
/// infinity is NaN. Where sequences are packed end to end, one would so spoil its neighbours.
template <const AttentionConfig& config, typename Problem>
INLINE void recompute_spoiled_rows(const Problem& p, const QueryTile<config>& tile, Index own_query,
                                   Outputs<config>& outputs) {
  constexpr int blocks = config.padded_value_size() / 8;
  EACH(i, 2) {
    f32 probe = 0;
    EACH(j, blocks) EACH(e, 2) probe += outputs[4 * j + 2 * i + e];
    const Index query = own_query + 8 * i;
    if (probe == probe || query >= p.queries()) continue;
    const auto range = tile.key_range(p, query);
    const Index end = lesser<Index>(range[1], config.causal ? lesser(p.keys(), query + 1) : p.keys());
    if (range[0] < 0 || range[1] < 0 || (config.causal && range[0] > query)) continue;

    f32 highest = -3e38f, sum = 0;
    EACH(j, blocks) EACH(e, 2) outputs[4 * j + 2 * i + e] = 0;
#pragma unroll 1
    for (Index key = range[0]; key < end && sum == sum; ++key) {
      f32 score = 0;
#pragma unroll 1
      for (int d = 0; d < config.head_size; ++d)
        score += p.q_element(tile.batch, query, tile.head, d)[0] * p.k_element(tile.batch, key, tile.kv_head, d)[0];
      score *= f32(config.scale);
      const f32 raised = fmaxf(highest, score), rescale = Approx::exp(highest - raised),
                weight = Approx::exp(score - raised);
      highest = raised;
      sum = sum * rescale + weight;
      EACH(j, blocks) EACH(e, 2) {
        const int column = lesser<int>(8 * j + threadIdx.x % 4 * 2 + e, config.value_size - 1);
        f32& output = outputs[4 * j + 2 * i + e];
        output = output * rescale + weight * p.v_element(tile.batch, key, tile.kv_head, column)[0];
      }
    }
    const f32 factor = sum == 0 && config.safe_softmax ? 0 : Approx::reciprocal(sum);
    EACH(j, blocks) EACH(e, 2) outputs[4 * j + 2 * i + e] *= factor;
  }
}

/// Weights of zero still pass on a value that is not finite, as a NaN.
template <const AttentionConfig& config, typename Problem>
INLINE void zero_weights_of_nan_rows(const Problem& p, const QueryTile<config>& tile, Index own_query,
                                     const Pack<f32, 2>& normalizers, Outputs<config>& outputs) {
  EACH(i, 2) {
    if (normalizers[i] == normalizers[i]) continue;
    const Index query = own_query + 8 * i;
    Index first = 0, end = config.causal ? lesser(p.keys(), query + 1) : p.keys();
    if constexpr (config.has_key_ranges) {
      const auto range = tile.key_range(p, query);
      if (range[0] >= 0 && range[1] >= 0) first = range[0], end = lesser<Index>(end, range[1]);
    }
    // The columns are looped over, not unrolled, to keep this rare path short.
#pragma unroll 1
    for (int slot = 0; slot < config.padded_value_size() / 4; ++slot) {
      const int column = lesser<int>(slot / 2 * 8 + threadIdx.x % 4 * 2 + slot % 2, config.value_size - 1);
      f32 sum = 0;
#pragma unroll 1
      for (Index key = first; key < end; ++key) sum += 0 * p.v_element(tile.batch, key, tile.kv_head, column)[0];
      EACH(n, config.padded_value_size() / 4) {
        if (n == slot) outputs[n / 2 * 4 + 2 * i + n % 2] = sum;
      }
    }
  }
}

/// Divides the outputs by their rows' sums. Those of the thread's upper row are for `own_query`. The Problem gives
/// `q_element`, `k_element` and `v_element` where they are needed, by batch, token, head and column.
template <const AttentionConfig& config, typename Problem>
INLINE void normalize_rows(const Problem& p, const QueryTile<config>& tile, Index own_query,
                           const Pack<f32, 2>& normalizers, Outputs<config>& outputs) {
  scale_rows(outputs, normalizers);
  if constexpr (config.has_key_ranges) recompute_spoiled_rows(p, tile, own_query, outputs);
  if constexpr (config.zeroes_nans) zero_weights_of_nan_rows(p, tile, own_query, normalizers, outputs);
  if constexpr (config.has_key_ranges || config.zeroes_nans) __syncwarp();
}
