// The ring of stages between the producer and the consumers of `WarpSpecializedGemm`. Each stage has a full barrier, on
// which TMA completes, and an empty one, at which the consumers arrive.
#pragma once
#include "common/grid.cuh"
#include "common/mbarrier.cuh"
#include "gemm/config.hpp"

/// Each side has an object of its own, which knows the stage that it has come to.
template <const TmaGemmConfig& config>
struct Pipeline {
  static constexpr auto storage = config.shared_storage();

  u32 shared = shared_address(0);
  Mbarrier full = {shared_address(storage.full)};
  Mbarrier empty = {shared_address(storage.empty)};
  int stage = 0;
  int parity = 0;

  INLINE void init_barriers() const {
    EACH(i, config.stages) {
      full[i].init(1);
      empty[i].init(config.warpgroups * config.cluster_m());
    }
  }

  INLINE u32 a_tile(int of_stage) const { return shared + storage.a + of_stage * config.a_pitch(); }
  INLINE u32 b_tile(int of_stage, int k_tile) const {
    return shared + storage.b + (config.resident_k_tiles > 0 ? k_tile : of_stage) * config.b_pitch();
  }

  INLINE void advance() {
    if (++stage < config.stages) return;
    stage = 0;
    parity ^= 1;
  }
  INLINE void skip(int count) {
    parity ^= (stage + count) / config.stages & 1;
    stage = (stage + count) % config.stages;
  }

  INLINE void producer_acquire() const { empty[stage].wait(parity ^ 1); }
  INLINE void consumer_wait() const { full[stage].wait(parity); }

  /// With multicast both blocks write into a stage, so each must hear that it is free.
  INLINE void consumer_release(int finished_stage, int thread) const {
    if constexpr (config.multicast) {
      if (thread < config.cluster_m()) empty[finished_stage].arrive_in_block(thread);
    } else {
      if (thread == 0) empty[finished_stage].arrive();
    }
  }
};
