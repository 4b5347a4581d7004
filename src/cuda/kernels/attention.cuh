// Attention with mma.sync and a running softmax, so that the scores never reach memory. A block takes some queries of
// one head, a warp `slabs` slabs of 16 of them, and the keys and values stream through two stages.
#pragma once
#include "mma.cuh"
#include "running_softmax.cuh"

constexpr int warp_queries = 16 * slabs, tile_queries = threads / 32 * warp_queries;
constexpr int key_steps = ceil_div(key_size, product_depth), value_steps = ceil_div(value_size, 16);

struct Tiles {
  /// The results leave through here too.
  Rows<tile_queries, ceil_div(key_size > value_size ? key_size : value_size, 16) * 16> queries;
  Rows<tile_keys, ceil_div(key_size, 16) * 16> keys[2];
  Rows<tile_keys, 16 * value_steps> values[2];
};

/// Copies rows of `size` elements, with zeros up to a multiple of 16 and in the rows past `existing`.
template <int size, int rows, int length>
INLINE void copy_rows(Rows<rows, length>& to, const Operand* from, Index stride, Index existing) {
  constexpr int per_row = ceil_div(size, 16) * 16 / read_width;
  EACH(i, ceil_div(rows * per_row, threads)) {
    const int slot = i * threads + threadIdx.x, row = slot / per_row, column = slot % per_row * read_width;
    if (rows * per_row % threads != 0 && row >= rows) continue;
    const bool exists = row < existing && column < size;
    start_copy<read_width>(to.at(row, column), from + (exists ? row * stride + column : 0), exists);
  }
}

template <typename Problem>
struct Warp {
  const Problem& p;
  Tiles& tiles;
  const Assignment& block;
  int lane = threadIdx.x % 32;
  int first_row = threadIdx.x / 32 * warp_queries;
  Fragment queries[slabs][key_steps];
  Results results[slabs] = {};
  RunningSoftmax softmax[slabs];

  INLINE void load_queries() {
    EACH(slab, slabs) EACH(k, key_steps) {
      queries[slab][k] =
          load_operand(tiles.queries.address(first_row + lane % 16, product_depth * k + lane / 16 * piece, slab));
    }
  }

  template <bool partial>
  INLINE void attend(int stage, Index first_key, Index visible_keys) {
    const auto needed = [&](int sixteen) { return !partial || first_key + 16 * sixteen < visible_keys; };
    Scores scores[slabs] = {};
    EACH(j, tile_keys / 16) {
      if (!needed(j)) continue;
      EACH(k, key_steps) {
        const Fragment b = load_operand(
            tiles.keys[stage].address(lane / 16 * 8 + lane % 8, product_depth * k + lane / 8 % 2 * piece, j));
        EACH(slab, slabs) EACH(i, 2) {
          multiply_add(scores[slab] + 8 * j + 4 * i, queries[slab][k], b[2 * i], b[2 * i + 1]);
        }
      }
    }

    EACH(slab, slabs) {
      apply_mask<partial>(p, block, block.first_query + first_row + 16 * slab + lane / 4, first_key, scores[slab]);
      rescale(results[slab], softmax[slab].weigh(scores[slab]));
    }

    EACH(k, tile_keys / 16) {
      if (needed(k)) add_values(tiles.values[stage], scores, k);
    }
  }

  /// Weighs the values of the kth 16 keys.
  template <typename Values>
  INLINE void add_values(Values& values, const Scores (&scores)[slabs], int k) {
    Fragment weights[slabs];
    if constexpr (same<Operand, f32>) {
      // A product wants keys t and t + 4 from a thread that has 2t and 2t + 1. Their order does not matter to the sum.
      EACH(half, 2) {
        EACH(slab, slabs)
        EACH(i, 4) weights[slab][i] = round_to_tf32(scores[slab][8 * k + 4 * half + i % 2 * 2 + i / 2]);
        EACH(j, 2 * value_steps) {
          const auto value = [&](int e) {
            return round_to_tf32(*values.at(16 * k + 8 * half + lane % 4 * 2 + e, 8 * j + lane / 4));
          };
          EACH(slab, slabs) multiply_add(results[slab] + 4 * j, weights[slab], value(0), value(1));
        }
      }
    } else {
      EACH(slab, slabs) weights[slab] = to_fragment(scores[slab] + 8 * k);
      EACH(j, value_steps) {
        const Fragment b = ptx::ldmatrix_x4_trans(values.address(lane % 16, 16 * j + lane / 16 * 8, k));
        EACH(slab, slabs) EACH(i, 2) multiply_add(results[slab] + 8 * j + 4 * i, weights[slab], b[2 * i], b[2 * i + 1]);
      }
    }
  }

