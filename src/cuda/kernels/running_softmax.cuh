// The softmax of both attention kernels, which sees the keys a tile at a time. A thread has two queries, 8 apart, and
// shares them with three neighbours: element 4j + 2i + e of an array is for query i, and column 8j + 2 * (lane % 4) +
// e.
#pragma once
#include "functions.cuh"

using Scores = f32[tile_keys / 2];
using Results = f32[ceil_div(value_size, 16) * 8];

/// Which queries of which head a block takes. The last go first: under a causal mask they have the most to do.
struct Assignment {
  Index batch, head, key_head, first_query;
  /// That any of them sees.
  Index keys;

  template <typename Problem>
  INLINE Assignment(const Problem& p, int tile_queries) {
    const u32 parts = ceil_div(p.queries(), tile_queries), heads = p.heads();
    const u32 pair = in_turn(p, blockIdx.x / parts, gridDim.x / parts);
    batch = pair / heads;
    head = pair % heads;
    key_head = head / (p.heads() / p.key_heads());
    first_query = Index(parts - 1 - blockIdx.x % parts) * tile_queries;
    keys = causal ? lesser(p.keys(), first_query + tile_queries) : p.keys();
  }
};

/// `partial` says that some of these keys do not exist, or are hidden from some of the queries.
template <bool partial, typename Problem>
INLINE void apply_mask(const Problem& p, const Assignment& block, Index own_query, Index first_key, Scores& scores) {
  EACH(j, tile_keys / 8) EACH(i, 2) EACH(e, 2) {
    const Index query = own_query + 8 * i, key = first_key + 8 * j + threadIdx.x % 4 * 2 + e;
    f32& score = scores[4 * j + 2 * i + e];
    if constexpr (masked) {
      const Index first = key - e % mask_width, column = partial ? lesser(first, p.keys() - mask_width) : first;
      const Index row = lesser(query, p.queries() - 1);
      if constexpr (has_keep) {
        if (!p.keep(block.batch, block.head, row, column)[e % mask_width]) score = 0;
      }
      score = fmaf(score, f32(scale), p.mask(block.batch, block.head, row, column)[e % mask_width]);
    }
    if (partial && (key >= p.keys() || (causal && key > query))) score = -infinity();
  }
}

struct RunningSoftmax {
  f32 top[2] = {-infinity(), -infinity()};
  f32 total[2] = {};

  /// Turns scores into weights, and returns the factors by which the results so far must shrink to match.
  INLINE Pack<f32, 2> weigh(Scores& scores) {
    constexpr f32 powers_of_two = (masked ? 1 : scale) * 1.4426950408889634;
    Pack<f32, 2> fade;
    EACH(i, 2) {
      f32 highest = top[i];
      EACH(j, tile_keys / 8) highest = fmaxf(highest, fmaxf(scores[4 * j + 2 * i], scores[4 * j + 2 * i + 1]));
      EACH(bit, 2) highest = fmaxf(highest, exchange(highest, 1 << bit));
      const f32 base = highest == -infinity() ? 0 : highest;
      fade[i] = Quick::exp2((top[i] - base) * powers_of_two);
      top[i] = highest;
      total[i] *= fade[i];
      EACH(j, tile_keys / 8) EACH(e, 2) {
        f32& score = scores[4 * j + 2 * i + e];
        // A mask may hold the lowest float, which a product would overflow.
        score =
            Quick::exp2(masked ? (score - base) * powers_of_two : fmaf(score, powers_of_two, -base * powers_of_two));
        total[i] += score;
      }
    }
    return fade;
  }

  /// The factors that make the weights sum to one. Where all are zero, an infinite factor makes the results NaN.
  INLINE Pack<f32, 2> shares(bool has_keys) const {
    Pack<f32, 2> share;
    EACH(i, 2) {
      f32 sum = total[i];
      EACH(bit, 2) sum += exchange(sum, 1 << bit);
      share[i] = sum == 0 && (safe_softmax || !has_keys) ? 0 : Quick::reciprocal(sum);
    }
    return share;
  }
};

template <int count>
INLINE void rescale(f32 (&results)[count], const Pack<f32, 2>& factors) {
  EACH(i, count) results[i] *= factors[i / 2 % 2];
}

/// 16 columns, as the left operand of a product.
template <typename T = Operand>
INLINE Pack<u32, 4> to_fragment(const f32* columns) {
  Pack<u32, 4> fragment;
  EACH(i, 4) fragment[i] = to_pair<T>(columns[2 * i], columns[2 * i + 1]);
  return fragment;
}
