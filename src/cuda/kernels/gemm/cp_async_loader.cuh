// The loader of `MultistageGemm` for operands that tensor cores take as they are stored.
#pragma once
#include "gemm/operand_iterator.cuh"
#include "mma/swizzled_tile.cuh"

template <const GemmConfig& config, typename Problem>
struct CpAsyncLoader {
  using Element = typename Problem::Element;

  struct Stage {
    SwizzledTile<Element, config.tile_m, config.tile_k> a;
    SwizzledTile<Element, config.tile_n, config.tile_k> b;
  };

  OperandIterator<config, Problem> operands;

  INLINE CpAsyncLoader(const Problem& p, const WorkTile& tile) : operands(p, tile) {}

  template <typename Tile>
  INLINE auto into(Tile& to) const {
    return [&to, k = operands.k_in_tile](int, int row, const Element* from, bool exists) {
      copy_async<config.load_width>(to.at(row, k), from, exists);
    };
  }

  INLINE void load_a(Stage& stage, Index k_tile, int part = 0, int parts = 1) const {
    operands.read_a(k_tile, into(stage.a), part, parts);
  }
  INLINE void load_b(Stage& stage, Index k_tile, int part = 0, int parts = 1) const {
    operands.read_b(k_tile, into(stage.b), part, parts);
  }

  /// With few tiles, the wait for weights from memory is most of the time. So the blocks that share a tile of B bring
  /// all of it to the L2 cache at once, a share each.
  INLINE void prefetch_b(const WorkTile& tile) const {
    constexpr int line_size = 128 / sizeof(Element), most_sharers = 8, threads = config.threads();
    const Problem& p = operands.p;
    const Index sharer = tile.row / config.tile_m, sharers = ceil_div(tile.m, config.tile_m);
    const Index lines = ceil_div(p.k(), line_size) * config.tile_n;
    if (sharers > most_sharers) return;
    for (Index line = sharer * threads + threadIdx.x; line < lines; line += sharers * threads) {
      const Index column = lesser(tile.column + line % config.tile_n, tile.n - 1);
      ptx::prefetch_global_l2(p.b(tile.batch, column, line / config.tile_n * line_size));
    }
  }
};
