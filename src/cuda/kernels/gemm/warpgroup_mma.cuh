// The main loops of a consumer of `WarpSpecializedGemm`. Each calls `after_first` once its first K tile is issued, and
// `after_last` once its last is, so that other work can overlap the MMAs.
#pragma once
#include "gemm/pipeline.cuh"
#include "mma/wgmma.cuh"

template <const TmaGemmConfig& config>
using Consumer = Warpgroup<config.consumers()>;

template <const TmaGemmConfig& config, typename Operand>
struct WarpgroupMma {
  using Accumulators = Accumulator<Operand>[config.mmas_m][config.tile_n / 2];

  /// One K tile's MMAs stay in flight while the next are issued, so a stage is released one step late.
  template <typename AfterFirst, typename AfterLast>
  static INLINE void run(Accumulators& d, int k_tiles, Pipeline<config>& pipeline, const Consumer<config>& consumer,
                         AfterFirst after_first, AfterLast after_last) {
    constexpr int row_bytes = config.row_bytes();
    const int first_row = consumer.index % config.warpgroups * config.warpgroup_m();
    int previous = 0;
#pragma unroll 1
    for (int k_tile = 0; k_tile < k_tiles; ++k_tile) {
      const MatrixDescriptor a = k_major_descriptor<row_bytes>(pipeline.a_tile(pipeline.stage) + first_row * row_bytes);
      const MatrixDescriptor b = k_major_descriptor<row_bytes>(pipeline.b_tile(pipeline.stage, k_tile));
      pipeline.consumer_wait();
      ptx::wgmma_fence();
      EACH(tap, config.halo.taps) EACH(k, config.tile_k / mma_k<Operand>) EACH(m, config.mmas_m) {
        const int a_row = tap * config.halo.rows_between_taps + 64 * m, b_row = tap * config.tile_n;
        ptx::wgmma_mma_async<Operand>(d[m], a + a_row * row_bytes + 32 * k, b + b_row * row_bytes + 32 * k,
                                      k_tile > 0 || tap > 0 || k > 0);
      }
      ptx::wgmma_commit_group();
      ptx::wgmma_wait_group<1>();
      if (k_tile == 0) {
        after_first();
      } else {
        pipeline.consumer_release(previous, consumer.thread);
      }
      previous = pipeline.stage;
      pipeline.advance();
    }
    after_last();
    ptx::wgmma_wait_group<0>();
    EACH(m, config.mmas_m) fence_accumulators(d[m]);
    pipeline.consumer_release(previous, consumer.thread);
  }
};

/// The tensor cores keep only about 14 bits of a sum of FP8 products. So this promotes the accumulators to FP32
/// registers at intervals, as the DeepSeek-V3 report describes (section 3.3.2).
template <const TmaGemmConfig& config, typename Operand>
struct PromotingMma {
  using Accumulators = typename WarpgroupMma<config, Operand>::Accumulators;

  template <typename AfterFirst, typename AfterLast>
  static INLINE void run(Accumulators& d, int k_tiles, Pipeline<config>& pipeline, const Consumer<config>& consumer,
                         AfterFirst after_first, AfterLast after_last) {
    constexpr int interval = config.promotion_interval;
    EACH(m, config.mmas_m) EACH(i, config.tile_n / 2) d[m][i] = 0;
#pragma unroll 1
    for (int first = 0; first < k_tiles; first += interval) {
      Accumulators partial;
      WarpgroupMma<config, Operand>::run(
          partial, lesser(interval, k_tiles - first), pipeline, consumer,
          [&] {
            if (first == 0) after_first();
          },
          [&] {
            if (first + interval >= k_tiles) after_last();
          });
      EACH(m, config.mmas_m) EACH(i, config.tile_n / 2) d[m][i] += partial[m][i];
    }
  }
};
