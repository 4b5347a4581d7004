#include <algorithm>

#include "cuda/tactics/product.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

struct MmaConfig {
  TileShape tile;
  int warps_down = 1;
  int warps_across = 1;
  int slices = 1;
  int stages = 2;

  int threads() const { return 32 * warps_down * warps_across * slices; }
  int shared_bytes() const {
    const int ring = stages * (tile.rows + tile.columns) * (tile.depth + 8) * 2;
    return std::max(ring, slices * warps_down * 16 * (tile.columns + 8) * 4);
  }
};

constexpr MmaConfig configs[] = {
    {{128, 256, 64}, 2, 4, 1, 3}, {{128, 256, 32}, 2, 4, 1, 3}, {{256, 128, 32}, 4, 2, 1, 3},
    {{128, 128, 64}, 2, 2, 1, 3}, {{128, 128, 32}, 2, 2, 1, 4}, {{128, 128, 32}, 2, 4, 1, 3},
    {{256, 64, 32}, 4, 1, 1, 3},  {{128, 64, 32}, 2, 2, 1, 4},  {{64, 128, 32}, 2, 2, 1, 4},
    {{64, 64, 64}, 2, 2, 1, 4},   {{64, 64, 32}, 2, 2, 1, 3},   {{128, 32, 32}, 4, 1, 1, 3},
    {{128, 16, 32}, 4, 1, 1, 3},  {{64, 32, 16}, 4, 1, 1, 3},   {{64, 32, 128}, 2, 1, 4, 4},
    {{32, 64, 128}, 1, 2, 4, 4},  {{32, 32, 64}, 2, 1, 2, 4},   {{32, 32, 128}, 1, 1, 4, 5},
    {{32, 32, 256}, 1, 1, 8, 3},  {{16, 32, 256}, 1, 1, 8, 4},  {{32, 16, 256}, 1, 1, 8, 4},
    {{16, 16, 512}, 1, 1, 8, 3},  {{16, 16, 64}, 1, 1, 4, 4},
};

Program write_mma(const Job& job, const Product& product, const MmaConfig& config, Indices indices) {
  KernelSource source(job, "gemm_mma", indices);
  config.tile.write(source);
  source.constant("warps_down", config.warps_down);
  source.constant("warps_across", config.warps_across);
  source.constant("slices", config.slices);
  source.constant("stages", config.stages);
  source.flag("b_fixed", job.is_fixed(product.b.base));
  write_operands(source, product, product.read_width(), common_width({product.columns}, config.slices > 1 ? 4 : 8));
  return source.finish(config.tile.count(product), {config.threads(), config.shared_bytes()});
}

double estimate(const Job& job, const Product& product, const MmaConfig& config) {
  const TileShape& tile = config.tile;
  const auto steps = static_cast<double>(divide_up(job.likely(product.depth), tile.depth));
  const double arithmetic = tile.rows * tile.columns / 1100.0;
  const double shared_reads = (tile.rows * config.warps_across + tile.columns * config.warps_down) / 64.0;
  const double loads = (tile.rows + tile.columns) / (2.5 * product.read_width());
  const double step =
      tile.depth * (std::max({arithmetic, shared_reads, loads}) + 0.2 * (arithmetic + shared_reads + loads));
  const double epilogue = tile.rows * tile.columns * config.slices / 12.0;
  const double latency = 3500 + steps * 700 / (config.stages - 1);
  return wave_microseconds(job, job.likely(tile.count(product)),
                           (steps * step + epilogue + 200) / cycles_per_microsecond, latency / cycles_per_microsecond) +
         0.7 * memory_microseconds(job);
}

}  // namespace

void propose_gemm_mma(const Job& job, Candidates& candidates) {
  const std::optional<Product> product = Product::of(job);
  if (!product || product->dtype != DType::f16 || !job.architecture.has_mma()) return;
  for (MmaConfig config : configs) {
    // Without asynchronous copies, further stages hide nothing.
    if (!job.architecture.has_async_copies()) config.stages = 2;
    while (config.stages > 2 && config.shared_bytes() > job.architecture.shared_bytes_per_block) --config.stages;
    const int threads_per_row = config.tile.depth / product->read_width();
    const int reads = std::max(config.tile.rows, config.tile.columns) * threads_per_row / config.threads();
    if (config.shared_bytes() > job.architecture.shared_bytes_per_block || threads_per_row > config.threads() ||
        reads > 8)
      continue;
    candidates.push_back(
        {text("mma {}, {} warps, {} stages", config.tile, config.threads() / 32, config.stages),
         estimate(job, *product, config),
         {},
         [&job, product, config](Indices indices) { return write_mma(job, *product, config, indices); },
         true});
  }
}

}  // namespace ingot::cuda
