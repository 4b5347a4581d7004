// The two further terms of disentangled attention. A warp multiplies its queries, and the keys, by the relative
// positions that lie between them. Shuffles then skew those products, so that each lands on its score.
#pragma once
#include "attention/online_softmax.cuh"
#include "mma/swizzled_tile.cuh"

/// Rows of the tables are numbered from the block's last query and first key: query i and key j meet in row
/// j - i + tile_q. So 16 queries and 16 keys need two neighbouring groups of 16 rows.
template <const AttentionConfig& config, typename Operand>
struct RelativePositions {
  using Ring = SwizzledTile<Operand, greater(config.position_rows(), 16), config.head_size>;
  static constexpr int fragments = config.fragments, key_groups = config.tile_kv / 16, k_steps = config.head_size / 16;
  static constexpr u32 ring_groups = greater(config.position_rows() / 16, 1);

  /// The first is for the queries, and the second for the keys.
  Ring* rings = shared_pointer<Ring>(config.shared_storage_for_cp_async().positions);
  int lane = threadIdx.x % 32, lane_row = lane / 4, lane_column = lane % 4 * 2;
  /// This is the lowest group that the warp needs for the first keys.
  int first_group = (config.warps - 1 - threadIdx.x / 32) * fragments;

  INLINE Operand* row_at(int table, u32 row, int column) const {
    return rings[table].at(row % (16 * ring_groups), column);
  }

  INLINE int slot_of(Index first_key, int group) const {
    return u32(first_key / 16 + first_group + group) % ring_groups;
  }

  /// Adds q times the positions. The products have a query's row, and move along it.
  INLINE void add_query_terms(const Fragment (&q)[fragments][k_steps], Index first_key,
                              Scores<config> (&scores)[fragments]) const {
    // These are the products with two groups, as four fragments of 8 columns.
    f32 products[fragments][4][4] = {};
    EACH(group, key_groups + fragments) {
      const int slot = slot_of(first_key, group);
      EACH(m, fragments) EACH(u, 2) EACH(i, 4) products[m][u][i] = products[m][2 + u][i], products[m][2 + u][i] = 0;
      EACH(k, k_steps) {
        const Fragment b =
            ptx::ldmatrix_x4(rings[0].address(lane / 16 * 8 + lane % 8, 16 * k + lane / 8 % 2 * 8, slot));
        EACH(m, fragments) EACH(u, 2) {
          const int j = group + m - fragments;
          if (j >= -1 && j < key_groups) mma_sync<Operand>(products[m][2 + u], q[m][k], b[2 * u], b[2 * u + 1]);
        }
      }
      EACH(m, fragments) EACH(v, 2) EACH(i, 2) {
        const int j = group + m - fragments;
        if (j < 0 || j >= key_groups) continue;
        f32 sent[2];
        EACH(e, 2) {
          const bool wraps = lane_column + e + lane_row >= 8;
          sent[e] = wraps ? products[m][v - i + 1][2 * i + e] : products[m][v - i + 2][2 * i + e];
        }
        EACH(e, 2) {
          const int source = lane_row * 4 + (lane_column + e - lane_row & 7) / 2;
          scores[m][8 * j + 4 * v + 2 * i + e] += shuffle(lane_row % 2 == 0 ? sent[e] : sent[1 - e], source);
        }
      }
    }
  }

  /// Adds the positions times the jth 16 keys, given as the B of an MMA. The products have a key's column, and move
  /// along it.
  INLINE void add_key_terms(const Fragment (&keys)[k_steps], Index first_key, int j,
                            Scores<config> (&scores)[fragments]) const {
    f32 products[fragments + 1][2][4] = {};
    EACH(group, fragments + 1) {
      const int slot = slot_of(first_key, j + group);
      EACH(k, k_steps) {
        const Fragment a = ptx::ldmatrix_x4(rings[1].address(lane % 16, 16 * k + lane / 16 * 8, slot));
        EACH(v, 2) mma_sync<Operand>(products[group][v], a, keys[k][2 * v], keys[k][2 * v + 1]);
      }
    }
    EACH(m, fragments) EACH(v, 2) EACH(i, 2) EACH(e, 2) {
      const auto in_rows = [&](int eighth) { return products[eighth / 2][v][eighth % 2 * 2 + e]; };
      const int lower = 2 * (fragments - 1 - m) + v - i + 1, source = (lane_column + e - lane_row & 7) * 4 + lane % 4;
      scores[m][8 * j + 4 * v + 2 * i + e] +=
          shuffle(lane_row <= lane_column + e ? in_rows(lower + 1) : in_rows(lower), source);
    }
  }
};