  INLINE auto* output_at(int row, int column) const {
    return p.output + ((block.batch * p.queries() + block.first_query + row) * p.heads() + block.head) * value_size +
           column;
  }

  INLINE void write_bytes() const {
    EACH(slab, slabs) EACH(j, 2 * value_steps) EACH(i, 2) {
      const int row = first_row + 16 * slab + 8 * i + lane / 4, column = 8 * j + lane % 4 * 2;
      const f32* pair = results[slab] + 4 * j + 2 * i;
      if (column < value_size && block.first_query + row < p.queries())
        store(output_at(row, column), p.quantize({pair[0], pair[1]}));
    }
  }

  INLINE void write_floats() {
    // The results take the place of queries that other lanes read.
    __syncwarp();
    EACH(slab, slabs) {
      EACH(j, 2 * value_steps) EACH(i, 2) {
        const f32* pair = results[slab] + 4 * j + 2 * i;
        store(tiles.queries.at(first_row + 16 * slab + 8 * i + lane / 4, 8 * j + lane % 4 * 2),
              Pack<f32, 2>{pair[0], pair[1]});
      }
    }
    __syncwarp();
    constexpr int per_row = value_size / read_width;
    using Word = typename Stored<Operand, read_width>::Word;
    EACH(i, ceil_div(warp_queries * per_row, 32)) {
      const int slot = 32 * i + lane, row = first_row + slot / per_row, column = slot % per_row * read_width;
      if (slot >= warp_queries * per_row || block.first_query + row >= p.queries()) continue;
      *reinterpret_cast<Word*>(output_at(row, column)) = *reinterpret_cast<const Word*>(tiles.queries.at(row, column));
    }
  }
};

template <typename Problem>
INLINE void run(const Problem& p) {
  Tiles& tiles = *reinterpret_cast<Tiles*>(shared_memory);
  let_next_kernel_start();
  const Assignment block(p, tile_queries);
  Warp<Problem> warp = {p, tiles, block};

  const auto copy_stage = [&](int stage, Index key) {
    const auto rows = [&](const Operand* start, auto stride) {
      return start + block.batch * stride(0) + key * stride(1) + block.key_head * stride(2);
    };
    copy_rows<key_size>(tiles.keys[stage], rows(p.k, [&](int axis) { return p.k_stride(axis); }), p.k_stride(1),
                        p.keys() - key);
    copy_rows<value_size>(tiles.values[stage], rows(p.v, [&](int axis) { return p.v_stride(axis); }), p.v_stride(1),
                          p.keys() - key);
  };
  const Index warp_query = block.first_query + warp.first_row;
  const Index warp_keys = warp_query >= p.queries() ? 0
                          : causal                  ? lesser(p.keys(), warp_query + warp_queries)
                                                    : p.keys();

  wait_for_previous_kernel();
  const Operand* queries =
      p.q + block.batch * p.q_stride(0) + block.first_query * p.q_stride(1) + block.head * p.q_stride(2);
  copy_rows<key_size>(tiles.queries, queries, p.q_stride(1), p.queries() - block.first_query);
  EACH(stage, 2) {
    if (stage * tile_keys < block.keys) copy_stage(stage, stage * tile_keys);
    end_copy_group();
  }
  if constexpr (masked) {
    if (warp.lane < 16 * slabs && warp_keys > 0)
      p.prefetch_mask(block.batch, block.head, lesser(warp_query + warp.lane, p.queries() - 1), 0);
  }
  wait_for_copies<1>();
  __syncthreads();
  warp.load_queries();

  int stage = 0;
#pragma unroll 1
  for (Index key = 0; key < block.keys; key += tile_keys, stage ^= 1) {
    if (key > 0) {
      wait_for_copies<0>();
      __syncthreads();
      if (key + tile_keys < block.keys) copy_stage(stage ^ 1, key + tile_keys);
      end_copy_group();
    }
    if (key + tile_keys <= (causal ? lesser(warp_keys, warp_query + 1) : warp_keys)) {
      warp.template attend<false>(stage, key, warp_keys);
    } else if (key < warp_keys) {
      warp.template attend<true>(stage, key, warp_keys);
    }
  }
  EACH(slab, slabs) rescale(warp.results[slab], warp.softmax[slab].shares(block.keys > 0));
  if constexpr (quantizes) {
    warp.write_bytes();
  } else {
    warp.write_floats();
  }
}
