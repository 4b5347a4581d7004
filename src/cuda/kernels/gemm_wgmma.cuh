// Matrix products and convolutions on sm_90a: result[rows, columns] = a[rows, depth] times the transpose of
// b[columns, depth]. With `axes` > 0 the copy engine gathers `a` from an image, one tap at a time. `a` may
// lie in several `parts`, side by side.
//
// One thread, the producer, fills a ring of stages. A team of `groups` warp groups drains it, each group summing
// `slabs` slabs of 64 rows. A block goes on to further tiles, and there are three ways to share the work:
//   - Two `teams` take turns, so that one's epilogue overlaps the other's products.
//   - A `pair` of blocks takes neighbouring rows. Each loads half of b's tile into both.
//   - `split` blocks share the depth of a single tile, and send their sums to the first.
//
// With few columns, loading `a` once for each tap is what takes the time. Then a tile is a "strip": a rectangle of
// pixels, `strip_width` wide. It is loaded with the pixels below it, and so serves a whole column of `shared_taps`.
//
// If a tile has all the columns, its results can be the left operand of a second product, of `next_columns`, while they
// are still in shared memory.
//
// The tensor cores keep only about 14 bits of a sum of FP8 products. So a deep one moves to ordinary registers after
// each `span` of steps.
#pragma once
#include "gemm_wgmma_consumer.cuh"
#include "gemm_wgmma_producer.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  let_next_kernel_start();
  const Block<Problem> block = {p};
  block.set_up();
  // With a whole warp group to itself, the producer can lend its registers to the consumers.
  constexpr bool lends_registers = threads % 128 == 0;
  if (threadIdx.x >= 128 * consumers) {
    if constexpr (lends_registers) ptx::setmaxnreg_dec<40>();
    if (threadIdx.x == 128 * consumers) produce(block);
  } else {
    if constexpr (lends_registers) ptx::setmaxnreg_inc<232>();
    Consumer<Problem>{block}.consume();
  }
  // A block must outlive its partner's last signals.
  if (pair > 1) {
    __syncwarp();
    ptx::barrier_cluster_arrive_and_wait();
  }
}
