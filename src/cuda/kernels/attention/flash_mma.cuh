// FlashAttention-2 for dense tensors. The keys and values stream through two stages, so the scores never reach memory.
#pragma once
#include "attention/spoiled_rows.cuh"
#include "attention/warp_attention.cuh"

/// The Problem gives the pointers `q`, `k`, `v` and `output`, and `q_stride(axis)` and the like over [batch, position,
/// head]. For disentangled attention it gives the pointers `positions_for_q` and `positions_for_k`.
template <const AttentionConfig& config, typename Problem>
struct FlashAttention2 {
  using Operand = typename Problem::Element;
  static constexpr int warp_queries = 16 * config.fragments, tile_kv = config.tile_kv, width = config.load_width;

  const Problem& p;
  QueryTile<config> tile{p, blockIdx.x, gridDim.x};
  WarpAttention<config, Operand> warp;

  /// Calls `copy(row, column)` for this thread's share of a tile. Where its column stays the same, the compiler makes
  /// constants of the steps from row to row.
  template <int rows, int columns, int step, typename Copy>
  static INLINE void share_copies(Copy copy) {
    constexpr u32 per_row = columns / step, threads = config.threads();
    EACH(i, ceil_div(rows * per_row, threads)) {
      const u32 slot = threads % per_row == 0 ? threadIdx.x : i * threads + threadIdx.x;
      const int row = slot / per_row + (threads % per_row == 0 ? i * threads / per_row : 0);
      if (rows * per_row % threads == 0 || row < rows) copy(row, int(slot % per_row * step));
    }
  }

  /// Copies rows of `size` elements, with zeros up to a multiple of 16 and in the rows past `existing`.
  template <int size, int rows, int columns>
  static INLINE void copy_rows(SwizzledTile<Operand, rows, columns>& to, const Operand* from, Index stride,
                               Index existing) {
    share_copies<rows, round_up(size, 16), width>([&](int row, int column) {
      copy_async<width>(to.at(row, column), from + column + i64(row) * stride, row < existing && column < size);
    });
  }

  /// Copies rows of both tables of relative positions, from `first` on as `RelativePositions` numbers them.
  template <int rows>
  INLINE void copy_positions(Index first) const {
    const Index count = p.queries() + p.keys() - 1;
    const Index start = first + p.queries() - 1 - tile.first_query - config.tile_q();
    const i64 offset = i64(tile.head * count + start) * config.head_size;
    share_copies<rows, config.head_size, 8>([&](int row, int column) {
      const i64 from = offset + column + i64(row) * config.head_size;
      const bool exists = is_below(start + row, count);
      copy_async<8>(warp.positions.row_at(0, first + row, column), p.positions_for_q + from, exists);
      copy_async<8>(warp.positions.row_at(1, first + row, column), p.positions_for_k + from, exists);
    });
  }

  INLINE void copy_stage(int stage, Index key) const {
    if constexpr (config.is_disentangled) copy_positions<tile_kv>(config.tile_q() + key);
    const Operand* k = p.k + tile.batch * p.k_stride(0) + key * p.k_stride(1) + tile.kv_head * p.k_stride(2);
    copy_rows<config.head_size>(warp.k_tiles[stage], k, p.k_stride(1), p.keys() - key);
    const Operand* v = p.v + tile.batch * p.v_stride(0) + key * p.v_stride(1) + tile.kv_head * p.v_stride(2);
    copy_rows<config.value_size>(warp.v_tiles[stage], v, p.v_stride(1), p.keys() - key);
  }

  template <bool partial>
  INLINE void attend(int stage, Index first_key, Index visible_keys) {
    warp.attend(
        stage, [&](int j) { return !partial || first_key + 16 * j < visible_keys; },
        [&](int row, Scores<config>& scores) {
          tile.template apply_mask<partial>(p, tile.first_query + row, first_key, scores);
        },
        tile.reads_mask, first_key);
  }

  INLINE auto* output_at(int row, int column) const {
    const Index query = tile.batch * p.queries() + tile.first_query + row;
    return p.output + (query * p.heads() + tile.head) * config.value_size + column;
  }

  INLINE void store_quantized() const {
    warp.for_each_pair([&](int row, int column, const Pack<f32, 2>& pair) {
      if (column < config.value_size && tile.first_query + row < p.queries())
        store(output_at(row, column), p.quantize(pair));
    });
  }

  /// The outputs pass through the queries' tile, which other lanes have read, so that the stores are wide.
  INLINE void store_floats() const {
    __syncwarp();
    warp.for_each_pair(
        [&](int row, int column, const Pack<f32, 2>& pair) { store(warp.q_tile.at(row, column), pair); });
    __syncwarp();
    constexpr int per_row = config.value_size / width;
    using Word = typename Raw<Operand, width>::Word;
    EACH(i, ceil_div(warp_queries * per_row, 32)) {
      const int slot = 32 * i + warp.lane, row = warp.first_row + slot / per_row, column = slot % per_row * width;
      if (slot >= warp_queries * per_row || tile.first_query + row >= p.queries()) continue;
      *reinterpret_cast<Word*>(output_at(row, column)) = *reinterpret_cast<const Word*>(warp.q_tile.at(row, column));
    }
  }

  INLINE void prologue(Index warp_query, Index warp_keys) {
    const Operand* queries =
        p.q + tile.batch * p.q_stride(0) + tile.first_query * p.q_stride(1) + tile.head * p.q_stride(2);
    copy_rows<config.head_size>(warp.q_tile, queries, p.q_stride(1), p.queries() - tile.first_query);
    if constexpr (config.is_disentangled) copy_positions<config.tile_q()>(0);
    tile.read_key_ranges(p);
    EACH(stage, 2) {
      const Index key = tile.first_key + stage * tile_kv;
      if (key < tile.end_key) copy_stage(stage, key);
      commit_copies();
    }
    if constexpr (config.has_mask) {
      if (tile.reads_mask && warp.lane < warp_queries && warp_keys > 0)
        p.prefetch_mask(tile.batch, tile.head, lesser(warp_query + warp.lane, p.queries() - 1), 0);
    }
    wait_for_copies<1>();
    __syncthreads();
    warp.load_queries();
  }

  INLINE void attend_to_all() {
    const Index warp_query = tile.first_query + warp.first_row;
    const Index causal_keys = config.causal ? lesser(p.keys(), warp_query + warp_queries) : p.keys();
    const Index warp_keys = warp_query >= p.queries() ? 0 : causal_keys;
    wait_for_prerequisite_grids();
    prologue(warp_query, warp_keys);
    int stage = 0;
#pragma unroll 1
    for (Index key = tile.first_key; key < tile.end_key; key += tile_kv, stage ^= 1) {
      if (key > tile.first_key) {
        wait_for_copies<0>();
        __syncthreads();
        if (key + tile_kv < tile.end_key) copy_stage(stage ^ 1, key + tile_kv);
        commit_copies();
      }
      if (warp_keys > 0 && tile.sees_all(warp_query, key)) {
        attend<false>(stage, key, warp_keys);
      } else if (key < warp_keys) {
        attend<true>(stage, key, warp_keys);
      }
    }
    EACH(m, config.fragments) {
      normalize_rows(p, tile, warp_query + 16 * m + warp.lane / 4, warp.softmax[m].normalizers(p.keys() > 0),
                     warp.outputs[m]);
    }
  }

  INLINE explicit FlashAttention2(const Problem& problem) : p(problem) {}

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    FlashAttention2 thread(p);
    thread.attend_to_all();
    if constexpr (config.quantizes) {
      thread.store_quantized();
    } else {
      thread.store_floats();
    }
  }
};
