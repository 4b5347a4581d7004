// Back-to-back GEMM. If a tile has all of N, its results are the A of a second GEMM while they are still in the staging
// tile, whose swizzle is that of an operand.
#pragma once
#include "gemm/tma_epilogue.cuh"

/// Shows the members of a Problem whose names begin with `next_` under the names that the epilogue expects.
template <typename Problem, int n>
struct NextProblem {
  const Problem& p;

  INLINE Index output_pitch() const { return n; }
  INLINE auto scale(Index column) const { return p.next_scale(column); }
  INLINE auto bias(Index column) const { return p.next_bias(column); }
  template <typename Values>
  INLINE auto finish(Index row, Index column, const Values& values) const {
    return p.next_finish(row, column, values);
  }
  template <typename Results>
  INLINE void write(Index index, const Results& results) const {
    p.next_write(index, results);
  }
};

/// The tensor map `next_b` permutes its rows, so that a thread's accumulators are runs of neighbouring columns.
template <const TmaGemmConfig& config, typename Problem>
struct BackToBackEpilogue : TmaEpilogue<config, Problem> {
  using Base = TmaEpilogue<config, Problem>;
  using Base::Base;
  using Operand = typename Problem::Output;
  static constexpr auto storage = config.shared_storage();
  static constexpr int b_subtile_bytes = config.next_n * 128;

  static INLINE Mbarrier b_full() { return {shared_address(storage.next_b_full)}; }

  static INLINE void init_barriers() {
    Base::init_barriers();
    b_full().init(1);
  }

  static INLINE void load_resident_operands(const Problem& p) {
    if (!config.next_b_is_fixed) wait_for_prerequisite_grids();
    b_full().arrive_expect_tx(config.subtiles() * b_subtile_bytes);
    EACH(subtile, config.subtiles()) {
      const u32 to = shared_address(storage.next_b + subtile * b_subtile_bytes);
      tma_load(to, b_full(), p.next_b, config.subtile_n() * subtile, 0, 0, 0, 0);
    }
  }

  INLINE void multiply(Accumulator<Operand> (&d)[config.next_n / 2]) const {
    const MatrixDescriptor a = k_major_descriptor<128>(this->staging.address);
    const MatrixDescriptor b = k_major_descriptor<128>(shared_address(storage.next_b));
    b_full().wait(0);
    ptx::wgmma_fence();
    EACH(subtile, config.subtiles()) EACH(k, 4) {
      ptx::wgmma_mma_async<Operand>(d, a + subtile * config.subtile_bytes() + 32 * k,
                                    b + subtile * b_subtile_bytes + 32 * k, subtile > 0 || k > 0);
    }
    ptx::wgmma_commit_group();
    ptx::wgmma_wait_group<0>();
    fence_accumulators(d);
    this->sync();
  }

  template <typename Accumulators>
  INLINE void run(const Accumulators& first, int row, int column, int round) const {
    Base::run(first, row, column, round);
    Accumulator<Operand> d[config.next_n / 2];
    multiply(d);

    // Vector v is run v / 2 of the thread's upper or lower row.
    constexpr int width = config.next_store_width();
    const Problem& p = this->p;
    const Consumer<config>& consumer = this->consumer;
    store_accumulators<config.next_n / 2 / width>(
        NextProblem<Problem, config.next_n>{p},
        [&](int v) {
          const int own_row = row + consumer.warp_row + v % 2 * 8 + consumer.lane / 4;
          return OutputVector{lesser(own_row, p.m - 1), (v / 2 * 4 + consumer.lane % 4) * width, own_row < p.m};
        },
        [&](int v) {
          Pack<f32, width> pack;
          EACH(e, width) pack[e] = d[v / 2 * 2 * width + e / 2 * 4 + v % 2 * 2 + e % 2];
          return pack;
        });
  }
};
