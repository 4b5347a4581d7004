#include <algorithm>

#include "cuda/tactics/product.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

constexpr int fma_threads = 256;

Program write_fma(const Job& job, const Product& product, const TileShape& tile, Indices indices) {
  KernelSource source(job, "gemm_fma", indices);
  tile.write(source);
  write_operands(source, product, std::min(product.read_width(), 4),
                 common_width({product.columns}, std::min(tile.columns / 16, 4)));
  return source.finish(tile.count(product), {fma_threads, 0, bytes_of(product.dtype) > 4 ? 1 : 2});
}

double estimate(const Job& job, const Product& product, const TileShape& tile) {
  const auto steps = static_cast<double>(divide_up(job.likely(product.depth), tile.depth));
  const double arithmetic = tile.rows * tile.columns / 110.0;
  const double shared_reads = 8 + (tile.rows + tile.columns) / 4.0;
  const double step = tile.depth * std::max(arithmetic, shared_reads) / cycles_per_microsecond;
  return wave_microseconds(job, job.likely(tile.count(product)), steps * step, 2 + 0.25 * steps) +
         memory_microseconds(job);
}

}  // namespace

void propose_gemm_fma(const Job& job, Candidates& candidates) {
  const std::optional<Product> product = Product::of(job);
  // Where there are tensor cores for the job, the mma.sync family takes every size.
  if (!product || runs_on_tensor_cores(*job.anchor, job.architecture)) return;
  for (const TileShape tile :
       {TileShape{128, 128, 16}, {128, 64, 16}, {64, 64, 16}, {128, 16, 16}, {32, 32, 32}, {16, 16, 64}}) {
    if (bytes_of(product->dtype) > 4 && tile.rows * tile.columns > 64 * 64) continue;
    candidates.push_back({text("fma {}", tile),
                          estimate(job, *product, tile),
                          {},
                          [&job, product, tile](Indices indices) { return write_fma(job, *product, tile, indices); },
                          true});
    candidates.back().field = 8;
  }
}

}  // namespace ingot::cuda
