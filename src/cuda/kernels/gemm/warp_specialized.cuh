// A persistent, warp-specialised GEMM for sm_90a, with CUTLASS's cooperative and ping-pong schedules. One producer
// thread fills a pipeline through TMA, and consumer warpgroups multiply with `wgmma` and run the epilogue.
#pragma once
#include "gemm/back_to_back_epilogue.cuh"
#include "gemm/split_k.cuh"
#include "gemm/tma_loaders.cuh"

template <const TmaGemmConfig& config, typename Scheduler, typename Loader, typename Mma, typename Epilogue>
struct WarpSpecializedGemm {
  using SplitK = ClusterSplitK<config>;
  static constexpr bool splits_k = config.split_k > 1;
  static constexpr int consumer_threads = 128 * config.consumers();

  template <typename Problem>
  static INLINE void set_up(const Problem& p, const Scheduler& scheduler, const Pipeline<config>& pipeline) {
    if (threadIdx.x == 0) {
      pipeline.init_barriers();
      Epilogue::init_barriers();
      if (splits_k) SplitK::full().init(1);
      Mbarrier::fence_init();
      if (splits_k) SplitK::expect_partials(scheduler.rank);
    } else if (threadIdx.x == 32) {
      ptx::prefetch_tensormap(p.b);
      if constexpr (config.gated) ptx::prefetch_tensormap(p.gate_b);
      EACH(part, config.a_parts) ptx::prefetch_tensormap(p.a(part));
      Epilogue::prefetch_tensor_maps(p);
    }
    if constexpr (config.cluster() > 1) {
      ptx::barrier_cluster_arrive_and_wait();
    } else {
      __syncthreads();
    }
  }

  template <typename Problem>
  static INLINE void produce(const Problem& p, const Scheduler& scheduler, Pipeline<config> pipeline) {
    using Iterator = typename Loader::Iterator;
    const auto start_stage = [&](int stage, int k_tile, const Iterator& at, int column, bool loads_b) {
      pipeline.full[stage].arrive_expect_tx(config.a_bytes() + (loads_b ? config.b_bytes() : 0));
      if (loads_b) Loader::load_b(pipeline.b_tile(stage, k_tile), pipeline.full[stage], at, column, scheduler.rank);
    };

    // While the previous kernel runs, weights fill the pipeline, and the row of tiles that starts first brings more of
    // them to the L2 cache.
    const Iterator first_k(p, scheduler.first_k_tile);
    int started = 0;
    if (config.b_is_fixed) {
      const int column = scheduler.column_of(scheduler.first_tile);
      const bool prefetches = Loader::prefetches_b &&
                              scheduler.place_of(scheduler.first_tile)[0] == scheduler.place_of(0)[0] &&
                              (!config.multicast || scheduler.rank == 0);
      const int early = lesser(scheduler.k_tiles, config.stages + (prefetches ? p.prefetched_k_tiles : 0));
      Iterator at = first_k;
      for (int k_tile = 0; k_tile < early; ++k_tile, at.advance()) {
        if (k_tile < config.stages) {
          start_stage(started++, k_tile, at, column, true);
        } else {
          Loader::prefetch_b(at, column);
        }
      }
    }
    Epilogue::load_resident_operands(p);

    for (int tile = scheduler.first_tile; scheduler.has(tile); tile += scheduler.stride) {
      // The second block of a multicast cluster may lie past the last row.
      const int row = output_row<config>(p, scheduler.row_of(tile)), column = scheduler.column_of(tile);
      const Loader loader(p, row, column);
      if (tile == scheduler.first_tile) wait_for_prerequisite_grids();
      Iterator at = first_k;
      for (int k_tile = 0; k_tile < scheduler.k_tiles; ++k_tile, at.advance(), pipeline.advance()) {
        if (started > 0) {
          --started;
        } else {
          pipeline.producer_acquire();
          start_stage(pipeline.stage, k_tile, at, column, config.resident_k_tiles == 0 || tile == scheduler.first_tile);
        }
        loader.load_a(pipeline.a_tile(pipeline.stage), pipeline.full[pipeline.stage], at);
      }
    }
  }

  /// In the ping-pong schedule, a named barrier for each side orders the main loops.
  static INLINE int order_barrier(int side) { return 1 + config.consumers() + side; }

  template <typename Problem>
  static INLINE void consume(const Problem& p, const Scheduler& scheduler, Pipeline<config> pipeline) {
    const Consumer<config> consumer;
    const Epilogue epilogue(p, consumer);
    const int side = consumer.index / config.warpgroups;
    const bool finishes_rows = !splits_k || scheduler.rank == SplitK::owner();
    if (!config.bias_is_fixed) wait_for_prerequisite_grids();
    if (side > 0) pipeline.skip(scheduler.k_tiles);

    int round = 0;
    for (int tile = scheduler.first_tile + side * scheduler.stride; scheduler.has(tile);
         tile += config.tiles_in_flight() * scheduler.stride, ++round) {
      const int row = scheduler.row_of(tile) + consumer.index % config.warpgroups * config.warpgroup_m();
      const int column = scheduler.column_of(tile);
      const auto column_operands = epilogue.load_column_operands(column);
      if (round == 0) wait_for_prerequisite_grids();

      // Without ping-pong, the tensor cores must not stand idle while the last tile's results leave.
      const bool loads_source_first = config.ping_pong || round == 0;
      if (loads_source_first) epilogue.load_source(row, column);
      if (config.ping_pong && tile != scheduler.first_tile) ptx::bar_sync(order_barrier(side), consumer_threads);
      typename Mma::Accumulators accumulators;
      Mma::run(
          accumulators, scheduler.k_tiles, pipeline, consumer,
          [&] {
            if (!loads_source_first) epilogue.load_source(row, column);
          },
          [&] {
            if (config.ping_pong && scheduler.has(tile + scheduler.stride))
              ptx::bar_arrive(order_barrier(1 - side), consumer_threads);
          });
      if (config.ping_pong) pipeline.skip(scheduler.k_tiles);
      if (!finishes_rows) SplitK::send(accumulators[0], scheduler.rank);

      epilogue.share_column_operands(column_operands);
      if (!finishes_rows) return epilogue.wait_for_source(round, 0);
      if (splits_k) SplitK::reduce(accumulators[0]);
      epilogue.run(accumulators, row, column, round);
    }
    epilogue.wait_for_stores();
  }

  template <typename Problem>
  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    const Scheduler scheduler = {p};
    const Pipeline<config> pipeline;
    set_up(p, scheduler, pipeline);
    if (threadIdx.x >= consumer_threads) {
      if constexpr (config.reallocates_registers()) ptx::setmaxnreg_dec<40>();
      if (threadIdx.x == consumer_threads) produce(p, scheduler, pipeline);
    } else {
      if constexpr (config.reallocates_registers()) ptx::setmaxnreg_inc<232>();
      consume(p, scheduler, pipeline);
    }
    // A block must outlive its partner's last arrivals.
    if (config.multicast) {
      __syncwarp();
      ptx::barrier_cluster_arrive_and_wait();
    }
  }
};
