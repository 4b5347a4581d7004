// FlashAttention-3 (Shah and others, 2024) for sm_90a, with its overlap within a warpgroup: while the softmax of one
// tile runs, the tensor cores multiply the last tile's probabilities by its values. There is no producer warp.
#pragma once
#include "attention/spoiled_rows.cuh"
#include "common/mbarrier.cuh"
#include "mma/wgmma.cuh"

/// Each warpgroup takes 64 queries. The Problem gives the tensor maps `q`, `k`, `v` and `output`, which fill rows up to
/// whole subtiles with zeros.
template <const AttentionConfig& config, typename Problem>
struct FlashAttention3 {
  using Operand = typename Problem::Element;
  using Probabilities = Fragment[config.tile_kv / 16];
  static constexpr auto storage = config.shared_storage_for_tma();
  static constexpr int warpgroups = config.warps / 4, stages = config.stages, tile_kv = config.tile_kv;
  static constexpr int k_subtiles = config.k_subtiles(), v_subtiles = config.v_subtiles();
  static constexpr int q_subtile_bytes = 64 * 128, kv_subtile_bytes = tile_kv * 128;

  const Problem& p;
  QueryTile<config> tile{p};
  int kv_tiles = 1;
  const Warpgroup<warpgroups> own;
  int first_query = tile.first_query + 64 * own.index;

  int q_offset = storage.q + own.index * greater(k_subtiles, v_subtiles) * q_subtile_bytes;
  u32 shared = shared_address(0);
  u32 q = shared + q_offset;
  Mbarrier k_full = {shared + storage.k_full};
  Mbarrier v_full = {shared + storage.v_full};
  Mbarrier q_full = Mbarrier{shared + storage.q_full}[own.index];
  /// This counts, for each stage, the warpgroups that are done with it.
  u32* finished = shared_pointer<u32>(storage.finished);

  INLINE int key_of(int n) const { return tile.first_key + n * tile_kv; }
  INLINE u32 k_of(int n) const { return shared + storage.k + n % stages * k_subtiles * kv_subtile_bytes; }
  INLINE u32 v_of(int n) const { return shared + storage.v + n % stages * v_subtiles * kv_subtile_bytes; }

  template <int subtiles, int rows>
  INLINE void load_rows(u32 to, Mbarrier full, const TensorMap* map, int head, int first) const {
    full.arrive_expect_tx(subtiles * rows * 128);
    EACH(i, subtiles) tma_load(to + i * rows * 128, full, map, 64 * i, head, first, tile.batch);
  }
  INLINE void load_k(int n) const {
    if (n < kv_tiles) load_rows<k_subtiles, tile_kv>(k_of(n), k_full[n % stages], p.k, tile.kv_head, key_of(n));
  }
  INLINE void load_v(int n) const {
    if (n < kv_tiles) load_rows<v_subtiles, tile_kv>(v_of(n), v_full[n % stages], p.v, tile.kv_head, key_of(n));
  }

  INLINE void prologue() {
    if (threadIdx.x == 0) {
      EACH(stage, stages) {
        k_full[stage].init(1);
        v_full[stage].init(1);
        finished[stage] = 0;
      }
      EACH(i, warpgroups) Mbarrier{shared + storage.q_full}[i].init(1);
      Mbarrier::fence_init();
    } else if (threadIdx.x == 32) {
      ptx::prefetch_tensormap(p.q);
      ptx::prefetch_tensormap(p.k);
      ptx::prefetch_tensormap(p.v);
      ptx::prefetch_tensormap(p.output);
    }
    __syncthreads();
    wait_for_prerequisite_grids();
    if (own.thread == 0) load_rows<k_subtiles, 64>(q, q_full, p.q, tile.head, first_query);
    tile.read_key_ranges(p);
    if (stages > 1) kv_tiles = ceil_div(tile.end_key - tile.first_key, tile_kv);
    if (threadIdx.x == 32) {
      EACH(n, stages) {
        load_k(n);
        load_v(n);
      }
    }
    prefetch_mask(0);
    q_full.wait(0);
  }

  /// The last warpgroup to be done with a tile's keys, and so with the values before them, loads what takes their
  /// place.
  INLINE void refill(int n) const {
    if (stages == 1 || own.thread != 0) return;
    if (warpgroups > 1 && atomicInc(finished + n % stages, warpgroups - 1) != warpgroups - 1) return;
    load_k(n + stages);
    if (n > 0) load_v(n - 1 + stages);
  }

  INLINE void prefetch_mask(int n) const {
    if constexpr (config.has_mask) {
      if (!tile.reads_mask) return;
      const int query = lesser(first_query + own.warp_row + own.lane / 2, p.queries() - 1);
      EACH(i, ceil_div(tile_kv, 64)) {
        p.prefetch_mask(tile.batch, tile.head, query, lesser(n * tile_kv + 64 * i + own.lane % 2 * 32, p.keys() - 1));
      }
    }
  }

