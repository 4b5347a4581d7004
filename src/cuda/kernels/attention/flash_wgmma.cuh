// FlashAttention-3 (Shah and others, 2024) for sm_90a, with no producer warp. A warpgroup multiplies one tile's keys
// and the last tile's values together, and its softmax then runs under the MMAs of the other warpgroups.
#pragma once
#include "attention/spoiled_rows.cuh"
#include "common/mbarrier.cuh"
#include "mma/wgmma.cuh"

/// Each warpgroup takes 64 queries. The Problem gives the tensor maps `q`, `k`, `v` and `output`, which fill rows up to
/// whole subtiles with zeros, and if persistent the number of `query_tiles()`.
template <const AttentionConfig& config, typename Problem>
struct FlashAttention3 {
  using Operand = typename Problem::Element;
  static constexpr auto storage = config.shared_storage_for_tma();
  static constexpr int warpgroups = config.warps / 4, stages = config.stages, tile_kv = config.tile_kv;
  static constexpr int k_subtiles = config.k_subtiles(), v_subtiles = config.v_subtiles();
  static constexpr int q_subtile_bytes = 64 * 128, kv_subtile_bytes = tile_kv * 128;

  const Problem& p;
  const Warpgroup<warpgroups> own;
  u32 tile_count = count_tiles(p), tile_index = blockIdx.x;
  QueryTile<config> tile{p, tile_index, tile_count};
  int kv_tiles = 1;
  /// These count the tiles of queries and of keys that the block has finished.
  u32 round = 0, earlier_kv_tiles = 0;

  u32 shared = shared_address(0);
  Mbarrier k_full = {shared + storage.k_full};
  Mbarrier v_full = {shared + storage.v_full};
  Mbarrier q_full = Mbarrier{shared + storage.q_full}[own.index];
  /// This counts, for each stage, the warpgroups that are done with it.
  u32* finished = shared_pointer<u32>(storage.finished);

  static INLINE u32 count_tiles(const Problem& p) {
    if constexpr (config.persistent) return p.query_tiles();
    return gridDim.x;
  }
  INLINE bool has_next_tile() const { return config.persistent && tile_index + gridDim.x < tile_count; }
  INLINE QueryTile<config> next_tile() const { return {p, tile_index + gridDim.x, tile_count}; }

  INLINE int first_query() const { return tile.first_query + 64 * own.index; }
  INLINE int q_offset(u32 of_round) const {
    return storage.q + of_round % 2 * config.q_buffer_bytes() + own.index * (config.q_buffer_bytes() / warpgroups);
  }
  INLINE u32 stage_of(int n) const { return (earlier_kv_tiles + n) % stages; }
  INLINE u32 phase_of(int n) const { return (earlier_kv_tiles + n) / stages % 2; }
  INLINE int k_offset(int n) const { return stage_of(n) * k_subtiles * kv_subtile_bytes; }
  INLINE int v_offset(int n) const { return stage_of(n) * v_subtiles * kv_subtile_bytes; }

  /// Each warp loads its own queries, once its earlier outputs have left that place.
  INLINE void load_q(const QueryTile<config>& of, u32 of_round) const {
    if (own.lane != 0) return;
    if (config.persistent) ptx::cp_async_bulk_wait_group_read();
    q_full.arrive_expect_tx(k_subtiles * 16 * 128);
    EACH(i, k_subtiles) {
      tma_load(shared + q_offset(of_round) + i * q_subtile_bytes + own.warp_row * 128, q_full, p.q, 64 * i, of.head,
               of.first_query + 64 * own.index + own.warp_row, of.batch);
    }
  }

