// The loaders of `WarpSpecializedGemm`. One thread issues their TMA copies. The Problem gives the tensor maps `a(part)`
// and `b`, if gated `gate_b`, `channels(part)`, and for a convolution `output_size`, `taps`, `stride`, `dilation` and
// `pad`, innermost axis first.
#pragma once
#include "common/mbarrier.cuh"
#include "gemm/config.hpp"

/// Walks along K: through the channels of each part of each tap in turn. A matrix has one tap.
template <const TmaGemmConfig& config, typename Problem>
struct KIterator {
  const Problem& p;
  int part = 0;
  int channel = 0;
  /// This is where the part's channels start in a row of B.
  int part_start = 0;
  int tap_offset[greater(config.axes, 1)] = {};

  INLINE KIterator(const Problem& problem, u32 k_tile) : p(problem) {
    const auto tiles_of = [&](int which) { return ceil_div<u32>(p.channels(which), config.tile_k); };
    if constexpr (config.axes > 0) {
      u32 tiles_per_tap = 0;
      EACH(i, config.a_parts) tiles_per_tap += tiles_of(i);
      u32 tap = k_tile / tiles_per_tap;
      k_tile %= tiles_per_tap;
      EACH(i, config.a_parts) part_start += tap * p.channels(i);
      EACH(axis, config.axes) {
        tap_offset[axis] = tap % p.taps(axis) * p.dilation(axis);
        tap /= p.taps(axis);
      }
    }
    EACH(i, config.a_parts - 1) {
      if (part != i || k_tile < tiles_of(i)) continue;
      k_tile -= tiles_of(i);
      part_start += p.channels(part++);
    }
    channel = k_tile * config.tile_k;
  }

  INLINE int k() const { return part_start + channel; }

  INLINE void advance() {
    channel += config.tile_k;
    if ((config.axes == 0 && config.a_parts == 1) || channel < p.channels(part)) return;
    channel = 0;
    part_start += p.channels(part);
    if (config.a_parts > 1 && ++part < config.a_parts) return;
    part = 0;
    if constexpr (config.axes > 0) {
      EACH(axis, config.axes) {
        tap_offset[axis] += p.dilation(axis);
        if (tap_offset[axis] < p.taps(axis) * p.dilation(axis)) return;
        tap_offset[axis] = 0;
      }
    }
  }
};

/// Loads plain matrices. An object stands for one tile's rows of A.
template <const TmaGemmConfig& config, typename Problem>
struct TiledLoader {
  using Iterator = KIterator<config, Problem>;
  static constexpr bool prefetches_b = true;
  static constexpr int b_boxes = config.tile_n / config.b_box_rows();

  int row;

  INLINE TiledLoader(const Problem&, int first_row, int /*column*/) : row(first_row) {}

  INLINE void load_a(u32 to, Mbarrier full, const Iterator& at) const {
    tma_load(to, full, at.p.a(at.part), at.channel, row);
  }

  /// Calls `visit(map, column)` for one of the boxes that make up B's tile.
  template <typename Visit>
  static INLINE void with_b_box(const Problem& p, int box, int column, Visit visit) {
    if constexpr (config.gated) {
      visit(box == 0 ? p.b : p.gate_b, column);
    } else {
      visit(p.b, column + box * config.b_box_rows());
    }
  }

  static INLINE void prefetch_b(const Iterator& at, int column) {
    EACH(box, b_boxes) {
      with_b_box(at.p, box, column,
                 [&](const TensorMap* map, int first) { ptx::cp_async_bulk_prefetch_tensor(map, at.k(), first); });
    }
  }

  static INLINE void load_b(u32 to, Mbarrier full, const Iterator& at, int column, int rank) {
    constexpr int box_bytes = config.b_bytes() / b_boxes;
    if constexpr (config.multicast) {
      constexpr u16 both_blocks = 0b11;
      with_b_box(at.p, rank, column, [&](const TensorMap* map, int first) {
        ptx::cp_async_bulk_tensor_load_multicast(to + rank * box_bytes, full.address, map, at.k(), first, both_blocks);
      });
    } else {
      EACH(box, b_boxes) {
        with_b_box(at.p, box, column,
                   [&](const TensorMap* map, int first) { tma_load(to + box * box_bytes, full, map, at.k(), first); });
      }
    }
  }
};

/// Gathers A from an image with TMA's im2col mode, one tap at a time.
template <const TmaGemmConfig& config, typename Problem>
struct Im2colLoader : TiledLoader<config, Problem> {
  using Iterator = KIterator<config, Problem>;

  /// This is where the window of the tile's first row starts.
  int origin[config.axes];
  u32 image;
  int first_channel = 0;

  INLINE Im2colLoader(const Problem& p, int row, int column)
      : TiledLoader<config, Problem>(p, row, column), image(row) {
    if constexpr (config.grouped) first_channel = column / p.group_n * p.channels(0);
    EACH(axis, config.axes) {
      origin[axis] = image % p.output_size(axis) * p.stride(axis) - p.pad(axis);
      image /= p.output_size(axis);
    }
  }

  INLINE void load_a(u32 to, Mbarrier full, const Iterator& at) const {
    ptx::cp_async_bulk_tensor_load_im2col(to, full.address, at.p.a(at.part), first_channel + at.channel, origin, image,
                                          at.tap_offset);
  }
};

/// Loads a halo tile of A, and B for the whole column of taps that it serves. The Problem gives `k_per_tap_row`.
template <const TmaGemmConfig& config, typename Problem>
struct HaloLoader : Im2colLoader<config, Problem> {
  using Iterator = KIterator<config, Problem>;
  using Im2colLoader<config, Problem>::Im2colLoader;
  static constexpr bool prefetches_b = false;

  INLINE void load_a(u32 to, Mbarrier full, const Iterator& at) const {
    const int channel = this->first_channel + at.channel, x = this->origin[0] + at.tap_offset[0], y = this->origin[1];
    if constexpr (config.axes > 2) {
      tma_load(to, full, at.p.a(at.part), channel, x, y, this->origin[2] + at.tap_offset[2], this->image);
    } else {
      tma_load(to, full, at.p.a(at.part), channel, x, y, this->image);
    }
  }

  static INLINE void load_b(u32 to, Mbarrier full, const Iterator& at, int column, int /*rank*/) {
    const int tap_z = config.axes > 2 ? at.k() / at.p.k_per_tap_row : 0;
    tma_load(to, full, at.p.b, at.k() - tap_z * at.p.k_per_tap_row, column, 0, tap_z);
  }
};
