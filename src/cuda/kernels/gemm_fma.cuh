// Matrix products and convolutions without tensor cores, for any element type. The threads form a square of 16 by 16,
// and each sums runs of `run` rows by runs of `run` columns that lie 16 runs apart, so shared memory has no conflicts.
#pragma once
#include "gemm_operands.cuh"

template <typename Problem>
INLINE void run(const Problem& p) {
  using Value = Wide<Element>;
  constexpr int own_rows = tile_rows / 16, own_columns = tile_columns / 16;
  constexpr int row_run = lesser(own_rows, 4), column_run = lesser(own_columns, 4);
  // Depth-major, so that a run is one load.
  __shared__ __align__(16) Value a_tile[tile_depth][tile_rows + 4];
  __shared__ __align__(16) Value b_tile[tile_depth][tile_columns + 4];

  let_next_kernel_start();
  const Tile tile = locate_tile(p);
  const Reader<Problem> reader(p, tile);
  const auto row_of = [](int i) { return (i / row_run * 16 + threadIdx.x / 16) * row_run + i % row_run; };
  const auto column_of = [](int j) { return (j / column_run * 16 + threadIdx.x % 16) * column_run + j % column_run; };
  wait_for_previous_kernel();

  // The next step's operands travel in registers while this step's are multiplied.
  Stored<Element, read_width> next_a[reader.a_reads], next_b[reader.b_reads];
  const auto fetch_step = [&](Index step) {
    const auto into = [](auto& packs) {
      return [&packs](int i, int, const Element* from, bool exists) {
        packs[i] = exists ? fetch<read_width>(from) : Stored<Element, read_width>{};
      };
    };
    reader.read_a(step, into(next_a));
    reader.read_b(step, into(next_b));
  };
  const auto put = [&](auto& to, int rows, int i, const Stored<Element, read_width>& stored) {
    const int row = reader.first_row + i * reader.rows_at_once;
    if (row < rows) EACH(lane, read_width) to[reader.depth_in_tile + lane][row] = widen(stored)[lane];
  };

  Value sums[own_rows][own_columns] = {};
  const Index steps = ceil_div(p.depth(), tile_depth);
  if (steps > 0) fetch_step(0);
  for (Index step = 0; step < steps; ++step) {
    __syncthreads();
    EACH(i, reader.a_reads) put(a_tile, tile_rows, i, next_a[i]);
    EACH(i, reader.b_reads) put(b_tile, tile_columns, i, next_b[i]);
    __syncthreads();
    if (step + 1 < steps) fetch_step(step + 1);
#pragma unroll 8
    for (int k = 0; k < tile_depth; ++k) {
      Pack<Value, row_run> a[own_rows / row_run];
      Pack<Value, column_run> b[own_columns / column_run];
      EACH(i, own_rows / row_run) a[i] = load<row_run>(&a_tile[k][row_of(i * row_run)]);
      EACH(j, own_columns / column_run) b[j] = load<column_run>(&b_tile[k][column_of(j * column_run)]);
      EACH(i, own_rows)
      EACH(j, own_columns) sums[i][j] += a[i / row_run][i % row_run] * b[j / column_run][j % column_run];
    }
  }

  EACH(i, own_rows) {
    write_sums<own_columns / write_width>(
        [&](int j) { return Destination(p, tile, row_of(i), column_of(j * write_width)); },
        [&](int j) {
          Pack<Value, write_width> pack;
          EACH(lane, write_width) pack[lane] = sums[i][j * write_width + lane];
          return pack;
        });
  }
}
