// Which rows a block of `MixedInputGemm` takes. `for_each_tile` calls `visit(expert, count, row_of)` for each tile of
// them.
#pragma once
#include "common/grid.cuh"
#include "gemv/config.hpp"

template <const MixedInputConfig& config, typename Problem>
struct ConsecutiveRows {
  static INLINE Index count(const Problem& p) { return ceil_div(p.m(), config.tile_m); }

  template <typename Visit>
  static INLINE void for_each_tile(const Problem& p, Index index, Visit visit) {
    const Index first = index * config.tile_m;
    visit(0, lesser<Index>(p.m() - first, config.tile_m), [&](int i) { return first + i; });
  }
};

/// Makes it a grouped GEMM, in which a block finds the rows that were routed to one expert. Their order varies, but no
/// row's sum depends on it. The Problem gives `expert_count()` and the pointer `experts`.
template <const MixedInputConfig& config, typename Problem>
struct RowsOfExpert {
  static INLINE Index count(const Problem& p) { return p.expert_count(); }

  template <typename Visit>
  static INLINE void for_each_tile(const Problem& p, Index expert, Visit visit) {
    u16* rows = shared_pointer<u16>(config.shared_storage().rows);
    u32* row_count = shared_pointer<u32>(config.shared_storage().row_count);
    for (Index start = 0; start < p.m(); start += config.routed_rows) {
      if (threadIdx.x == 0) *row_count = 0;
      __syncthreads();
      const int end = lesser<Index>(p.m() - start, config.routed_rows);
#pragma unroll 8
      for (int i = threadIdx.x; i < end; i += config.threads()) {
        if (p.experts[start + i] == expert) rows[atomicAdd(row_count, 1u)] = i;
      }
      __syncthreads();
      const int found = *row_count;
      for (int first = 0; first < found; first += config.tile_m) {
        visit(expert, lesser(found - first, config.tile_m), [&](int i) { return start + rows[first + i]; });
      }
      __syncthreads();
    }
  }
};
