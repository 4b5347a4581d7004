// FlashAttention-2 (Dao, 2023) with `mma.sync`. Each warp keeps its queries in registers, and the keys and values
// stream through two stages, so the scores never reach memory.
#pragma once
#include "attention/online_softmax.cuh"
#include "mma/mma_sync.cuh"
#include "mma/swizzled_tile.cuh"

/// The Problem gives the pointers `q`, `k`, `v` and `output`, and `q_stride(axis)` and the like over [batch, position,
/// head].
template <const AttentionConfig& config, typename Problem>
struct FlashAttention2 {
  using Operand = typename Problem::Element;
  using QTile = SwizzledTile<Operand, config.tile_q(), greater(config.padded_head_size(), config.padded_value_size())>;
  using KTile = SwizzledTile<Operand, config.tile_kv, config.padded_head_size()>;
  using VTile = SwizzledTile<Operand, config.tile_kv, config.padded_value_size()>;
  static constexpr auto storage = config.shared_storage_for_cp_async();
  static constexpr int fragments = config.fragments, warp_queries = 16 * fragments, tile_kv = config.tile_kv;
  static constexpr int k_steps = ceil_div(config.head_size, mma_k<Operand>),
                       v_fragments = config.padded_value_size() / 16;
  static constexpr int chunk = chunk_size<Operand>, width = config.load_width;

  const Problem& p;
  const QueryTile<config> tile{p};
  QTile& q_tile = *shared_pointer<QTile>(storage.q);
  KTile* k_tiles = shared_pointer<KTile>(storage.k);
  VTile* v_tiles = shared_pointer<VTile>(storage.v);
  int lane = threadIdx.x % 32;
  int first_row = threadIdx.x / 32 * warp_queries;
  Fragment q[fragments][k_steps];
  Outputs<config> outputs[fragments] = {};
  OnlineSoftmax<config> softmax[fragments];

  /// Copies rows of `size` elements, with zeros up to a multiple of 16 and in the rows past `existing`.
  template <int size, int rows, int columns>
  static INLINE void copy_rows(SwizzledTile<Operand, rows, columns>& to, const Operand* from, Index stride,
                               Index existing) {
    constexpr int per_row = round_up(size, 16) / width, threads = config.threads();
    EACH(i, ceil_div(rows * per_row, threads)) {
      const int slot = i * threads + threadIdx.x, row = slot / per_row, column = slot % per_row * width;
      if (rows * per_row % threads != 0 && row >= rows) continue;
      const bool exists = row < existing && column < size;
      copy_async<width>(to.at(row, column), from + (exists ? row * stride + column : 0), exists);
    }
  }

  INLINE void copy_stage(int stage, Index key) const {
    const Operand* k = p.k + tile.batch * p.k_stride(0) + key * p.k_stride(1) + tile.kv_head * p.k_stride(2);
    copy_rows<config.head_size>(k_tiles[stage], k, p.k_stride(1), p.keys() - key);
    const Operand* v = p.v + tile.batch * p.v_stride(0) + key * p.v_stride(1) + tile.kv_head * p.v_stride(2);
    copy_rows<config.value_size>(v_tiles[stage], v, p.v_stride(1), p.keys() - key);
  }

