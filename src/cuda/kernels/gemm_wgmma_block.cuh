// What the producer and the consumers of gemm_wgmma.cuh agree on: shared memory, barriers and the order of tiles.
#pragma once
#include "hopper.cuh"
#include "operand.cuh"

constexpr int group_rows = 64 * slabs, tile_rows = groups * group_rows;
constexpr int consumers = teams * groups, cluster = pair * split;
constexpr int row_bytes = operand_bytes * tile_depth, tap_bytes = tile_columns * row_bytes;
constexpr int a_bytes = (tile_rows + (shared_taps - 1) * rows_between_taps) * row_bytes,
              b_bytes = shared_taps * tap_bytes;
constexpr int b_at = ceil_div(a_bytes, 1024) * 1024, stage_bytes = b_at + ceil_div(b_bytes, 1024) * 1024;
/// Results, and an operand of the epilogue, pass through shared memory in chunks of `chunk_columns`.
constexpr bool passes_bytes = sizeof(PassedOutput) == 1;
constexpr int chunk_row_bytes = chunk_columns * sizeof(PassedOutput);
constexpr int chunk_bytes = group_rows * chunk_row_bytes, chunks = tile_columns / chunk_columns;
constexpr int passing_bytes = passes_input || passes_output ? chunks * chunk_bytes : 0;
constexpr int partial_bytes = tile_rows * tile_columns * 4;

constexpr int passing_at = stages * stage_bytes;
constexpr int next_b_at = passing_at + consumers * passing_bytes, next_chunk_bytes = next_columns * 128;
constexpr int partials_at = next_b_at + chunks * next_chunk_bytes;
constexpr int biases_at = partials_at + (split - 1) * partial_bytes;
/// Each pair of columns has its biases and then, if it is `scaled`, its scales.
constexpr int floats_per_column = scaled ? 2 : 1;
constexpr int barriers_at = biases_at + consumers * tile_columns * floats_per_column * 4;

constexpr int last_axis = axes > 0 ? axes - 1 : 0;

using Sums = Sum[slabs][tile_columns / 2];

struct RingPlace {
  int stage = 0;
  int parity = 0;

  INLINE void advance() {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
  INLINE void skip(int steps) {
    parity ^= (stage + steps) / stages & 1;
    stage = (stage + steps) % stages;
  }
};

/// Rows are numbered strip by strip, so some lie past the edges of the image. Planes count through the depth and batch.
struct PlaceInStrips {
  int x, y, plane;

  template <typename Problem>
  INLINE PlaceInStrips(const Problem& p, u32 row) {
    constexpr int width = strip_width > 0 ? strip_width : 1, height = tile_rows / width;
    const u32 across = ceil_div(p.output_size(0), width), down = ceil_div(p.output_size(1), height),
              strip = row / tile_rows;
    x = strip % across * width + row % width;
    y = strip / across % down * height + row % tile_rows / width;
    plane = strip / across / down;
  }
};

/// The row of the result that a row of a tile stands for, or one nearby if it lies past the edge.
template <typename Problem>
INLINE int nearest_row(const Problem& p, int row) {
  if constexpr (strip_width > 0) {
    const PlaceInStrips at(p, row);
    return (at.plane * p.output_size(1) + lesser(at.y, p.output_size(1) - 1)) * p.output_size(0) +
           lesser(at.x, p.output_size(0) - 1);
  } else {
    return lesser(row, p.rows - 1);
  }
}

template <typename Problem>
struct Block {
  const Problem& p;
  u32 memory = ptx::cvta_to_shared(shared_memory);
  Barrier full = {memory + barriers_at};
  Barrier empty = full[stages];
  Barrier input_landed = empty[stages];
  Barrier partials_landed = input_landed[consumers];
  Barrier next_b_landed = partials_landed[1];

  int rank = blockIdx.x % cluster;
  int first_tile = blockIdx.x / cluster;
  int tile_stride = gridDim.x / cluster;
  int first_step = split > 1 ? p.steps* rank / split : 0;
  int steps = split > 1 ? (rank + 1) * p.steps / split - first_step : p.steps;

  INLINE int row_of(u32 tile) const {
    return (in_turn(p, tile, p.tiles) / p.tiles_across * pair + (pair > 1 ? rank : 0)) * tile_rows;
  }
  INLINE int column_of(u32 tile) const { return in_turn(p, tile, p.tiles) % p.tiles_across * tile_columns; }

  INLINE void set_up() const {
    if (threadIdx.x == 0) {
      EACH(stage, stages) full[stage].initialize(1), empty[stage].initialize(groups * pair);
      EACH(consumer, consumers) input_landed[consumer].initialize(1);
      partials_landed.initialize(1);
      if (next_columns > 0) next_b_landed.initialize(1);
      Barrier::publish_initialization();
      if (split > 1 && rank == 0) partials_landed.arrive_expecting((split - 1) * partial_bytes);
    } else if (threadIdx.x == 32) {
      ptx::prefetch_tensormap(p.b);
      EACH(part, parts) ptx::prefetch_tensormap(p.a(part));
      if constexpr (passes_input) ptx::prefetch_tensormap(p.passed_input);
      if constexpr (passes_output) ptx::prefetch_tensormap(p.passed_output);
    }
    cluster > 1 ? ptx::barrier_cluster_arrive_and_wait() : __syncthreads();
  }
};
