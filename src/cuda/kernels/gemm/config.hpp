// Every GEMM computes `batches` products of A[M, K] and the transpose of B[N, K]. A convolution is an implicit GEMM: a
// row of A is the pixels under one window, and a batch is a group.
#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Configures `MultistageGemm` and `SimtGemm`. The second ignores `stages`, and arranges its 8 warps in its own way.
struct GemmConfig {
  int tile_m = 0;
  int tile_n = 0;
  int tile_k = 0;
  int warps_m = 8;
  int warps_n = 1;
  /// Sliced-K repeats the warps along K, which keeps more of them busy on small problems.
  int warps_k = 1;
  int stages = 2;
  int operand_bytes = 2;
  /// These count the elements of one access to global memory.
  int load_width = 1;
  int store_width = 1;
  /// Weights may be read before the previous kernel has finished.
  bool b_is_fixed = false;
  WindowConfig window;
  INGOT_CONFIG(GemmConfig, tile_m, tile_n, tile_k, warps_m, warps_n, warps_k, stages, operand_bytes, load_width,
               store_width, b_is_fixed, window)

  constexpr int threads() const { return 32 * warps_m * warps_n * warps_k; }
  constexpr int warp_m() const { return tile_m / warps_m; }
  constexpr int warp_n() const { return tile_n / warps_n; }
  constexpr int warp_k() const { return tile_k / warps_k; }
  constexpr int stage_bytes() const { return (tile_m + tile_n) * swizzled_row_bytes(tile_k * operand_bytes); }
  /// The padding moves each row of the epilogue's f32 staging tile to other banks.
  constexpr int staging_pitch() const { return tile_n + 8; }

  struct SharedStorage {
    int stages, staging, bytes;
  };
  /// The epilogue reuses the memory of the stages.
  constexpr SharedStorage shared_storage() const {
    return {0, 0, greater(stages * stage_bytes(), warps_k * warps_m * 16 * staging_pitch() * 4)};
  }
};

/// With a small N, loading A once for each tap is what takes the time. A halo tile is a rectangle of pixels that is
/// loaded with the pixels below it, and so serves a whole column of `taps`.
struct HaloConfig {
  /// A width of 0 means that a tile is consecutive rows of A.
  int width = 0;
  int taps = 1;
  int rows_between_taps = 0;
  INGOT_CONFIG(HaloConfig, width, taps, rows_between_taps)
};

/// Says what TMA moves for the epilogue, through a staging tile in shared memory. The two share that tile.
struct StagingConfig {
  /// The source is an operand of the epilogue with the output's layout, such as a residual.
  bool source = false;
  bool output = false;
  int element_bytes = 2;
  /// With two passes the staging tile holds half the columns at a time, which leaves room for another stage.
  int passes = 1;
  INGOT_CONFIG(StagingConfig, source, output, element_bytes, passes)
};

/// Configures `WarpSpecializedGemm`.
struct TmaGemmConfig {
  /// This many consumer warpgroups cooperate on a tile, each with `mmas_m` MMAs of 64 rows.
  int warpgroups = 1;
  int mmas_m = 1;
  int tile_n = 0;
  int tile_k = 0;
  int stages = 0;
  /// Two sets of consumers take turns, so that one's epilogue overlaps the other's main loop.
  bool ping_pong = false;
  /// A cluster of two blocks takes neighbouring tiles along M. Each loads half of B's tile into both.
  bool multicast = false;
  /// A cluster of this many blocks shares the K of one tile.
  int split_k = 1;
  /// The scheduler goes down this many rows of tiles before it moves along N.
  int group_m = 1;
  /// Unless it is 0, all of a block's tiles have the same B, of this many K tiles, which is loaded only once.
  int resident_k_tiles = 0;
  /// `PromotingMma` moves its accumulators to ordinary registers after this many K tiles.
  int promotion_interval = 0;
  HaloConfig halo;
  StagingConfig staging;
  /// This is the N of the second GEMM that `BackToBackEpilogue` computes.
  int next_n = 0;
  /// The second half of a tile's columns are those of another B, and make the source of the first half's epilogue.
  bool gated = false;

