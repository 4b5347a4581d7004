// Light ops that read along one axis of the result, `across`, while it is written along the last. The result is seen as
// [outer, across, last], and a block turns one tile of [across, last] round in shared memory.
#pragma once
#include "prelude.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  using Value = Wide<Output>;
  __shared__ Value turned[tile][tile + 1];
  let_next_kernel_start();

  Index rest = block_number(p);
  const auto take = [&](Index count) {
    const Index digit = rest % count;
    rest /= count;
    return digit;
  };
  const Index first_last = take(ceil_div(p.last(), tile)) * tile;
  const Index first_across = take(ceil_div(p.across(), tile)) * tile;
  const Index outer = rest;
  wait_for_previous_kernel();

  constexpr int reads = tile * tile / read_width / threads;
  Pack<Value, read_width> packs[reads];
  EACH(i, reads) {
    const int slot = (i * threads + threadIdx.x) * read_width;
    const Index across = lesser(first_across + slot % tile, p.across() - read_width);
    packs[i] = p.element(outer, across, lesser(first_last + slot / tile, p.last() - 1));
  }
  EACH(i, reads) {
    const int slot = (i * threads + threadIdx.x) * read_width;
    EACH(lane, read_width) turned[slot % tile + lane][slot / tile] = packs[i][lane];
  }
  __syncthreads();

  EACH(i, tile * tile / write_width / threads) {
    const int slot = (i * threads + threadIdx.x) * write_width;
    const Index across = first_across + slot / tile, last = first_last + slot % tile;
    Pack<Value, write_width> pack;
    EACH(lane, write_width) pack[lane] = turned[slot / tile][slot % tile + lane];
    if (across < p.across() && last < p.last()) {
      store(p.output + (outer * p.across() + across) * p.last() + last, pack);
    }
  }
}
