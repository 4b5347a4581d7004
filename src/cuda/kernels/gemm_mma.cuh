// Matrix products and convolutions with mma.sync. The warps form a grid of warps_down by warps_across, repeated
// `slices` times along the depth, which keeps more of them busy on small problems.
#pragma once
#include "gemm_operands.cuh"
#include "mma.cuh"

constexpr int warp_rows = tile_rows / warps_down, warp_columns = tile_columns / warps_across;

struct Stage {
  Rows<tile_rows, tile_depth> a;
  Rows<tile_columns, tile_depth> b;
};

using Sums = Sum[warp_rows / 16][warp_columns / 8][4];

struct Warp {
  int lane = threadIdx.x % 32;
  int across = threadIdx.x / 32 % warps_across;
  int down = threadIdx.x / 32 / warps_across % warps_down;
  int slice = threadIdx.x / 32 / warps_across / warps_down;
};

constexpr int own_depth = tile_depth / slices;

/// What a warp multiplies at once.
#if EXACT_FP32
struct Operands {
  static constexpr int depth = piece;
  Pack<f32, depth> a[warp_rows / 8], b[warp_columns / 4];

  INLINE Operands(Stage& stage, const Warp& warp, int k) {
    const int first = warp.slice * own_depth + depth * k;
    const f32* rows = stage.a.at(warp.down * warp_rows + warp.lane / 4, first);
    EACH(i, warp_rows / 8) a[i] = load<depth>(rows + 8 * i * stage.a.pitch);
    EACH(e, 2) {
      const f32* columns = stage.b.at(warp.across * warp_columns + warp.lane % 4 * 2 + e, first);
      EACH(j, warp_columns / 8) b[2 * j + e] = load<depth>(columns + 8 * j * stage.b.pitch);
    }
  }

  INLINE void multiply(Sums& sums) const {
    EACH(k, depth) EACH(i, warp_rows / 8) EACH(j, warp_columns / 4) {
      sums[i / 2][j / 2][i % 2 * 2 + j % 2] += a[i][k] * b[j][k];
    }
  }
};
#else
struct Operands {
  static constexpr int depth = product_depth;
  Fragment a[warp_rows / 16], b[warp_columns / 16];

  INLINE Operands(Stage& stage, const Warp& warp, int k) {
    const int lane = warp.lane, first = warp.slice * own_depth + depth * k;
    EACH(i, warp_rows / 16)
    a[i] = load_operand(stage.a.address(warp.down * warp_rows + lane % 16, first + lane / 16 * piece, i));
    EACH(j, warp_columns / 16) {
      b[j] = load_operand(
          stage.b.address(warp.across * warp_columns + lane / 16 * 8 + lane % 8, first + lane / 8 % 2 * piece, j));
    }
  }