  template <bool partial>
  INLINE void attend(int stage, Index first_key, Index visible_keys) {
    const auto is_needed = [&](int j) { return !partial || first_key + 16 * j < visible_keys; };
    Scores<config> scores[fragments] = {};
    EACH(j, tile_kv / 16) {
      if (!is_needed(j)) continue;
      EACH(k, k_steps) {
        const Fragment b = load_fragment<Operand>(
            k_tiles[stage].address(lane / 16 * 8 + lane % 8, mma_k<Operand> * k + lane / 8 % 2 * chunk, j));
        EACH(m, fragments) EACH(i, 2) mma_sync<Operand>(scores[m] + 8 * j + 4 * i, q[m][k], b[2 * i], b[2 * i + 1]);
      }
    }
    EACH(m, fragments) {
      tile.template apply_mask<partial>(p, tile.first_query + first_row + 16 * m + lane / 4, first_key, scores[m]);
      scale_rows(outputs[m], softmax[m].step(scores[m]));
    }
    EACH(k, tile_kv / 16) {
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

  INLINE auto* output_at(int row, int column) const {
    const Index query = tile.batch * p.queries() + tile.first_query + row;
    return p.output + (query * p.heads() + tile.head) * config.value_size + column;
  }

  /// Calls `visit(row, column, pair)` for each pair of this thread's outputs.
  template <typename Visit>
  INLINE void for_each_pair(Visit visit) const {
    EACH(m, fragments) EACH(j, 2 * v_fragments) EACH(i, 2) {
      const f32* pair = outputs[m] + 4 * j + 2 * i;
      visit(first_row + 16 * m + 8 * i + lane / 4, 8 * j + lane % 4 * 2, pair_of(pair[0], pair[1]));
    }
  }

  INLINE void store_quantized() const {
    for_each_pair([&](int row, int column, const Pack<f32, 2>& pair) {
      if (column < config.value_size && tile.first_query + row < p.queries())
        store(output_at(row, column), p.quantize(pair));
    });
  }

  /// The outputs pass through the queries' tile, which other lanes have read, so that the stores are wide.
  INLINE void store_floats() const {
    __syncwarp();
    for_each_pair([&](int row, int column, const Pack<f32, 2>& pair) { store(q_tile.at(row, column), pair); });
    __syncwarp();
    constexpr int per_row = config.value_size / width;
    using Word = typename Raw<Operand, width>::Word;
    EACH(i, ceil_div(warp_queries * per_row, 32)) {
      const int slot = 32 * i + lane, row = first_row + slot / per_row, column = slot % per_row * width;
      if (slot >= warp_queries * per_row || tile.first_query + row >= p.queries()) continue;
      *reinterpret_cast<Word*>(output_at(row, column)) = *reinterpret_cast<const Word*>(q_tile.at(row, column));
    }
  }

  INLINE void prologue(Index warp_query, Index warp_keys) {
    const Operand* queries =
        p.q + tile.batch * p.q_stride(0) + tile.first_query * p.q_stride(1) + tile.head * p.q_stride(2);
    copy_rows<config.head_size>(q_tile, queries, p.q_stride(1), p.queries() - tile.first_query);
    EACH(stage, 2) {
      if (stage * tile_kv < tile.keys) copy_stage(stage, stage * tile_kv);
      commit_copies();
    }
    if constexpr (config.has_mask) {
      if (lane < warp_queries && warp_keys > 0)
        p.prefetch_mask(tile.batch, tile.head, lesser(warp_query + lane, p.queries() - 1), 0);
    }
    wait_for_copies<1>();
    __syncthreads();
    EACH(m, fragments) EACH(k, k_steps) {
      q[m][k] =
          load_fragment<Operand>(q_tile.address(first_row + lane % 16, mma_k<Operand> * k + lane / 16 * chunk, m));
    }
  }

  INLINE void attend_to_all() {
    const Index warp_query = tile.first_query + first_row;
    const Index causal_keys = config.causal ? lesser(p.keys(), warp_query + warp_queries) : p.keys();
    const Index warp_keys = warp_query >= p.queries() ? 0 : causal_keys;
    wait_for_prerequisite_grids();
    prologue(warp_query, warp_keys);
    int stage = 0;
#pragma unroll 1
    for (Index key = 0; key < tile.keys; key += tile_kv, stage ^= 1) {
      if (key > 0) {
        wait_for_copies<0>();
        __syncthreads();
        if (key + tile_kv < tile.keys) copy_stage(stage ^ 1, key + tile_kv);
        commit_copies();
      }
      if (key + tile_kv <= (config.causal ? lesser(warp_keys, warp_query + 1) : warp_keys)) {
        attend<false>(stage, key, warp_keys);
      } else if (key < warp_keys) {
        attend<true>(stage, key, warp_keys);
      }
    }
    EACH(m, fragments) scale_rows(outputs[m], softmax[m].normalizers(tile.keys > 0));
  }

  INLINE explicit FlashAttention2(const Problem& problem) : p(problem) {}

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    FlashAttention2 warp(p);
    warp.attend_to_all();
    if constexpr (config.quantizes) {
      warp.store_quantized();
    } else {
      warp.store_floats();
    }
  }
};