  /// Past the last tile of keys come the first ones for the next queries.
  template <int subtiles>
  INLINE void load_kv(u32 to, Mbarrier full, const TensorMap* map, int n) const {
    QueryTile<config> of = tile;
    if (n >= kv_tiles) {
      if (!has_next_tile()) return;
      of = next_tile();
      of.read_key_ranges(p);
      n -= kv_tiles;
    }
    full.arrive_expect_tx(subtiles * kv_subtile_bytes);
    EACH(i, subtiles)
    tma_load(to + i * kv_subtile_bytes, full, map, 64 * i, of.kv_head, of.first_key + n * tile_kv, of.batch);
  }
  INLINE void load_k(int n) const {
    load_kv<k_subtiles>(shared + storage.k + k_offset(n), k_full[stage_of(n)], p.k, n);
  }
  INLINE void load_v(int n) const {
    load_kv<v_subtiles>(shared + storage.v + v_offset(n), v_full[stage_of(n)], p.v, n);
  }

  /// A persistent block takes at least as many tiles as it loads ahead.
  INLINE void find_keys() {
    tile.read_key_ranges(p);
    if (stages > 1) kv_tiles = ceil_div(tile.end_key - tile.first_key, tile_kv);
    if (config.persistent) kv_tiles = greater(kv_tiles, stages);
    prefetch_mask(0);
  }

  INLINE void prologue() {
    if (threadIdx.x == 0) {
      EACH(stage, stages) {
        k_full[stage].init(1);
        v_full[stage].init(1);
        finished[stage] = 0;
      }
      EACH(i, warpgroups) Mbarrier{shared + storage.q_full}[i].init(4);
      Mbarrier::fence_init();
    } else if (threadIdx.x == 32) {
      ptx::prefetch_tensormap(p.q);
      ptx::prefetch_tensormap(p.k);
      ptx::prefetch_tensormap(p.v);
      ptx::prefetch_tensormap(p.output);
    }
    __syncthreads();
    wait_for_prerequisite_grids();
    load_q(tile, 0);
    find_keys();
    if (threadIdx.x == 32) {
      EACH(n, stages) {
        load_k(n);
        load_v(n);
      }
    }
  }

  INLINE void move_to_next_tile() {
    tile = next_tile();
    tile_index += gridDim.x;
    earlier_kv_tiles += kv_tiles;
    ++round;
    find_keys();
  }

  /// The last warpgroup to be done with a tile's keys, and so with the values before them, loads what takes their
  /// place.
  INLINE void refill(int n) const {
    if (stages == 1 || own.thread != 0) return;
    if (warpgroups > 1 && atomicInc(finished + stage_of(n), warpgroups - 1) != warpgroups - 1) return;
    load_k(n + stages);
    if (n > 0 || round > 0) load_v(n - 1 + stages);
  }

  INLINE void prefetch_mask(int n) const {
    if constexpr (config.has_mask) {
      if (!tile.reads_mask) return;
      const int query = lesser(first_query() + own.warp_row + own.lane / 2, p.queries() - 1);
      EACH(i, ceil_div(tile_kv, 64)) {
        p.prefetch_mask(tile.batch, tile.head, query, lesser(n * tile_kv + 64 * i + own.lane % 2 * 32, p.keys() - 1));
      }
    }
  }

  INLINE void wait_for_k(int n) const { k_full[stage_of(n)].wait(phase_of(n)); }
  INLINE void wait_for_v(int n) const { v_full[stage_of(n)].wait(phase_of(n)); }

  INLINE void issue_qk(Scores<config>& scores, int n) const {
    const MatrixDescriptor a = k_major_descriptor<128>(shared + storage.q) + (q_offset(round) - storage.q);
    const MatrixDescriptor b = k_major_descriptor<128>(shared + storage.k) + k_offset(n);
    ptx::wgmma_fence();
    EACH(k, config.padded_head_size() / 16) {
      ptx::wgmma_mma_async<Operand>(scores, a + k / 4 * q_subtile_bytes + k % 4 * 32,
                                    b + k / 4 * kv_subtile_bytes + k % 4 * 32, k > 0);
    }
    ptx::wgmma_commit_group();
  }

  INLINE void issue_pv(Outputs<config>& outputs, Probabilities<config>& probabilities, int n) const {
    const MatrixDescriptor b = n_major_descriptor(shared + storage.v, kv_subtile_bytes) + v_offset(n);
    fence_accumulators(outputs);
    ptx::wgmma_fence();
    EACH(k, tile_kv / 16)
    ptx::wgmma_mma_async<Operand, true>(outputs, probabilities[k], b + k * 16 * 128, n > 0 || k > 0);
    ptx::wgmma_commit_group();
  }

