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

  /// Calls `copy(address, coordinates in the output...)` for each subtile.
  template <typename Problem, typename Copy>
  INLINE void for_each_subtile(const Problem& p, int row, int column, Copy copy) const {
    EACH(subtile, config.subtiles()) {
      const u32 start = address + subtile * config.subtile_bytes();
      if constexpr (config.halo.width > 0) {
        const HaloPixel<config> at(p, row);
        copy(start, column + subtile * config.subtile_n(), at.x, at.y, at.plane);
      } else {
        copy(start, column + subtile * config.subtile_n(), row);
      }
    }
  }

  /// Gives the offset of this lane's row for `ldmatrix`, or of its ith pair, in fragment `n` of a subtile.
  INLINE u32 offset_of(int subtile, int m, int n, int i) const {
    const int row = consumer.warp_row + (in_pairs ? consumer.lane / 4 : consumer.lane % 16);
    const int column = in_pairs ? consumer.lane % 4 * 2 : consumer.lane / 16 * 8;
    const u32 first = tma_swizzle<row_bytes>(row * row_bytes + column * element_bytes);
    const int pair = in_pairs ? i % 2 * 8 * row_bytes + i / 2 * 8 : 0;
    return subtile * config.subtile_bytes() + (first ^ 16 * n * element_bytes) + 64 * m * row_bytes + pair;
  }

  INLINE u16& pair_at(int subtile, int m, int n, int i) const {
    return *reinterpret_cast<u16*>(shared_pointer<char>(offset) + offset_of(subtile, m, n, i));
  }

  INLINE Fragment read(int subtile, int m, int n) const {
    if constexpr (!in_pairs) return ptx::ldmatrix_x4(address + offset_of(subtile, m, n, 0));
    Fragment pairs;
    EACH(i, 4) pairs[i] = pair_at(subtile, m, n, i);
    return pairs;
  }

  INLINE void write(int subtile, int m, int n, const Fragment& pairs) const {
    if constexpr (in_pairs) {
      EACH(i, 4) pair_at(subtile, m, n, i) = pairs[i];
    } else {
      ptx::stmatrix_x4(address + offset_of(subtile, m, n, 0), pairs);
    }
  }
};