  INLINE void multiply(Sums& sums) const {
    EACH(j, warp_columns / 8)
    EACH(i, warp_rows / 16) multiply_add(sums[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
  }
};
#endif

/// With few tiles, the wait for weights from memory is most of the time. So the blocks of a column share out their
/// weights and bring them all to the cache at once.
template <typename Problem>
INLINE void prefetch_weights(const Problem& p, const Tile& tile) {
  constexpr int per_line = 128 / operand_bytes, most_sharers = 8;
  const Index sharer = tile.row / tile_rows, sharers = ceil_div(p.rows(), tile_rows),
              lines = ceil_div(p.depth(), per_line);
  if (sharers > most_sharers) return;
  for (Index line = sharer * threads + threadIdx.x; line < lines * tile_columns; line += sharers * threads) {
    ptx::prefetch_global_l2(
        p.b(tile.batch, lesser(tile.column + line % tile_columns, p.columns() - 1), line / tile_columns * per_line));
  }
}

template <typename Problem>
INLINE void prefetch_epilogue(const Problem& p, const Tile& tile) {
  constexpr int per_row = ceil_div(tile_columns, 32);
  for (u32 slot = threadIdx.x; slot < tile_rows * per_row; slot += threads) {
    const Destination place(p, tile, slot / per_row, slot % per_row * 32);
    p.prefetch_epilogue(place.row, place.column);
  }
}

/// Sums pass through shared memory, 16 rows of each warp at a time: that adds up the slices and makes the stores wide.
template <typename Problem>
INLINE void write_tile(const Problem& p, const Tile& tile, const Sums& sums, const Warp& warp) {
  auto& passing = *reinterpret_cast<f32(*)[slices][warps_down * 16][tile_columns + 8]>(shared_memory);
  EACH(i, warp_rows / 16) {
    __syncthreads();
    EACH(j, warp_columns / 8) EACH(half, 2) {
      f32* to = &passing[warp.slice][warp.down * 16 + half * 8 + warp.lane / 4][warp.across * warp_columns + j * 8];
      store(to + warp.lane % 4 * 2, pair_of(sum_factor * sums[i][j][2 * half], sum_factor * sums[i][j][2 * half + 1]));
    }
    __syncthreads();
    constexpr int per_row = tile_columns / write_width, slots = warps_down * 16 * per_row;
    constexpr int at_once = slots % (4 * threads) == 0   ? 4
                            : slots % (3 * threads) == 0 ? 3
                            : slots % (2 * threads) == 0 ? 2
                                                         : 1;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < slots; first += at_once * threads) {
      const auto row_of = [&](int k) { return (first + k * threads) / per_row; };
      const auto column_of = [&](int k) { return (first + k * threads) % per_row * write_width; };
      const auto locate = [&](int k) {
        return Destination(p, tile, row_of(k) / 16 * warp_rows + i * 16 + row_of(k) % 16, column_of(k));
      };
      write_sums<at_once>(locate, [&](int k) {
        auto total = load<write_width>(&passing[0][row_of(k)][column_of(k)]);
        EACH(slice, slices - 1) {
          const auto part = load<write_width>(&passing[slice + 1][row_of(k)][column_of(k)]);
          EACH(lane, write_width) total[lane] += part[lane];
        }
        return total;
      });
    }
  }
}

template <typename Problem>
INLINE void run(const Problem& p) {
  Stage* ring = reinterpret_cast<Stage*>(shared_memory);
  let_next_kernel_start();
  const Warp warp;
  const Tile tile = locate_tile(p);
  const Reader<Problem> reader(p, tile);
  const int steps = ceil_div(p.depth(), tile_depth);

  const auto into = [&](auto& rows) {
    return [&](int, int row, const Operand* from, bool exists) {
      start_copy<read_width>(rows.at(row, reader.depth_in_tile), from, exists);
    };
  };
  if (!b_fixed) wait_for_previous_kernel();
  EACH(step, stages - 1) {
    if (step < steps) reader.read_b(step, into(ring[step].b));
  }
  prefetch_weights(p, tile);
  if (threadIdx.x * 16 < tile_columns) p.prefetch_bias(Destination(p, tile, 0, threadIdx.x * 16).column);
  if (b_fixed) wait_for_previous_kernel();
  EACH(step, stages - 1) {
    if (step < steps) reader.read_a(step, into(ring[step].a));
    end_copy_group();
  }
  prefetch_epilogue(p, tile);
  wait_for_copies<stages - 2>();
  __syncthreads();

  // The tensor cores never wait: each product's operands are loaded during the one before, even across the barrier,
  // and the copies for a later step are spread between the products.
  constexpr int products = own_depth / Operands::depth, shares = products > 1 ? products - 1 : 1;
  Sums sums = {};
  Operands next(ring[0], warp, 0);
  int stage = 0, free_stage = stages - 1;
#pragma unroll 1
  for (int ahead = stages - 1; ahead < steps + stages - 1; ++ahead) {
    EACH(k, products) {
      const Operands current = next;
      if (k + 1 < products) next = Operands(ring[stage], warp, k + 1);
      if (k < shares && ahead < steps) {
        reader.read_a(ahead, into(ring[free_stage].a), k, shares);
        reader.read_b(ahead, into(ring[free_stage].b), shares - 1 - k, shares);
      }
      if (k + 1 == products) {
        end_copy_group();
        wait_for_copies<stages - 2>();
        __syncthreads();
        free_stage = stage;
        stage = stage + 1 == stages ? 0 : stage + 1;
        next = Operands(ring[stage], warp, 0);
      }
      current.multiply(sums);
    }
  }
  write_tile(p, tile, sums, warp);
}