  INLINE void issue_qk(Scores<config>& scores, int n) const {
    const MatrixDescriptor a = k_major_descriptor<128>(q), b = k_major_descriptor<128>(k_of(n));
    k_full[n % stages].wait(n / stages % 2);
    ptx::wgmma_fence();
    EACH(k, config.padded_head_size() / 16) {
      ptx::wgmma_mma_async<Operand>(scores, a + k / 4 * q_subtile_bytes + k % 4 * 32,
                                    b + k / 4 * kv_subtile_bytes + k % 4 * 32, k > 0);
    }
    ptx::wgmma_commit_group();
  }

  INLINE void issue_pv(Outputs<config>& outputs, Probabilities& probabilities, int n) const {
    const MatrixDescriptor b = n_major_descriptor(v_of(n), kv_subtile_bytes);
    v_full[n % stages].wait(n / stages % 2);
    fence_accumulators(outputs);
    ptx::wgmma_fence();
    EACH(k, tile_kv / 16)
    ptx::wgmma_mma_async<Operand, true>(outputs, probabilities[k], b + k * 16 * 128, n > 0 || k > 0);
    ptx::wgmma_commit_group();
  }

  INLINE Pack<f32, 2> softmax_step(OnlineSoftmax<config>& softmax, Scores<config>& scores, int n) const {
    const int first_key = key_of(n), query = first_query + own.warp_row + own.lane / 4;
    fence_accumulators(scores);
    if (tile.sees_all(first_query, first_key)) {
      tile.template apply_mask<false>(p, query, first_key, scores);
    } else {
      tile.template apply_mask<true>(p, query, first_key, scores);
    }
    if (stages > 1) prefetch_mask(n + 1);
    return softmax.step(scores, tile.reads_mask);
  }

  /// Each warp stages its own rows, and stores them with TMA.
  INLINE void epilogue(const Outputs<config>& outputs) const {
    const int lane = own.lane;
    EACH(j, config.padded_value_size() / 16) {
      const u32 rows = j / 4 * q_subtile_bytes + own.warp_row * 128;
      if constexpr (config.quantizes) {
        EACH(i, 4) {
          const u32 offset = tma_swizzle<64>((i % 2 * 8 + lane / 4) * 64 + j % 4 * 16 + i / 2 * 8 + lane % 4 * 2);
          *shared_pointer<u16>(q_offset + rows + offset) =
              bit_cast<u16>(p.quantize({outputs[8 * j + 2 * i], outputs[8 * j + 2 * i + 1]}));
        }
      } else {
        const u32 offset = tma_swizzle<128>(lane % 16 * 128 + j % 4 * 32 + lane / 16 * 16);
        ptx::stmatrix_x4(q + rows + offset, to_fragment<Operand>(outputs + 8 * j));
      }
    }
    ptx::fence_proxy_async();
    __syncwarp();
    if (lane != 0) return;
    EACH(i, v_subtiles) {
      ptx::cp_async_bulk_tensor_store(p.output, 64 * i, tile.head, first_query + own.warp_row, tile.batch,
                                      q + i * q_subtile_bytes + own.warp_row * 128);
    }
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read();
  }

  /// In the ping-pong schedule each warpgroup waits at its own named barrier, at which the one before it arrives.
  INLINE void wait_for_turn() const {
    if (config.ping_pong) ptx::bar_sync(1 + own.index, 256);
  }
  INLINE void end_turn(int n) const {
    const bool is_last = own.index == warpgroups - 1;
    if (config.ping_pong && (is_last ? n + 1 < kv_tiles : n > 0)) ptx::bar_arrive(is_last ? 1 : 2 + own.index, 256);
  }

  INLINE void main_loop(Outputs<config>& outputs) const {
    OnlineSoftmax<config> softmax;
    Scores<config> scores;
    Probabilities probabilities;
    const auto convert_scores = [&] { EACH(k, tile_kv / 16) probabilities[k] = to_fragment<Operand>(scores + 8 * k); };
    issue_qk(scores, 0);
    end_turn(0);
    ptx::wgmma_wait_group<0>();
    refill(0);
    softmax_step(softmax, scores, 0);
    convert_scores();

#pragma unroll 1
    for (int n = 1; n < kv_tiles; ++n) {
      wait_for_turn();
      issue_qk(scores, n);
      issue_pv(outputs, probabilities, n - 1);
      end_turn(n);
      ptx::wgmma_wait_group<1>();
      const Pack<f32, 2> rescale = softmax_step(softmax, scores, n);
      ptx::wgmma_wait_group<0>();
      fence_accumulators(outputs);
      fence_accumulators(scores);
      refill(n);
      rescale_rows(outputs, rescale);
      convert_scores();
    }
    issue_pv(outputs, probabilities, kv_tiles - 1);
    const Pack<f32, 2> normalizers = softmax.normalizers(p.keys() > 0);
    ptx::wgmma_wait_group<0>();
    fence_accumulators(outputs);
    normalize_rows(p, tile, first_query + own.warp_row + own.lane / 4, normalizers, outputs);
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    FlashAttention3 warpgroup = {p};
    warpgroup.prologue();
    Outputs<config> outputs;
    warpgroup.main_loop(outputs);
    warpgroup.epilogue(outputs);
  }
};
