// One warp's part of FlashAttention-2 (Dao, 2023): it keeps its queries and outputs in registers, and multiplies them
// by tiles of keys and values with `mma.sync`.
#pragma once
#include "attention/relative_positions.cuh"
#include "mma/mma_sync.cuh"
#include "mma/swizzled_tile.cuh"

template <const AttentionConfig& config, typename Operand>
struct WarpAttention : AttentionSums<config> {
  using Sums = AttentionSums<config>;
  using Sums::fragments, Sums::v_fragments, Sums::lane, Sums::first_row, Sums::outputs, Sums::softmax;
  using QTile = SwizzledTile<Operand, config.tile_q(), greater(config.padded_head_size(), config.padded_value_size())>;
  using KTile = SwizzledTile<Operand, config.tile_kv, config.padded_head_size()>;
  using VTile = SwizzledTile<Operand, config.tile_kv, config.padded_value_size()>;
  static constexpr auto storage = config.shared_storage_for_cp_async();
  static constexpr int chunk = chunk_size<Operand>, k_steps = ceil_div(config.head_size, mma_k<Operand>);

  QTile& q_tile = *shared_pointer<QTile>(storage.q);
  KTile* k_tiles = shared_pointer<KTile>(storage.k);
  VTile* v_tiles = shared_pointer<VTile>(storage.v);
  Fragment q[fragments][k_steps];
  RelativePositions<config, Operand> positions;

  /// Makes what the block has put in the tiles ready to be multiplied.
  static INLINE void sync() { __syncthreads(); }

  INLINE void load_queries() {
    EACH(m, fragments) EACH(k, k_steps) {
      q[m][k] =
          load_fragment<Operand>(q_tile.address(first_row + lane % 16, mma_k<Operand> * k + lane / 16 * chunk, m));
    }
  }

  /// `is_needed(j)` says whether the warp sees any of the jth 16 keys, and `mask(row, scores)` adjusts the scores of
  /// this thread's rows, which are that one and 8 lower.
  template <typename IsNeeded, typename Mask>
  INLINE void attend(int stage, IsNeeded is_needed, Mask mask, bool is_masked = false, Index first_key = 0) {
    Scores<config> scores[fragments] = {};
    if constexpr (config.is_disentangled) positions.add_query_terms(q, first_key, scores);
    EACH(j, config.tile_kv / 16) {
      if (!is_needed(j)) continue;
      Fragment keys[k_steps];
      EACH(k, k_steps) {
        const Fragment& b = keys[k] = load_fragment<Operand>(
            k_tiles[stage].address(lane / 16 * 8 + lane % 8, mma_k<Operand> * k + lane / 8 % 2 * chunk, j));
        EACH(m, fragments) EACH(i, 2) mma_sync<Operand>(scores[m] + 8 * j + 4 * i, q[m][k], b[2 * i], b[2 * i + 1]);
      }
      if constexpr (config.is_disentangled) positions.add_key_terms(keys, first_key, j, scores);
    }
    EACH(m, fragments) {
      mask(first_row + 16 * m + lane / 4, scores[m]);
      rescale_rows(outputs[m], softmax[m].step(scores[m], is_masked));
    }
    EACH(k, config.tile_kv / 16) {
      if (is_needed(k)) accumulate_values(v_tiles[stage], scores, k);
    }
  }

  /// Adds the values of the kth 16 keys, weighed by their probabilities.
  INLINE void accumulate_values(VTile& values, const Scores<config> (&probabilities)[fragments], int k) {
    Fragment a[fragments];
    if constexpr (same<Operand, f32>) {
      // The MMA wants keys t and t + 4 from a thread that has 2t and 2t + 1. Their order does not matter to the sum.
      EACH(half, 2) {
        EACH(m, fragments) EACH(i, 4) a[m][i] = round_to_tf32(probabilities[m][8 * k + 4 * half + i % 2 * 2 + i / 2]);
        EACH(j, 2 * v_fragments) {
          const auto value = [&](int e) {
            return round_to_tf32(*values.at(16 * k + 8 * half + lane % 4 * 2 + e, 8 * j + lane / 4));
          };
          EACH(m, fragments) mma_sync<Operand>(outputs[m] + 4 * j, a[m], value(0), value(1));
        }
      }
    } else {
      EACH(m, fragments) a[m] = to_fragment<Operand>(probabilities[m] + 8 * k);
      EACH(j, v_fragments) {
        const Fragment b = ptx::ldmatrix_x4_trans(values.address(lane % 16, 16 * j + lane / 16 * 8, k));
        EACH(m, fragments) EACH(i, 2) mma_sync<Operand>(outputs[m] + 8 * j + 4 * i, a[m], b[2 * i], b[2 * i + 1]);
      }
    }
  }
};
