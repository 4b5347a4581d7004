#include <algorithm>

#include "cuda/codegen/accessors.hpp"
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
  int operand_bytes = 2;
  /// FP32, without tensor cores.
  bool exact = false;

  int threads() const { return 32 * warps_down * warps_across * slices; }
  int sums_per_thread() const { return tile.rows * tile.columns * slices / threads(); }
  /// A second block hides the first one's start and its epilogue.
  int resident(const Architecture& gpu) const {
    const int registers = (exact ? 110 : 70) + sums_per_thread() * 7 / 5;
    return std::clamp(std::min(gpu.shared_bytes / (shared_bytes() + 1024), 65536 / (registers * threads())), 1, 4);
  }
  int shared_bytes() const {
    const int ring = stages * (tile.rows + tile.columns) * tile.depth * operand_bytes;
    return std::max(ring, slices * warps_down * 16 * (tile.columns + 8) * 4);
  }
};

/// For 16-bit operands. Wider ones take as many bytes.
constexpr MmaConfig configs[] = {
    {{128, 256, 64}, 2, 4, 1, 4}, {{128, 192, 64}, 2, 4, 1, 4}, {{64, 48, 128}, 4, 1, 2, 4},
    {{128, 256, 32}, 2, 4, 1, 3}, {{256, 128, 32}, 4, 2, 1, 3}, {{128, 128, 64}, 2, 2, 1, 3},
    {{256, 128, 64}, 4, 2, 1, 4}, {{128, 64, 64}, 2, 2, 1, 3},  {{64, 64, 64}, 2, 2, 2, 6},
    {{128, 128, 32}, 2, 2, 1, 4}, {{128, 128, 32}, 2, 4, 1, 3}, {{256, 64, 32}, 4, 1, 1, 3},
    {{128, 64, 32}, 2, 2, 1, 4},  {{64, 128, 32}, 2, 2, 1, 4},  {{64, 64, 64}, 2, 2, 1, 4},
    {{64, 64, 32}, 2, 2, 1, 3},   {{128, 32, 32}, 4, 1, 1, 3},  {{128, 16, 32}, 4, 1, 1, 3},
    {{64, 32, 16}, 4, 1, 1, 3},   {{64, 32, 128}, 2, 1, 4, 4},  {{32, 64, 128}, 1, 2, 4, 4},
    {{32, 32, 64}, 2, 1, 2, 4},   {{32, 32, 128}, 1, 1, 4, 6},  {{32, 32, 256}, 1, 1, 8, 3},
    {{16, 32, 256}, 1, 1, 8, 4},  {{32, 16, 256}, 1, 1, 8, 4},  {{16, 16, 512}, 1, 1, 8, 3},
    {{16, 16, 64}, 1, 1, 4, 4},
};

Program write_mma(const Job& job, const Product& product, const MmaConfig& config, Indices indices) {
  KernelSource source(job, "gemm_mma", indices);
  source.operand_type(product.dtype);
  config.tile.write(source);
  source.constant("warps_down", config.warps_down);
  source.constant("warps_across", config.warps_across);
  source.constant("slices", config.slices);
  source.constant("stages", config.stages);
  source.flag("b_fixed", job.is_fixed(product.b.base));
  write_operands(source, product, product.read_width(), common_width({product.columns}, config.slices > 1 ? 4 : 8));
  write_bias_prefetch(source, "prefetch_bias", *job.anchor);
  write_epilogue_prefetch(source);
  return source.finish(config.tile.count(product),
                       {config.threads(), config.shared_bytes(), config.resident(job.architecture)});
}

double estimate(const Job& job, const Product& product, const MmaConfig& config) {
  const TileShape& tile = config.tile;
  const auto steps = static_cast<double>(divide_up(job.likely(product.depth), tile.depth));
  const double arithmetic = tile.rows * tile.columns / (config.exact ? 230.0 : 1300.0);
  const double shared_reads =
      (tile.rows * config.warps_across + tile.columns * config.warps_down) / (config.exact ? 14.0 : 64.0);
  const double loads = (tile.rows + tile.columns) / (1.25 * product.read_width() * config.operand_bytes);
  const double step = tile.depth * config.operand_bytes / 2.0 *
                      (std::max({arithmetic, shared_reads, loads}) + 0.2 * (arithmetic + shared_reads + loads));
  const double epilogue = tile.rows * tile.columns * config.slices / 12.0;
  const double latency = 3000 + steps * (60 + 500.0 / (config.stages - 1));
  const double exposed = (epilogue + 1500) / config.resident(job.architecture);
  return wave_microseconds(job, job.likely(tile.count(product)), (steps * step + exposed) / cycles_per_microsecond,
                           latency / cycles_per_microsecond) +
         0.7 * memory_microseconds(job);
}

}  // namespace

void propose_gemm_mma(const Job& job, Candidates& candidates) {
  const std::optional<Product> product = Product::of(job);
  if (!product) return;
  const bool exact = !runs_on_tensor_cores(*job.anchor, job.architecture);
  // Its copies in flight and its slices serve FP32 too, above all where there are few tiles.
  if (exact && (product->dtype != DType::f32 || !job.architecture.has_async_copies())) return;
  for (MmaConfig config : configs) {
    config.operand_bytes = bytes_of(product->dtype);
    config.exact = exact;
    if (exact && config.sums_per_thread() > 64) continue;
    config.tile.depth = config.tile.depth * 2 / config.operand_bytes;
    // Without asynchronous copies, further stages hide nothing.
    if (!job.architecture.has_async_copies()) config.stages = 2;
    while (config.stages > 2 && config.shared_bytes() > job.architecture.shared_bytes_per_block) --config.stages;
    const int threads_per_row = config.tile.depth / product->read_width();
    const int reads = std::max(config.tile.rows, config.tile.columns) * threads_per_row / config.threads();
    if (config.shared_bytes() > job.architecture.shared_bytes_per_block || threads_per_row > config.threads() ||
        reads > (config.operand_bytes == 1 && product->read_width() == 1 ? 16 : 8))
      continue;
    candidates.push_back(
        {text("{} {}, {} warps, {} stages", exact ? "fma" : "mma", config.tile, config.threads() / 32, config.stages),
         estimate(job, *product, config),
         {},
         [&job, product, config](Indices indices) { return write_mma(job, *product, config, indices); },
         true});
    candidates.back().field = 8;
  }
}

}  // namespace ingot::cuda
