// Attention with mma.sync and a running softmax, so that the scores never reach memory. A block takes some queries of
// one head, a warp `slabs` slabs of 16 of them, and the keys and values stream through two stages.
#pragma once
#include "functions.cuh"
#include "mma.cuh"

constexpr int warp_queries = 16 * slabs, tile_queries = threads / 32 * warp_queries;
constexpr int key_steps = ceil_div(key_size, 16), value_steps = ceil_div(value_size, 16);
/// The 16 spare bytes move each row to other banks.
constexpr int key_pitch = 16 * key_steps + 8, value_pitch = 16 * value_steps + 8;
constexpr int query_pitch = key_pitch > value_pitch ? key_pitch : value_pitch;

struct Tiles {
  /// The results leave through here too.
  f16 queries[tile_queries][query_pitch];
  f16 keys[2][tile_keys][key_pitch];
  f16 values[2][tile_keys][value_pitch];
};

/// Copies rows of `size` elements, with zeros up to a multiple of 16 and in the rows past `existing`.
template <int size, int rows, int pitch>
INLINE void copy_rows(f16 (&to)[rows][pitch], const f16* from, Index stride, Index existing) {
  constexpr int per_row = ceil_div(size, 16) * 16 / read_width;
  EACH(i, ceil_div(rows * per_row, threads)) {
    const int slot = i * threads + threadIdx.x, row = slot / per_row, column = slot % per_row * read_width;
    if (rows * per_row % threads != 0 && row >= rows) continue;
    const bool exists = row < existing && column < size;
    start_copy<read_width>(&to[row][column], from + (exists ? row * stride + column : 0), exists);
  }
}

/// The softmax of 16 queries so far. A thread has two of them, 8 apart, and shares them with three neighbours.
struct Slab {
  f32 results[2 * value_steps][4] = {};
  f32 top[2] = {-infinity(), -infinity()};
  f32 total[2] = {};

  /// Turns scores into weights, and scales what came before to match. `unit` converts a score to powers of two.
  INLINE void weigh(f32 (&scores)[tile_keys / 8][4], f32 unit) {
    EACH(half, 2) {
      f32 highest = top[half];
      EACH(j, tile_keys / 8) highest = fmaxf(highest, fmaxf(scores[j][2 * half], scores[j][2 * half + 1]));
      EACH(bit, 2) highest = fmaxf(highest, exchange(highest, 1 << bit));
      const f32 base = highest == -infinity() ? 0 : highest;
      const f32 fade = Quick::exp2((top[half] - base) * unit);
      top[half] = highest;
      total[half] *= fade;
      EACH(j, 2 * value_steps) EACH(e, 2) results[j][2 * half + e] *= fade;
      EACH(j, tile_keys / 8) EACH(e, 2) {
        f32& score = scores[j][2 * half + e];
        // A mask may hold the lowest float, whose product with the unit would overflow.
        score = Quick::exp2(masked ? (score - base) * unit : fmaf(score, unit, -base * unit));
        total[half] += score;
      }
    }
  }
};

template <typename Problem>
struct Warp {
  const Problem& p;
  Tiles& tiles;
  Index batch, head, first_query;
  int lane = threadIdx.x % 32;
  int first_row = threadIdx.x / 32 * warp_queries;
  Fragment queries[slabs][key_steps];
  Slab own[slabs];

  INLINE Index query_of(int slab, int half) const { return first_query + first_row + 16 * slab + 8 * half + lane / 4; }

  INLINE void load_queries() {
    const u32 start = shared_address(&tiles.queries[first_row + lane % 16][lane / 16 * 8]);
    EACH(slab, slabs) EACH(k, key_steps) queries[slab][k] = load_fragment(start + (slab * query_pitch + k) * 32);
  }

  /// `partial` says that some of these keys do not exist, or are hidden from some of the queries.
  template <bool partial>
  INLINE void attend(int stage, Index first_key, Index visible_keys) {
    const auto needed = [&](int sixteen) { return !partial || first_key + 16 * sixteen < visible_keys; };
    f32 scores[slabs][tile_keys / 8][4] = {};
    const u32 keys = shared_address(&tiles.keys[stage][lane / 16 * 8 + lane % 8][lane / 8 % 2 * 8]);
    EACH(j, tile_keys / 16) {
      if (!needed(j)) continue;
      EACH(k, key_steps) {
        const Fragment b = load_fragment(keys + (j * key_pitch + k) * 32);
        EACH(slab, slabs) EACH(i, 2) multiply_add(scores[slab][2 * j + i], queries[slab][k], b[2 * i], b[2 * i + 1]);
      }
    }

    EACH(slab, slabs) {
      EACH(j, tile_keys / 8) EACH(half, 2) EACH(e, 2) {
        const Index query = query_of(slab, half), key = first_key + 8 * j + lane % 4 * 2 + e;
        f32& score = scores[slab][j][2 * half + e];
        if constexpr (masked) {
          const Index first = key - e % mask_width, column = partial ? lesser(first, p.keys() - mask_width) : first;
          score = fmaf(score, f32(scale), p.mask(batch, head, lesser(query, p.queries() - 1), column)[e % mask_width]);
        }
        if (partial && (key >= p.keys() || (causal && key > query))) score = -infinity();
      }
      own[slab].weigh(scores[slab], f32((masked ? 1 : scale) * 1.4426950408889634));
    }

    const u32 values = shared_address(&tiles.values[stage][lane % 16][lane / 16 * 8]);
    EACH(k, tile_keys / 16) {
      if (!needed(k)) continue;
      Fragment weights[slabs];
      EACH(slab, slabs) EACH(i, 4) {
        const f32* pair = scores[slab][2 * k + i / 2] + i % 2 * 2;
        weights[slab][i] = to_f16_pair(pair[0], pair[1]);
      }
      EACH(j, value_steps) {
        const Fragment b = load_fragment_transposed(values + (k * value_pitch + j) * 32);
        EACH(slab, slabs) EACH(i, 2) multiply_add(own[slab].results[2 * j + i], weights[slab], b[2 * i], b[2 * i + 1]);
      }
    }
  }

