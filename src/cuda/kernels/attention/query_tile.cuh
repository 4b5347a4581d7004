// Which queries of which head a block of dense attention takes, and which keys they see.
#pragma once
#include "attention/online_softmax.cuh"

/// The Problem gives `queries()`, `keys()`, `heads()` and `kv_heads()`. If the config has them, it gives `mask` and
/// `keep` by batch, head, query and key, and `key_range(batch, 0, query, 0)`.
template <const AttentionConfig& config>
struct QueryTile {
  Index batch, head, kv_head, first_query;
  /// No query sees a key outside these.
  Index first_key = 0, end_key;
  /// The ranges of keys say all that the mask does, unless this is set.
  bool reads_mask = config.has_mask;
  /// If they do, every query sees these keys.
  Index first_shared_key = 0, end_shared_key;

  /// The last queries go first, since under a causal mask they have the most to do.
  template <typename Problem>
  INLINE QueryTile(const Problem& p, u32 index, u32 count) {
    const u32 tiles = ceil_div(p.queries(), config.tile_q()), heads = p.heads();
    const u32 batch_and_head = in_walk_order(p, index / tiles, count / tiles);
    batch = batch_and_head / heads;
    head = batch_and_head % heads;
    kv_head = head / (p.heads() / p.kv_heads());
    first_query = Index(tiles - 1 - index % tiles) * config.tile_q();
    end_key = config.causal ? lesser(p.keys(), first_query + config.tile_q()) : p.keys();
    end_shared_key = p.keys();
  }

  template <typename Problem>
  INLINE Pack<i32, 2> key_range(const Problem& p, Index query) const {
    return p.key_range(batch, 0, lesser(query, p.queries() - 1), 0);
  }

  /// Every warp goes through all the tile's ranges, and so needs no barrier. If they are shared, one thread may call
  /// this. At least one key is left.
  template <typename Problem>
  INLINE void read_key_ranges(const Problem& p) {
    if constexpr (config.has_key_ranges) {
      // These are the least and the greatest of the first keys, and of the ends.
      Pack<i32, 2> least = splat<2>(0x7fffffff), greatest = splat<2>(0);
      constexpr int distinct = config.shares_key_range ? 1 : config.tile_q();
      EACH(i, ceil_div(distinct, 32)) {
        const Index query = first_query + lesser<int>(32 * i + threadIdx.x % 32, distinct - 1);
        auto range = key_range(p, query);
        // A query that comes before its range has only hidden keys, so it matters how they are hidden.
        if (config.causal && range[0] > query) range[1] = -1;
        EACH(e, 2) least[e] = lesser(least[e], range[e]), greatest[e] = greater(greatest[e], range[e]);
      }
      EACH(bit, distinct > 1 ? 5 : 0) EACH(e, 2) {
        least[e] = lesser(least[e], shuffle_xor(least[e], 1 << bit));
        greatest[e] = greater(greatest[e], shuffle_xor(greatest[e], 1 << bit));
      }
      reads_mask = least[1] < 0;
      if (reads_mask || end_key == 0) return;
      end_key = lesser<Index>(end_key, greater(greatest[1], 1));
      first_key = lesser<Index>(greater(least[0], 0), end_key - 1);
      first_shared_key = greatest[0];
      end_shared_key = lesser<Index>(least[1], p.keys());
    }
  }

  /// Whether the queries from `query` on see all of the tile of keys that starts at `key`, unless the mask says
  /// otherwise.
  INLINE bool sees_all(Index query, Index key) const {
    return key >= first_shared_key &&
           key + config.tile_kv <= (config.causal ? lesser(end_shared_key, query + 1) : end_shared_key);
  }

  template <bool partial, typename Problem>
  INLINE void add_mask(const Problem& p, Index own_query, Index own_key, Scores<config>& scores) const {
    constexpr int width = config.mask_width;
    EACH(j, config.tile_kv / 8) EACH(i, 2) EACH(e, 2) {
      const Index first = own_key + 8 * j + e / width * width,
                  column = partial ? lesser(first, p.keys() - width) : first;
      const Index row = lesser(own_query + 8 * i, p.queries() - 1);
      f32& score = scores[4 * j + 2 * i + e];
      const f32 mask = at(p.mask(batch, head, row, column), e % width);
      bool is_kept = true;
      if constexpr (config.has_keep) is_kept = p.keep(batch, head, row, column)[e % width];
      if constexpr (config.is_disentangled) {
        score = is_kept ? score * f32(config.scale) : mask;
      } else {
        score = fmaf(is_kept ? score : 0, f32(config.scale), mask);
      }
    }
  }

  /// `partial` is the opposite of `sees_all`.
  template <bool partial, typename Problem>
  INLINE void apply_mask(const Problem& p, Index own_query, Index tile_key, Scores<config>& scores) const {
    const Index own_key = tile_key + threadIdx.x % 4 * 2;
    if constexpr (config.has_mask) {
      if (reads_mask) add_mask<partial>(p, own_query, own_key, scores);
    }
    if constexpr (partial) EACH(i, 2) {
        Index first = 0, end = config.causal ? lesser(p.keys(), own_query + 8 * i + 1) : p.keys();
        if constexpr (config.has_key_ranges) {
          const auto range = key_range(p, own_query + 8 * i);
          if (!reads_mask) first = range[0], end = lesser<Index>(end, range[1]);
        }
        EACH(j, config.tile_kv / 8) EACH(e, 2) {
          const bool is_before = config.has_key_ranges && 8 * j + e < first - own_key;
          if (is_before || 8 * j + e >= end - own_key) scores[4 * j + 2 * i + e] = -infinity();
        }
      }
  }
};
