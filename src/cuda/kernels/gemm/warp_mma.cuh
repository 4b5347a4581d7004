// The two MMAs of `MultistageGemm`. An object holds what a warp multiplies at once, loaded from a stage. Both leave
// their accumulators in the layout of `mma.sync`.
#pragma once
#include "gemm/config.hpp"
#include "mma/mma_sync.cuh"
#include "mma/swizzled_tile.cuh"

/// Is the thread's position in the block's grid of warps.
template <const GemmConfig& config>
struct WarpCoordinates {
  int lane = threadIdx.x % 32;
  int n = threadIdx.x / 32 % config.warps_n;
  int m = threadIdx.x / 32 / config.warps_n % config.warps_m;
  int k = threadIdx.x / 32 / config.warps_n / config.warps_m;
};

template <const GemmConfig& config, typename Operand>
struct TensorCoreMma {
  using Accumulators = Accumulator<Operand>[config.warp_m() / 16][config.warp_n() / 8][4];
  static constexpr int k = mma_k<Operand>;
  static constexpr f32 scale = accumulator_scale<Operand>;

  Fragment a[config.warp_m() / 16], b[config.warp_n() / 16];

  template <typename Stage>
  INLINE TensorCoreMma(Stage& stage, const WarpCoordinates<config>& warp, int step) {
    constexpr int chunk = chunk_size<Operand>;
    const int lane = warp.lane, first_k = warp.k * config.warp_k() + k * step;
    const int a_row = warp.m * config.warp_m() + lane % 16, b_row = warp.n * config.warp_n() + lane / 16 * 8 + lane % 8;
    EACH(i, config.warp_m() / 16) a[i] = load_fragment<Operand>(stage.a.address(a_row, first_k + lane / 16 * chunk, i));
    EACH(j, config.warp_n() / 16)
    b[j] = load_fragment<Operand>(stage.b.address(b_row, first_k + lane / 8 % 2 * chunk, j));
  }

  INLINE void accumulate(Accumulators& d) const {
    EACH(j, config.warp_n() / 8) EACH(i, config.warp_m() / 16) {
      mma_sync<Operand>(d[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
    }
  }
};

/// Multiplies FP32 exactly, where tensor cores would round the operands to TF32.
template <const GemmConfig& config>
struct FmaMma {
  using Accumulators = f32[config.warp_m() / 16][config.warp_n() / 8][4];
  static constexpr int k = chunk_size<f32>;
  static constexpr f32 scale = 1;

  Pack<f32, k> a[config.warp_m() / 8], b[config.warp_n() / 4];

  template <typename Stage>
  INLINE FmaMma(Stage& stage, const WarpCoordinates<config>& warp, int step) {
    const int first_k = warp.k * config.warp_k() + k * step;
    const f32* rows = stage.a.at(warp.m * config.warp_m() + warp.lane / 4, first_k);
    EACH(i, config.warp_m() / 8) a[i] = load<k>(rows + 8 * i * stage.a.pitch);
    EACH(e, 2) {
      const f32* columns = stage.b.at(warp.n * config.warp_n() + warp.lane % 4 * 2 + e, first_k);
      EACH(j, config.warp_n() / 8) b[2 * j + e] = load<k>(columns + 8 * j * stage.b.pitch);
    }
  }

  INLINE void accumulate(Accumulators& d) const {
    EACH(e, k) EACH(i, config.warp_m() / 8) EACH(j, config.warp_n() / 4) {
      d[i / 2][j / 2][i % 2 * 2 + j % 2] += a[i][e] * b[j][e];
    }
  }
};
