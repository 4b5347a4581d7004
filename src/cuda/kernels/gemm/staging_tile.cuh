// A consumer's staging tile in shared memory, through which TMA loads the epilogue's source and stores its output.
#pragma once
#include "gemm/persistent_scheduler.cuh"
#include "gemm/warpgroup_mma.cuh"

/// A warp reads and writes fragments of 16 by 16 elements, in the layout of its accumulators.
template <const TmaGemmConfig& config>
struct StagingTile {
  static constexpr int element_bytes = config.staging.element_bytes, row_bytes = config.subtile_n() * element_bytes;
  /// `ldmatrix` and `stmatrix` take 16-bit elements only, so 8-bit ones move a pair at a time.
  static constexpr bool in_pairs = element_bytes == 1;

  const Consumer<config>& consumer;
  int offset = config.shared_storage().staging + consumer.index * config.staging_bytes();
  u32 address = shared_address(offset);

  static constexpr int subtiles_in(int pass) {
    return lesser(config.subtiles_per_pass(), config.subtiles() - pass * config.subtiles_per_pass());
  }

  /// Calls `copy(address, coordinates in the output...)` for each subtile of a pass, from `rows_down` rows on.
  template <typename Problem, typename Copy>
  INLINE void for_each_subtile(const Problem& p, int row, int column, int pass, int rows_down, Copy copy) const {
    EACH(i, config.subtiles_per_pass()) {
      if (i >= subtiles_in(pass)) continue;
      const u32 start = address + i * config.subtile_bytes() + rows_down * row_bytes;
      const int own_column = column + (pass * config.subtiles_per_pass() + i) * config.subtile_n();
      if constexpr (config.halo.width > 0) {
        const HaloPixel<config> at(p, row + rows_down);
        copy(start, own_column, at.x, at.y, at.plane);
      } else {
        copy(start, own_column, row + rows_down);
      }
    }
  }

  /// Gives the offset of this lane's row for `ldmatrix`, or of its first pair, in fragment `n` of the first 64 rows.
  INLINE u32 lane_offset(int n) const {
    const int row = consumer.warp_row + (in_pairs ? consumer.lane / 4 : consumer.lane % 16);
    const int column = in_pairs ? consumer.lane % 4 * 2 : consumer.lane / 16 * 8;
    return tma_swizzle<row_bytes>(row * row_bytes + column * element_bytes) ^ 16 * n * element_bytes;
  }

  /// This is added last, so that it becomes an instruction's immediate and takes no register.
  static INLINE int constant_offset(int subtile, int m) {
    return subtile % config.subtiles_per_pass() * config.subtile_bytes() + 64 * m * row_bytes;
  }

  INLINE u32 address_of(int subtile, int m, int n) const {
    return address + lane_offset(n) + constant_offset(subtile, m);
  }

  INLINE u16& pair_at(int subtile, int m, int n, int i) const {
    return shared_pointer<u16>(offset +
                               lane_offset(n))[constant_offset(subtile, m) / 2 + i % 2 * 4 * row_bytes + i / 2 * 4];
  }

  INLINE Fragment read(int subtile, int m, int n) const {
    if constexpr (!in_pairs) return ptx::ldmatrix_x4(address_of(subtile, m, n));
    Fragment pairs;
    EACH(i, 4) pairs[i] = pair_at(subtile, m, n, i);
    return pairs;
  }

  INLINE void write(int subtile, int m, int n, const Fragment& pairs) const {
    if constexpr (in_pairs) {
      EACH(i, 4) pair_at(subtile, m, n, i) = pairs[i];
    } else {
      ptx::stmatrix_x4(address_of(subtile, m, n), pairs);
    }
  }
};
