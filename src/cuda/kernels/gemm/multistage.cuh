// A multistage GEMM, as in CUTLASS for sm_80: every warp both loads and multiplies, and a ring of stages in shared
// memory keeps several K tiles in flight.
#pragma once
#include "gemm/cp_async_loader.cuh"
#include "gemm/staged_epilogue.cuh"

template <const GemmConfig& config, typename Scheduler, typename Loader, typename Mma, typename Epilogue>
struct MultistageGemm {
  using Stage = typename Loader::Stage;
  static_assert(sizeof(Stage) == config.stage_bytes());
  static constexpr int stages = config.stages;

  /// Fills all stages but one. Weights come first, as they need not wait for the previous kernel.
  template <typename Problem>
  static INLINE void prologue(const Problem& p, const WorkTile& tile, const Loader& loader, Stage* ring, int k_tiles) {
    if (!config.b_is_fixed) wait_for_prerequisite_grids();
    EACH(k_tile, stages - 1) {
      if (k_tile < k_tiles) loader.load_b(ring[k_tile], k_tile);
    }
    loader.prefetch_b(tile);
    Epilogue::prefetch_bias(p, tile);
    if (config.b_is_fixed) wait_for_prerequisite_grids();
    EACH(k_tile, stages - 1) {
      if (k_tile < k_tiles) loader.load_a(ring[k_tile], k_tile);
      commit_copies();
    }
    Epilogue::prefetch_operands(p, tile);
    wait_for_copies<stages - 2>();
    __syncthreads();
  }

  /// The tensor cores never wait: each MMA's fragments are loaded during the one before, even across the barrier, and
  /// the copies for a later K tile are spread between the MMAs.
  static INLINE void main_loop(const Loader& loader, Stage* ring, int k_tiles, const WarpCoordinates<config>& warp,
                               typename Mma::Accumulators& accumulators) {
    constexpr int steps = config.warp_k() / Mma::k, parts = greater(steps - 1, 1);
    Mma next(ring[0], warp, 0);
    int read_stage = 0, write_stage = stages - 1;
#pragma unroll 1
    for (int ahead = stages - 1; ahead < k_tiles + stages - 1; ++ahead) {
      EACH(step, steps) {
        const Mma current = next;
        if (step + 1 < steps) next = Mma(ring[read_stage], warp, step + 1);
        if (step < parts && ahead < k_tiles) {
          loader.load_a(ring[write_stage], ahead, step, parts);
          loader.load_b(ring[write_stage], ahead, parts - 1 - step, parts);
        }
        if (step + 1 == steps) {
          commit_copies();
          wait_for_copies<stages - 2>();
          __syncthreads();
          write_stage = read_stage;
          read_stage = read_stage + 1 == stages ? 0 : read_stage + 1;
          next = Mma(ring[read_stage], warp, 0);
        }
        current.accumulate(accumulators);
      }
    }
  }

  template <typename Problem>
  static INLINE void run(const Problem& p) {
    Stage* ring = shared_pointer<Stage>(config.shared_storage().stages);
    launch_dependent_grids();
    const WarpCoordinates<config> warp;
    const WorkTile tile = Scheduler::tile(p);
    const Loader loader(p, tile);
    const int k_tiles = ceil_div(p.k(), config.tile_k);
    prologue(p, tile, loader, ring, k_tiles);
    typename Mma::Accumulators accumulators = {};
    main_loop(loader, ring, k_tiles, warp, accumulators);
    Epilogue::template run<Mma>(p, tile, accumulators, warp);
  }
};
