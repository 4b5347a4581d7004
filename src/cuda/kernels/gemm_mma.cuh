// Matrix products and convolutions with mma.sync. The warps form a grid of warps_down by warps_across, repeated
// `slices` times along the depth, which keeps more of them busy on small problems.
#pragma once
#include "gemm_operands.cuh"
#include "mma.cuh"

constexpr int warp_rows = tile_rows / warps_down, warp_columns = tile_columns / warps_across;
/// The 16 spare bytes move each row to other banks.
constexpr int pitch = tile_depth + 8;

struct Stage {
  f16 a[tile_rows][pitch];
  f16 b[tile_columns][pitch];
};

using Sums = f32[warp_rows / 16][warp_columns / 8][4];

struct Warp {
  int lane = threadIdx.x % 32;
  int across = threadIdx.x / 32 % warps_across;
  int down = threadIdx.x / 32 / warps_across % warps_down;
  int slice = threadIdx.x / 32 / warps_across / warps_down;
};

INLINE void multiply_stage(Sums& sums, const Stage& stage, const Warp& warp) {
  constexpr int own_depth = tile_depth / slices;
  const int lane = warp.lane, depth = warp.slice * own_depth;
  const u32 a_start = shared_address(&stage.a[warp.down * warp_rows + lane % 16][depth + lane / 16 * 8]);
  const u32 b_start =
      shared_address(&stage.b[warp.across * warp_columns + lane / 16 * 8 + lane % 8][depth + lane / 8 % 2 * 8]);
  EACH(k, own_depth / 16) {
    Fragment a[warp_rows / 16], b[warp_columns / 16];
    EACH(i, warp_rows / 16) a[i] = load_fragment(a_start + (i * pitch + k) * 32);
    EACH(j, warp_columns / 16) b[j] = load_fragment(b_start + (j * pitch + k) * 32);
    EACH(i, warp_rows / 16)
    EACH(j, warp_columns / 8) multiply_add(sums[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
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
      store(to + warp.lane % 4 * 2, Pack<f32, 2>{sums[i][j][2 * half], sums[i][j][2 * half + 1]});
    }
    __syncthreads();
    constexpr int per_row = tile_columns / write_width, slots = warps_down * 16 * per_row;
    static_assert(threads % per_row == 0);
    constexpr int at_once = lesser(ceil_div(slots, threads), 4);
#pragma unroll 1
    for (u32 first = threadIdx.x; first < slots; first += at_once * threads) {
      const auto row_of = [&](int k) { return (first + k * threads) / per_row; };
      const int column = first % per_row * write_width;
      const auto locate = [&](int k) {
        return Destination(p, tile, row_of(k) / 16 * warp_rows + i * 16 + row_of(k) % 16, column);
      };
      write_sums<at_once>(locate, [&](int k) {
        auto total = load<write_width>(&passing[0][row_of(k)][column]);
        EACH(slice, slices - 1) {
          const auto part = load<write_width>(&passing[slice + 1][row_of(k)][column]);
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
    return [&](int, int row, const f16* from, bool exists) {
      start_copy<read_width>(&rows[row][reader.depth_in_tile], from, exists);
    };
  };
  if (!b_fixed) wait_for_previous_kernel();
  EACH(step, stages - 1) {
    if (step < steps) reader.read_b(step, into(ring[step].b));
  }
  if (b_fixed) wait_for_previous_kernel();
  EACH(step, stages - 1) {
    if (step < steps) reader.read_a(step, into(ring[step].a));
    end_copy_group();
  }

  Sums sums = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<stages - 2>();
    __syncthreads();
    if (const int ahead = step + stages - 1; ahead < steps) {
      reader.read_a(ahead, into(ring[ahead % stages].a));
      reader.read_b(ahead, into(ring[ahead % stages].b));
    }
    end_copy_group();
    multiply_stage(sums, ring[step % stages], warp);
  }
  write_tile(p, tile, sums, warp);
}