  int operand_bytes = 2;
  int store_width = 2;
  /// N is a multiple of `subtile_n()`.
  bool has_whole_subtiles = false;
  /// A may lie in several parts, side by side along its channels.
  int a_parts = 1;
  int axes = 0;
  bool grouped = false;
  /// Fixed operands may be read before the previous kernel has finished.
  bool b_is_fixed = false;
  bool bias_is_fixed = false;
  bool next_b_is_fixed = false;
  INGOT_CONFIG(TmaGemmConfig, warpgroups, mmas_m, tile_n, tile_k, stages, ping_pong, multicast, split_k, group_m,
               resident_k_tiles, promotion_interval, halo, staging, next_n, gated, operand_bytes, store_width,
               has_whole_subtiles, a_parts, axes, grouped, b_is_fixed, bias_is_fixed, next_b_is_fixed)

  constexpr int warpgroup_m() const { return 64 * mmas_m; }
  constexpr int tile_m() const { return warpgroups * warpgroup_m(); }
  constexpr int output_n() const { return gated ? tile_n / 2 : tile_n; }
  constexpr int tiles_in_flight() const { return ping_pong ? 2 : 1; }
  constexpr int consumers() const { return tiles_in_flight() * warpgroups; }
  constexpr int cluster_m() const { return multicast ? 2 : 1; }
  constexpr int cluster() const { return cluster_m() * split_k; }

  constexpr int accumulators() const { return mmas_m * tile_n / 2; }
  constexpr int accumulator_registers() const {
    return greater((promotion_interval > 0 ? 2 : 1) * accumulators(), next_n);
  }
  /// Two consumers with many accumulators need the producer's registers, which only a whole warpgroup can give up.
  constexpr bool reallocates_registers() const { return consumers() == 2 && accumulator_registers() > 96; }
  constexpr int threads() const { return 128 * consumers() + (reallocates_registers() ? 128 : 32); }

  constexpr int row_bytes() const { return tile_k * operand_bytes; }
  constexpr int a_rows() const { return tile_m() + (halo.taps - 1) * halo.rows_between_taps; }
  constexpr int a_bytes() const { return a_rows() * row_bytes(); }
  constexpr int b_bytes() const { return halo.taps * tile_n * row_bytes(); }
  constexpr int b_box_rows() const { return multicast || gated ? tile_n / 2 : tile_n; }
  /// The 128-byte swizzle repeats every 1,024 bytes, and a tile must start where it does.
  constexpr int a_pitch() const { return round_up(a_bytes(), 1024); }
  constexpr int b_pitch() const { return round_up(b_bytes(), 1024); }

  /// The staging tile lies in subtiles whose rows are one swizzle span: the widest power of two that fits.
  constexpr int subtile_n() const { return lesser(output_n() & -output_n(), 128 / staging.element_bytes); }
  constexpr int subtiles() const { return output_n() / subtile_n(); }
  constexpr int subtile_bytes() const { return warpgroup_m() * subtile_n() * staging.element_bytes; }
  constexpr int subtiles_per_pass() const { return ceil_div(subtiles(), staging.passes); }
  constexpr int staging_bytes() const {
    return staging.source || staging.output ? subtiles_per_pass() * subtile_bytes() : 0;
  }
  /// With split-K, the blocks of a cluster finish the warps' rows in turn, so each warp stores its own.
  constexpr int rows_per_store() const { return split_k > 1 ? 16 : warpgroup_m(); }
  constexpr int warp_partial_bytes() const { return 16 * tile_n * 4; }
  constexpr int partials_bytes() const {
    return ceil_div(4 * warpgroups, split_k) * (split_k - 1) * warp_partial_bytes();
  }
  /// A quantised GEMM has a scale for each column as well as a bias.
  constexpr int floats_per_column() const { return operand_bytes == 1 ? 2 : 1; }
  /// A thread of the second GEMM stores this many neighbouring columns.
  constexpr int next_store_width() const { return next_n % 32 == 0 ? 8 : 4; }

  struct SharedStorage {
    int a, b, staging, next_b, partials, biases;
    int full, empty, source_full, partials_full, next_b_full;
    int bytes;
  };
  constexpr SharedStorage shared_storage() const {
    SharedAllocator memory;
    return {memory.take(stages * a_pitch()),
            memory.take((resident_k_tiles > 0 ? resident_k_tiles : stages) * b_pitch()),
            memory.take(consumers() * staging_bytes()),
            memory.take(next_n * tile_n * operand_bytes),
            memory.take(partials_bytes()),
            memory.take(consumers() * tile_n * floats_per_column() * 4),
            memory.take(stages * mbarrier_bytes),
            memory.take(stages * mbarrier_bytes),
            memory.take(consumers() * mbarrier_bytes),
            memory.take(mbarrier_bytes),
            memory.take(mbarrier_bytes),
            memory.bytes};
  }
};

}  // namespace ingot::kernels
