// The thread of gemm_wgmma.cuh that drives the copy engine.
#pragma once
#include "gemm_wgmma_block.cuh"

/// Walks along the depth: through the channels of each part of each tap in turn. A matrix has one tap.
template <typename Problem>
struct DepthWalk {
  const Problem& p;
  int part = 0;
  int channel = 0;
  /// Where this part's channels start in a row of b.
  int part_start = 0;
  int reach[last_axis + 1] = {};

  INLINE DepthWalk(const Problem& problem, u32 step) : p(problem) {
    const auto steps_of = [&](int which) { return ceil_div<u32>(p.channels(which), tile_depth); };
    if constexpr (axes > 0) {
      u32 steps_per_tap = 0;
      EACH(i, parts) steps_per_tap += steps_of(i);
      u32 tap = step / steps_per_tap;
      step %= steps_per_tap;
      EACH(i, parts) part_start += tap * p.channels(i);
      EACH(axis, axes) reach[axis] = tap % p.taps(axis) * p.dilation(axis), tap /= p.taps(axis);
    }
    EACH(i, parts - 1) {
      if (part == i && step >= steps_of(i)) step -= steps_of(i), part_start += p.channels(part++);
    }
    channel = step * tile_depth;
  }

  INLINE int depth() const { return part_start + channel; }

  INLINE void advance() {
    channel += tile_depth;
    if ((axes == 0 && parts == 1) || channel < p.channels(part)) return;
    channel = 0;
    part_start += p.channels(part);
    if (parts > 1 && ++part < parts) return;
    part = 0;
    if constexpr (axes > 0) {
      EACH(axis, axes) {
        reach[axis] += p.dilation(axis);
        if (reach[axis] < p.taps(axis) * p.dilation(axis)) return;
        reach[axis] = 0;
      }
    }
  }
};

template <typename Problem>
INLINE void produce(const Block<Problem>& block) {
  const Problem& p = block.p;
  const auto start_stage = [&](int stage, int depth, int column) {
    const u32 to = block.memory + stage * stage_bytes + b_at;
    block.full[stage].arrive_expecting(a_bytes + b_bytes);
    if constexpr (strip_width > 0) {
      const int layer = axes > 2 ? depth / p.row_depth : 0;
      load_tile(to, block.full[stage], p.b, depth - layer * p.row_depth, column, 0, layer);
    } else if constexpr (pair > 1) {
      ptx::cp_async_bulk_tensor_load_multicast(to + block.rank * (b_bytes / 2), block.full[stage].address, p.b, depth,
                                               column + block.rank * (tile_columns / 2), 3);
    } else {
      load_tile(to, block.full[stage], p.b, depth, column);
    }
  };

  // Weights do not depend on the previous kernel. While it runs, fill the ring with them and bring the rest to L2.
  const DepthWalk<Problem> start(p, block.first_step);
  int started = 0;
  if (b_fixed) {
    const int column = block.column_of(block.first_tile);
    const int early_steps =
        strip_width == 0 && block.row_of(block.first_tile) == 0 ? block.steps : lesser(block.steps, stages);
    DepthWalk<Problem> walk = start;
    for (int step = 0; step < early_steps; ++step, walk.advance()) {
      step < stages ? start_stage(started++, walk.depth(), column)
                    : ptx::cp_async_bulk_prefetch_tensor(p.b, walk.depth(), column);
    }
  }

  if constexpr (next_columns > 0) {
    if (!next_b_fixed) wait_for_previous_kernel();
    block.next_b_landed.arrive_expecting(chunks * next_chunk_bytes);
    EACH(chunk, chunks) {
      load_tile(block.memory + next_b_at + chunk * next_chunk_bytes, block.next_b_landed, p.next_b,
                chunk_columns * chunk, 0, 0, 0, 0);
    }
  }

  RingPlace ring;
  for (int tile = block.first_tile; tile < p.tiles; tile += block.tile_stride) {
    // The second block of a pair may lie past the last row.
    const int row = nearest_row(p, block.row_of(tile)), column = block.column_of(tile);
    int origin[last_axis + 1];
    u32 image = row;
    int first_channel = 0;
    if constexpr (grouped) first_channel = column / p.group_columns * p.channels(0);
    if constexpr (axes > 0) {
      EACH(axis, axes) {
        origin[axis] = image % p.output_size(axis) * p.stride(axis) - p.pad(axis);
        image /= p.output_size(axis);
      }
    }
    if (tile == block.first_tile) wait_for_previous_kernel();

    DepthWalk<Problem> walk = start;
    for (int step = 0; step < block.steps; ++step, walk.advance(), ring.advance()) {
      if (started > 0) {
        --started;
      } else {
        block.empty[ring.stage].wait(ring.parity ^ 1);
        start_stage(ring.stage, walk.depth(), column);
      }
      const u32 to = block.memory + ring.stage * stage_bytes;
      if constexpr (strip_width > 0) {
        const auto load_strip = [&](auto... outer) {
          load_tile(to, block.full[ring.stage], p.a(walk.part), first_channel + walk.channel, origin[0] + walk.reach[0],
                    origin[lesser(last_axis, 1)], outer...);
        };
        axes > 2 ? load_strip(origin[last_axis] + walk.reach[last_axis], image) : load_strip(image);
      } else if constexpr (axes > 0) {
        ptx::cp_async_bulk_tensor_load_im2col(to, block.full[ring.stage].address, p.a(walk.part),
                                              first_channel + walk.channel, origin, image, walk.reach);
      } else {
        load_tile(to, block.full[ring.stage], p.a(walk.part), walk.channel, row);
      }
    }
  }
}
