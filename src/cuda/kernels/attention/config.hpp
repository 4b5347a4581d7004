#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Describes what only `PagedAttention` has. Its rows are the heads of a group, query by query.
struct PagedConfig {
  /// This many heads share one key head.
  int group = 1;
  /// Split-KV deals a sequence's tiles of keys to this many blocks in turn.
  int splits = 1;
  /// These are 0 if there is none.
  int window = 0;
  double softcap = 0;
  /// With one split and no sinks there is nothing to combine, so the kernel writes the output itself.
  bool writes_partials = false;
  INGOT_CONFIG(PagedConfig, group, splits, window, softcap, writes_partials)
};

/// Configures `CombineSplits`.
struct CombineConfig {
  int threads = 128;
  int splits = 1;
  int value_size = 0;
  bool has_sinks = false;
  INGOT_CONFIG(CombineConfig, threads, splits, value_size, has_sinks)

  /// This many lanes share the splits of 8 outputs.
  constexpr int lanes() const { return lesser(ceil_div(splits, 4), 32); }
};

/// Configures `PagedAttention`, `FlashAttention2` and `FlashAttention3`. A block takes `tile_q()` queries of one head.
struct AttentionConfig {
  int warps = 0;
  /// Each warp holds this many fragments of 16 queries. `FlashAttention3` takes only one.
  int fragments = 1;
  int tile_kv = 0;
  /// One stage is enough where all the keys fit in one tile.
  int stages = 2;
  /// The warpgroups of `FlashAttention3` take turns to issue their MMAs, so one's softmax runs under another's.
  bool ping_pong = false;
  /// A block of `FlashAttention3` takes one tile of queries after another, and loads the next during the last.
  bool persistent = false;

  int operand_bytes = 2;
  int load_width = 8;
  int head_size = 0;
  int value_size = 0;
  double scale = 1;
  bool causal = false;
  /// A query that sees no key gives zeros, not NaN.
  bool safe_softmax = true;
  /// A query with a NaN among its scores gives every key a weight of zero.
  bool zeroes_nans = false;
  /// The mask is added to the scores, which are first set to 0 wherever `keep` is false.
  bool has_mask = false;
  bool has_keep = false;
  bool has_key_ranges = false;
  /// All the queries of a sequence have the same range.
  bool shares_key_range = false;
  /// `FlashAttention2` adds the products with relative positions, and the mask counts only where `keep` is false.
  bool is_disentangled = false;
  int mask_width = 1;
  /// The results go through the Problem's `quantize`.
  bool quantizes = false;
  PagedConfig paged;
  INGOT_CONFIG(AttentionConfig, warps, fragments, tile_kv, stages, ping_pong, persistent, operand_bytes, load_width,
               head_size, value_size, scale, causal, safe_softmax, zeroes_nans, has_mask, has_keep, has_key_ranges,
               shares_key_range, is_disentangled, mask_width, quantizes, paged)

  constexpr int threads() const { return 32 * warps; }
  constexpr int tile_q() const { return 16 * fragments * warps; }
  constexpr int padded_head_size() const { return round_up(head_size, 16); }
  constexpr int padded_value_size() const { return round_up(value_size, 16); }

  /// A ring holds the relative positions of two tiles of keys.
  constexpr int position_rows() const { return is_disentangled ? tile_q() + 2 * tile_kv : 0; }

  /// The output leaves through the memory of the queries.
  struct SharedStorage {
    int q, k, v, positions, k_full, v_full, q_full, finished, bytes;
  };

  constexpr SharedStorage shared_storage_for_cp_async() const {
    const int k_row = swizzled_row_bytes(padded_head_size() * operand_bytes);
    const int v_row = swizzled_row_bytes(padded_value_size() * operand_bytes);
    SharedAllocator memory;
    SharedStorage storage = {memory.take(tile_q() * greater(k_row, v_row)), memory.take(stages * tile_kv * k_row),
                             memory.take(stages * tile_kv * v_row), memory.take(2 * position_rows() * k_row)};
    storage.bytes = memory.bytes;
    return storage;
  }

  /// TMA cuts rows into swizzled subtiles of 64 elements.
  constexpr int k_subtiles() const { return ceil_div(head_size, 64); }
  constexpr int v_subtiles() const { return ceil_div(value_size, 64); }
  constexpr int q_buffer_bytes() const { return tile_q() * greater(k_subtiles(), v_subtiles()) * 128; }
  constexpr SharedStorage shared_storage_for_tma() const {
    SharedAllocator memory;
    return {memory.take((persistent ? 2 : 1) * q_buffer_bytes()),
            memory.take(stages * tile_kv * k_subtiles() * 128),
            memory.take(stages * tile_kv * v_subtiles() * 128),
            0,
            memory.take(stages * mbarrier_bytes),
            memory.take(stages * mbarrier_bytes),
            memory.take(warps / 4 * mbarrier_bytes),
            memory.take(stages * 4),
            memory.bytes};
  }
};

}  // namespace ingot::kernels
