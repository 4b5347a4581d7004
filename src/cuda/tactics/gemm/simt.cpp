#include <algorithm>

#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/gemm/problem.hpp"
#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {
namespace {

std::string simt_name(const kernels::GemmConfig& config) {
  return text("simt {}x{}x{}", config.tile_m, config.tile_n, config.tile_k);
}

Program write_simt(const Job& job, const GemmProblem& problem, kernels::GemmConfig config, Indices indices) {
  KernelSource source(job, simt_name(config), indices);
  config.load_width = std::min(problem.load_width(), 4);
  config.store_width = common_width({problem.n}, std::min(config.tile_n / 16, 4));
  write_gemm_problem(source, problem, config);
  source.instantiate("gemm/simt.cuh", "SimtGemm<config, TileScheduler<config>, OperandIterator<config, Problem>>",
                     config);
  return source.finish(problem.tiles(config), {config.threads(), 0, bytes_of(problem.dtype) > 4 ? 1 : 2});
}

double estimate_simt(const Job& job, const GemmProblem& problem, const kernels::GemmConfig& config) {
  constexpr double fmas_per_cycle = 110;  // The peak is 128.
  const auto k_tiles = static_cast<double>(divide_up(job.likely(problem.k), config.tile_k));
  const double fma_cycles = config.tile_m * config.tile_n / fmas_per_cycle;
  const double shared_memory_cycles = 8 + (config.tile_m + config.tile_n) / 4.0;
  const double busy = microseconds_of(job, k_tiles * config.tile_k * std::max(fma_cycles, shared_memory_cycles));
  const double latency = 2 + 0.25 * k_tiles;
  return wave_microseconds(job, job.likely(problem.tiles(config)), busy, latency) + memory_microseconds(job);
}

}  // namespace

void propose_simt_gemm(const Job& job, Candidates& candidates) {
  const std::optional<GemmProblem> problem = GemmProblem::of(job);
  // Where there are tensor cores for the job, the multistage kernel takes every size.
  if (!problem || runs_on_tensor_cores(*job.anchor, job.architecture)) return;
  for (const kernels::GemmConfig& config :
       {kernels::GemmConfig{128, 128, 16}, {128, 64, 16}, {64, 64, 16}, {128, 16, 16}, {32, 32, 32}, {16, 16, 64}}) {
    if (bytes_of(problem->dtype) > 4 && config.tile_m * config.tile_n > 64 * 64) continue;
    candidates.push_back(
        {.name = simt_name(config),
         .microseconds = estimate_simt(job, *problem, config),
         .write = [&job, problem, config](Indices indices) { return write_simt(job, *problem, config, indices); },
         .universal = true,
         .shortlist_size = 8});
  }
}

}  // namespace ingot::cuda