  INLINE void apply_mask(Scores<config>& scores, int n) const {
    const int first_key = tile.first_key + n * tile_kv, query = first_query() + own.warp_row + own.lane / 4;
    fence_accumulators(scores);
    if (tile.sees_all(first_query(), first_key)) {
      tile.template apply_mask<false>(p, query, first_key, scores);
    } else {
      tile.template apply_mask<true>(p, query, first_key, scores);
    }
    if (stages > 1) prefetch_mask(n + 1);
  }

  /// Each warp stages its own rows, and stores them with TMA.
  INLINE void epilogue(const Outputs<config>& outputs) const {
    const int lane = own.lane;
    const u32 q = shared + q_offset(round);
    EACH(j, config.padded_value_size() / 16) {
      const u32 rows = j / 4 * q_subtile_bytes + own.warp_row * 128;
      if constexpr (config.quantizes) {
        EACH(i, 4) {
          const u32 offset = tma_swizzle<64>((i % 2 * 8 + lane / 4) * 64 + j % 4 * 16 + i / 2 * 8 + lane % 4 * 2);
          *shared_pointer<u16>(q_offset(round) + rows + offset) =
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
      ptx::cp_async_bulk_tensor_store(p.output, 64 * i, tile.head, first_query() + own.warp_row, tile.batch,
                                      q + i * q_subtile_bytes + own.warp_row * 128);
    }
    ptx::cp_async_bulk_commit_group();
    if (!has_next_tile()) ptx::cp_async_bulk_wait_group_read();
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
    Probabilities<config> probabilities;
    const auto step = [&] {
      const Pack<f32, 2> rescale = softmax.step(scores, tile.reads_mask);
      EACH(k, tile_kv / 16) probabilities[k] = to_fragment<Operand>(scores + 8 * k);
      return rescale;
    };
    const auto may_keep_maxima = [&] { return __ballot_sync(~0u, !softmax.has_moderate_maxima()) == 0; };
    q_full.wait(round % 2);
    wait_for_k(0);
    issue_qk(scores, 0);
    end_turn(0);
    ptx::wgmma_wait_group<0>();
    refill(0);
    apply_mask(scores, 0);
    step();
    if (has_next_tile()) load_q(next_tile(), round + 1);

    bool keeps_maxima = may_keep_maxima();
#pragma unroll 1
    for (int n = 1; n < kv_tiles; ++n) {
      wait_for_k(n);
      wait_for_v(n - 1);
      wait_for_turn();
      issue_qk(scores, n);
      issue_pv(outputs, probabilities, n - 1);
      end_turn(n);
      ptx::wgmma_wait_group<1>();
      apply_mask(scores, n);
      ptx::wgmma_wait_group<0>();
      fence_accumulators(outputs);
      // Maxima that have just risen are likely to rise again, as they do under a bias by distance.
      if (!keeps_maxima || !softmax.template try_step<Operand>(scores, tile.reads_mask, probabilities))
        keeps_maxima = !rescale_rows(outputs, step()) && may_keep_maxima();
      refill(n);
    }
    wait_for_v(kv_tiles - 1);
    issue_pv(outputs, probabilities, kv_tiles - 1);
    const Pack<f32, 2> normalizers = softmax.normalizers(p.keys() > 0);
    ptx::wgmma_wait_group<0>();
    fence_accumulators(outputs);
    normalize_rows(p, tile, first_query() + own.warp_row + own.lane / 4, normalizers, outputs);
  }

  static INLINE void run(const Problem& p) {
    launch_dependent_grids();
    FlashAttention3 warpgroup = {p};
    warpgroup.prologue();
#pragma unroll 1
    while (true) {
      Outputs<config> outputs;
      warpgroup.main_loop(outputs);
      warpgroup.epilogue(outputs);
      if (!warpgroup.has_next_tile()) return;
      __syncwarp();
      warpgroup.move_to_next_tile();
    }
  }
};
