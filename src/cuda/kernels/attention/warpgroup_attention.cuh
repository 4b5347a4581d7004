// Does the work of `WarpAttention` with `wgmma`, for a block of one warpgroup whose threads fill the tiles themselves.
#pragma once
#include "attention/online_softmax.cuh"
#include "mma/swizzled_tile.cuh"
#include "mma/wgmma.cuh"
#include "ptx/barrier.cuh"

/// Lies as TMA would put it, in swizzled subtiles of 64 columns.
template <typename T, int rows, int columns>
struct SubtiledTile {
  SwizzledTile<T, rows, 64> subtiles[ceil_div(columns, 64)];

  INLINE T* at(u32 row, u32 column) { return subtiles[column / 64].at(row, column % 64); }
  INLINE MatrixDescriptor k_major(int k_step) {
    return k_major_descriptor<128>(ptx::cvta_to_shared(this)) + k_step / 4 * rows * 128 + k_step % 4 * 32;
  }
  INLINE MatrixDescriptor n_major(int k_step) {
    return n_major_descriptor(ptx::cvta_to_shared(this), rows * 128) + k_step * 16 * 128;
  }
};

template <const AttentionConfig& config, typename Operand>
struct WarpgroupAttention : AttentionSums<config> {
  using QTile = SubtiledTile<Operand, 64, config.head_size>;
  using KTile = SubtiledTile<Operand, config.tile_kv, config.head_size>;
  using VTile = SubtiledTile<Operand, config.tile_kv, config.value_size>;
  static constexpr auto storage = config.shared_storage_for_cp_async();

  QTile& q_tile = *shared_pointer<QTile>(storage.q);
  KTile* k_tiles = shared_pointer<KTile>(storage.k);
  VTile* v_tiles = shared_pointer<VTile>(storage.v);

  static INLINE void sync() {
    ptx::fence_proxy_async();
    __syncthreads();
  }

  /// The queries stay in shared memory.
  INLINE void load_queries() {}

  template <typename IsNeeded, typename Mask>
  INLINE void attend(int stage, IsNeeded, Mask mask) {
    Scores<config> scores;
    ptx::wgmma_fence();
    EACH(k, config.padded_head_size() / 16)
    ptx::wgmma_mma_async<Operand>(scores, q_tile.k_major(k), k_tiles[stage].k_major(k), k > 0);
    ptx::wgmma_commit_group();
    ptx::wgmma_wait_group<0>();
    fence_accumulators(scores);

    Outputs<config>& outputs = this->outputs[0];
    mask(this->first_row + this->lane / 4, scores);
    rescale_rows(outputs, this->softmax[0].step(scores, false));
    Fragment probabilities[config.tile_kv / 16];
    EACH(k, config.tile_kv / 16) probabilities[k] = to_fragment<Operand>(scores + 8 * k);

    fence_accumulators(outputs);
    ptx::wgmma_fence();
    EACH(k, config.tile_kv / 16)
    ptx::wgmma_mma_async<Operand, true>(outputs, probabilities[k], v_tiles[stage].n_major(k), 1);
    ptx::wgmma_commit_group();
    ptx::wgmma_wait_group<0>();
    fence_accumulators(outputs);
  }
};
