#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Describes packed weights, as WeightFormat does in graph/ops/packed.hpp. Dense ones have 16 bits and no block.
struct PackingConfig {
  int bits = 16;
  bool is_float = true;
  /// This many weights share a scale and a zero.
  int block = 0;
  bool has_zeros = false;
  INGOT_CONFIG(PackingConfig, bits, is_float, block, has_zeros)

  /// A thread loads chunks of 16 bytes, and in one step a warp takes four of them from each of its rows.
  constexpr int chunk_k() const { return 128 / bits; }
  constexpr int step_k() const { return 4 * chunk_k(); }
};

struct GemvConfig {
  int k = 0;
  PackingConfig packing;
  /// A block takes up to 8 tokens, and 16 rows of weights for each of `warps_n`. Its other warps share K.
  int tokens = 1;
  int warps_n = 1;
  int warps_k = 8;
  /// A thread keeps this many steps of weights in flight.
  int stages = 1;
  /// Fixed weights are read while the previous kernel still runs.
  bool weights_are_fixed = false;
  /// The next kernel's blocks start only once this one's main loop is over.
  bool launches_dependents_late = false;
  /// Half of the rows are from a second matrix, whose sums gate those of the first.
  bool is_gated = false;
  /// The input goes through an RMS norm, or a layer norm if it is `centered` too.
  bool normalizes = false;
  bool centered = false;
  double epsilon = 0;
  INGOT_CONFIG(GemvConfig, k, packing, tokens, warps_n, warps_k, stages, weights_are_fixed, launches_dependents_late,
               is_gated, normalizes, centered, epsilon)

  constexpr int threads() const { return 32 * warps_n * warps_k; }
  constexpr int warp_columns() const { return is_gated ? 8 : 16; }
  constexpr int tile_n() const { return warp_columns() * warps_n; }
  constexpr int all_steps() const { return ceil_div(k, packing.step_k()); }
  constexpr int steps() const { return ceil_div(all_steps(), warps_k); }
  constexpr int padded_k() const { return all_steps() * packing.step_k(); }
  /// The 64 spare bytes move each token to other banks.
  constexpr int input_pitch() const { return round_up(padded_k(), 64) + 32; }
  /// Whether `LateScalingMma` serves it, which needs each chunk's sum of the input, and one step of zeros.
  constexpr bool scales_late() const { return packing.bits == 4 && !packing.is_float && tokens <= 2; }

  struct SharedStorage {
    int input, zeros, chunk_sums, partials, warp_sums, bytes;
  };
  constexpr SharedStorage shared_storage() const {
    SharedAllocator memory;
    return {memory.take(tokens * input_pitch() * 2),
            memory.take(scales_late() ? packing.step_k() * 2 : 0),
            memory.take(scales_late() ? tokens * all_steps() * 4 * 4 : 0),
            memory.take(warps_k * tokens * warps_n * 16 * 4),
            memory.take(2 * tokens * threads() / 32 * 4),
            memory.bytes};
  }
};

struct MixedInputConfig {
  int k = 0;
  PackingConfig packing;
  /// A block takes this many tokens, and 32 rows of weights for each of `warps_n`. Its other warps share K.
  int tile_m = 64;
  int warps_n = 4;
  int warps_k = 2;
  int store_width = 1;
  /// A grouped GEMM looks for an expert's rows among this many at a time.
  int routed_rows = 0;
  INGOT_CONFIG(MixedInputConfig, k, packing, tile_m, warps_n, warps_k, store_width, routed_rows)

  constexpr int threads() const { return 32 * warps_n * warps_k; }
  constexpr int tile_n() const { return 32 * warps_n; }
  constexpr int tile_k() const { return warps_k * packing.step_k(); }
  constexpr int steps() const { return ceil_div(k, tile_k()); }
  /// The spare elements move each token to other banks.
  constexpr int input_pitch() const { return tile_k() + 32; }
  constexpr int partial_pitch() const { return tile_n() + 4; }

  /// The partial sums take the place of the input's two stages.
  struct SharedStorage {
    int stages, rows, row_count, bytes;
  };
  constexpr SharedStorage shared_storage() const {
    SharedAllocator memory;
    return {memory.take(tile_m * greater(2 * input_pitch() * 2, warps_k * partial_pitch() * 4)),
            memory.take(routed_rows * 2), memory.take(16), memory.bytes};
  }
};

}  // namespace ingot::kernels
