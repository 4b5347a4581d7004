// PagedAttention (Kwon and others, 2023) with split-KV, as in Flash-Decoding, for a ragged batch of any mix of prompts
// and single tokens. A block takes the heads that share a key head, so it reads each key once for all of them. It
// leaves partial outputs with their log-sum-exp, which `CombineSplits` then merges, unless it has all the keys.
#pragma once
#include "attention/warp_attention.cuh"
#include "attention/warpgroup_attention.cuh"

/// The Problem gives the pointers `k`, `v`, `page_table`, `lengths`, `query_offsets`, and either `output` or
/// `partial_outputs` and `log_sums`; `sequences()`; `k_stride(axis)` and `v_stride(axis)` over [page, position, head];
/// `q(token, head, column)`; and `tokens()`, `kv_heads()`, `most_queries()`, `pages()`, `page_size()` and
/// `table_width()`. Lengths, offsets and page numbers are clamped.
template <const AttentionConfig& config, typename Problem, typename Attention>
struct PagedAttention {
  using Operand = typename Problem::Element;
  static constexpr int group = config.paged.group, splits = config.paged.splits, window = config.paged.window;
  static constexpr int tile_q = config.tile_q(), tile_kv = config.tile_kv, threads = config.threads();
  /// A tile has parts of up to 32 keys, and each lane looks up the page of one key of each.
  static constexpr int part_keys = lesser(tile_kv, 32), parts = tile_kv / part_keys;
  using Pages = Pack<int, parts>;

  const Problem& p;
  Attention warp;
  Index split, kv_head, sequence, first_row;
  /// These count the sequence's keys and rows, and give its first token and that token's position.
  Index length, rows, first_token, first_position;

  INLINE explicit PagedAttention(const Problem& problem) : p(problem) {
    const Index row_tiles = ceil_div(p.most_queries() * group, tile_q);
    Unravel<Index> block = {Index(blockIdx.x)};
    split = block.take(splits);
    kv_head = block.take(p.kv_heads());
    first_row = (row_tiles - 1 - block.take(row_tiles)) * tile_q;
    sequence = block.rest;
  }

  static INLINE Index clamp(Index x, Index most) { return lesser(greater<Index>(x, 0), most); }

  INLINE void read_sequence() {
    length = clamp(p.lengths[sequence], p.table_width() * p.page_size());
    first_token = clamp(p.query_offsets[sequence], p.tokens());
    const Index end = clamp(p.query_offsets[sequence + 1], p.tokens()),
                queries = clamp(end - first_token, p.most_queries());
    rows = queries * group;
    first_position = length - queries;
  }

  INLINE Index position_of(Index row) const { return first_position + (first_row + row) / group; }

  INLINE Index own_key(Index tile, int part) const { return tile * tile_kv + part_keys * part + warp.lane % part_keys; }

  template <bool may_race = false>
  INLINE Pages look_up(Index tile) const {
    Pages pages;
    EACH(i, parts) {
      const i32* entry =
          p.page_table + sequence * p.table_width() + lesser(own_key(tile, i) / p.page_size(), p.table_width() - 1);
      pages[i] = clamp(may_race ? ptx::ld_relaxed_gpu(entry) : *entry, p.pages() - 1);
    }
    return pages;
  }

  template <typename Stride>
  INLINE Index offset_of(Stride stride, Index page, Index key) const {
    return page * stride(0) + unsigned_mod<Index>(key, p.page_size()) * stride(1) + kv_head * stride(2);
  }
  INLINE auto k_stride() const {
    return [&](int axis) { return p.k_stride(axis); };
  }
  INLINE auto v_stride() const {
    return [&](int axis) { return p.v_stride(axis); };
  }

  /// Brings a tile to the L2 cache while the previous kernel runs. The table may not be ready then, which can only
  /// waste the prefetch.
  INLINE void prefetch(Index tile) const {
    const Pages pages = look_up<true>(tile);
    constexpr int line = 128 / sizeof(Operand);
    EACH(i, parts) {
      const Operand* k = p.k + offset_of(k_stride(), pages[i], own_key(tile, i));
      const Operand* v = p.v + offset_of(v_stride(), pages[i], own_key(tile, i));
      EACH(j, ceil_div(config.head_size, line)) ptx::prefetch_global_l2(k + j * line);
      EACH(j, ceil_div(config.value_size, line)) ptx::prefetch_global_l2(v + j * line);
    }
  }

  /// Copies rows of `size` elements, with zeros up to a multiple of 16 and in the rows past the sequence's length.
  template <int size, typename Tile, typename Stride>
  INLINE void copy_rows(Tile& to, const Operand* from, Stride stride, Index tile, const Pages& pages) const {
    constexpr int width = config.load_width, per_row = round_up(size, 16) / width;
    EACH(part, parts) EACH(i, ceil_div(part_keys * per_row, threads)) {
      const int slot = i * threads + threadIdx.x, row = slot / per_row, column = slot % per_row * width;
      const Index page = __shfl_sync(~0u, pages[part], row), key = tile * tile_kv + part_keys * part + row;
      if (part_keys * per_row % threads != 0 && row >= part_keys) continue;
      const bool exists = key < length && column < size;
      copy_async<width>(to.at(part_keys * part + row, column),
                        from + (exists ? offset_of(stride, page, key) + column : 0), exists);
    }
  }