  INLINE void write_results() {
    EACH(slab, slabs) EACH(half, 2) {
      f32 total = own[slab].total[half];
      EACH(bit, 2) total += exchange(total, 1 << bit);
      const f32 share = total == 0 ? 0 : Quick::reciprocal(total);
      EACH(j, 2 * value_steps) {
        const f32* pair = own[slab].results[j] + 2 * half;
        store(&tiles.queries[first_row + 16 * slab + 8 * half + lane / 4][8 * j + lane % 4 * 2],
              Pack<f32, 2>{pair[0] * share, pair[1] * share});
      }
    }
    __syncwarp();
    constexpr int per_row = value_size / read_width;
    using Word = typename Stored<f16, read_width>::Word;
    EACH(i, ceil_div(warp_queries * per_row, 32)) {
      const int slot = 32 * i + lane, row = first_row + slot / per_row, column = slot % per_row * read_width;
      if (slot >= warp_queries * per_row || first_query + row >= p.queries()) continue;
      f16* to = p.output + ((batch * p.queries() + first_query + row) * p.heads() + head) * value_size + column;
      *reinterpret_cast<Word*>(to) = *reinterpret_cast<const Word*>(&tiles.queries[row][column]);
    }
  }
};

template <typename Problem>
INLINE void run(const Problem& p) {
  Tiles& tiles = *reinterpret_cast<Tiles*>(shared_memory);
  let_next_kernel_start();
  // The last queries go first: under a causal mask they have the most to do.
  const u32 parts = ceil_div(p.queries(), tile_queries), heads = p.heads();
  const Index first_query = Index(parts - 1 - blockIdx.x % parts) * tile_queries;
  const Index head = blockIdx.x / parts % heads, batch = blockIdx.x / parts / heads;
  const Index key_head = head / (p.heads() / p.key_heads());
  Warp<Problem> warp = {p, tiles, batch, head, first_query};

  const auto copy_stage = [&](int stage, Index key) {
    const auto rows = [&](const f16* start, auto stride) {
      return start + batch * stride(0) + key * stride(1) + key_head * stride(2);
    };
    copy_rows<key_size>(tiles.keys[stage], rows(p.k, [&](int axis) { return p.k_stride(axis); }), p.k_stride(1),
                        p.keys() - key);
    copy_rows<value_size>(tiles.values[stage], rows(p.v, [&](int axis) { return p.v_stride(axis); }), p.v_stride(1),
                          p.keys() - key);
  };
  const Index block_keys = causal ? lesser(p.keys(), first_query + tile_queries) : p.keys();
  const Index warp_query = first_query + warp.first_row;
  const Index warp_keys = warp_query >= p.queries() ? 0
                          : causal                  ? lesser(p.keys(), warp_query + warp_queries)
                                                    : p.keys();

  wait_for_previous_kernel();
  const f16* queries = p.q + batch * p.q_stride(0) + first_query * p.q_stride(1) + head * p.q_stride(2);
  copy_rows<key_size>(tiles.queries, queries, p.q_stride(1), p.queries() - first_query);
  EACH(stage, 2) {
    if (stage * tile_keys < block_keys) copy_stage(stage, stage * tile_keys);
    end_copy_group();
  }
  if constexpr (masked) {
    if (warp.lane < 16 * slabs && warp_keys > 0)
      p.prefetch_mask(batch, head, lesser(warp_query + warp.lane, p.queries() - 1), 0);
  }
  wait_for_copies<1>();
  __syncthreads();
  warp.load_queries();

  int stage = 0;
#pragma unroll 1
  for (Index key = 0; key < block_keys; key += tile_keys, stage ^= 1) {
    if (key > 0) {
      wait_for_copies<0>();
      __syncthreads();
      if (key + tile_keys < block_keys) copy_stage(stage ^ 1, key + tile_keys);
      end_copy_group();
    }
    if (key + tile_keys <= (causal ? lesser(warp_keys, warp_query + 1) : warp_keys)) {
      warp.template attend<false>(stage, key, warp_keys);
    } else if (key < warp_keys) {
      warp.template attend<true>(stage, key, warp_keys);
    }
  }
  warp.write_results();
}