  INLINE void copy_stage(int stage, Index tile, const Pages& pages) const {
    copy_rows<config.head_size>(warp.k_tiles[stage], p.k, k_stride(), tile, pages);
    copy_rows<config.value_size>(warp.v_tiles[stage], p.v, v_stride(), tile, pages);
  }

  /// The queries are computed here, so a rotary embedding needs no kernel of its own. Rows that do not exist stay as
  /// they are, since no row affects another.
  INLINE void stage_queries() const {
    constexpr int per_row = config.padded_head_size() / 8;
    const int slots = lesser<Index>(rows - first_row, tile_q) * per_row;
    constexpr int unroll = config.warps < 4 ? 1 : lesser(ceil_div(tile_q * per_row, threads), 4);
#pragma unroll 1
    for (int first = threadIdx.x; first < slots; first += unroll * threads) {
      Pack<f32, 8> q[unroll];
      EACH(i, unroll) {
        const int slot = lesser(first + i * threads, slots - 1),
                  column = lesser(slot % per_row * 8, config.head_size - 8);
        const Index row = first_row + slot / per_row;
        q[i] = p.q(first_token + row / group, kv_head * group + row % group, column);
      }
      EACH(i, unroll) {
        const int slot = first + i * threads, column = slot % per_row * 8;
        if (slot < slots)
          store(warp.q_tile.at(slot / per_row, column), column < config.head_size ? q[i] : splat<8>(0.0f));
      }
    }
  }

  INLINE void mask(int own_row, Index first_key, Scores<config>& scores) const {
    constexpr f32 cap = config.paged.softcap / config.scale;
    if constexpr (cap > 0) EACH(i, tile_kv / 2) scores[i] = cap * Exact::tanh(scores[i] * (1 / cap));
    if (first_key + tile_kv <= position_of(0) && (window == 0 || position_of(tile_q - 1) - first_key < window)) return;
    EACH(i, 2) {
      const Index position = position_of(own_row + 8 * i);
      EACH(j, tile_kv / 8) EACH(e, 2) {
        const Index age = position - (first_key + 8 * j + warp.lane % 4 * 2 + e);
        if (age < 0 || (window > 0 && age >= window)) scores[4 * j + 2 * i + e] = -infinity();
      }
    }
  }

  INLINE void write_outputs() {
    const auto index_of = [&](int row) {
      const Index token = first_token + (first_row + row) / group, head = kv_head * group + (first_row + row) % group;
      return (token * p.kv_heads() * group + head) * splits + split;
    };
    EACH(m, config.fragments) {
      scale_rows(warp.outputs[m], warp.softmax[m].normalizers(false));
      if constexpr (config.paged.writes_partials) EACH(i, 2) {
          const int row = warp.first_row + 16 * m + 8 * i + warp.lane / 4;
          const f32 log_sum = warp.softmax[m].log_sum_exp(i);
          if (first_row + row < rows && warp.lane % 4 == 0) p.log_sums[index_of(row)] = log_sum;
        }
    }
    warp.for_each_pair([&](int row, int column, const Pack<f32, 2>& pair) {
      if (first_row + row >= rows || column >= config.value_size) return;
      if constexpr (config.paged.writes_partials) {
        store(p.partial_outputs + index_of(row) * config.value_size + column, pair);
      } else {
        store(p.output + index_of(row) * config.value_size + column, pair);
      }
    });
  }

  /// The blocks share the tokens that are in no sequence.
  INLINE void clear_padding() const {
    const Index token_size = p.kv_heads() * group * config.value_size;
    for (i64 token = clamp(p.query_offsets[p.sequences()], p.tokens()) + i64(blockIdx.x); token < p.tokens();
         token += gridDim.x) {
      for (Index i = 8 * threadIdx.x; i < token_size; i += 8 * threads)
        store(p.output + token * token_size + i, splat<8>(0.0f));
    }
  }

  INLINE void attend_to_all() {
    // Without a window the first tile is known, so its pages are looked up while the lengths are still on their way.
    Index tile = split;
    Pages pages = look_up(tile);
    read_sequence();
    if (first_row >= rows) return;
    if constexpr (window > 0) {
      tile += greater<Index>(position_of(0) - window + 1, 0) / tile_kv;
      pages = look_up(tile);
    }
    const Index end = lesser(length, position_of(tile_q - 1) + 1);
    if (tile * tile_kv < end) {
      copy_stage(0, tile, pages);
      commit_copies();
      pages = look_up(tile + splits);
      stage_queries();
      warp.sync();
      warp.load_queries();
    }
#pragma unroll 1
    for (int stage = 0; tile * tile_kv < end; tile += splits, stage ^= 1) {
      wait_for_copies<0>();
      warp.sync();
      if ((tile + splits) * tile_kv < end) {
        copy_stage(stage ^ 1, tile + splits, pages);
        commit_copies();
        pages = look_up(tile + 2 * splits);
      }
      const Index first_key = tile * tile_kv;
      warp.attend(
          stage, [](int) { return true; }, [&](int row, Scores<config>& scores) { mask(row, first_key, scores); });
    }
    write_outputs();
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    PagedAttention thread(p);
    if (window == 0 && threadIdx.x < part_keys) thread.prefetch(thread.split);
    wait_for_prerequisite_grids();
    thread.attend_to_all();
    if constexpr (!config.paged.writes_partials) thread.clear_padding();
  }
};
