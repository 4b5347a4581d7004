#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/gemm/problem.hpp"
#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {
namespace {

/// Each row is a tile's M, N and K, the warps along those, and the stages. K is for 16-bit operands, and others take as
/// many bytes.
// clang-format off
constexpr kernels::GemmConfig multistage_tiles[] = {
    {128, 256,  64, 2, 4, 1, 4}, {128, 192,  64, 2, 4, 1, 4}, { 64,  48, 128, 4, 1, 2, 4}, {128, 256,  32, 2, 4, 1, 3},
    {256, 128,  32, 4, 2, 1, 3}, {128, 128,  64, 2, 2, 1, 3}, {256, 128,  64, 4, 2, 1, 4}, {128,  64,  64, 2, 2, 1, 3},
    { 64,  64,  64, 2, 2, 2, 6}, {128, 128,  32, 2, 2, 1, 4}, {128, 128,  32, 2, 4, 1, 3}, {256,  64,  32, 4, 1, 1, 3},
    {128,  64,  32, 2, 2, 1, 4}, { 64, 128,  32, 2, 2, 1, 4}, { 64,  64,  64, 2, 2, 1, 4}, { 64,  64,  32, 2, 2, 1, 3},
    {128,  32,  32, 4, 1, 1, 3}, {128,  16,  32, 4, 1, 1, 3}, { 64,  32,  16, 4, 1, 1, 3}, { 64,  32, 128, 2, 1, 4, 4},
    { 32,  64, 128, 1, 2, 4, 4}, { 32,  32,  64, 2, 1, 2, 4}, { 32,  32, 128, 1, 1, 4, 6}, { 32,  32, 256, 1, 1, 8, 3},
    { 16,  32, 256, 1, 1, 8, 4}, { 32,  16, 256, 1, 1, 8, 4}, { 16,  16, 512, 1, 1, 8, 3}, { 16,  16,  64, 1, 1, 4, 4},
};
// clang-format on

struct MultistageChoice {
  kernels::GemmConfig config;
  /// It multiplies FP32 exactly, without tensor cores.
  bool uses_fma = false;

  int accumulators() const { return config.warp_m() * config.warp_n() / 32; }
  int shared_bytes() const { return config.shared_storage().bytes; }
  /// A second block hides the first one's prologue and epilogue.
  int blocks_per_multiprocessor(const Architecture& gpu) const {
    const int registers = (uses_fma ? 110 : 70) + accumulators() * 7 / 5;
    const int by_memory = gpu.shared_bytes / (shared_bytes() + reserved_shared_bytes);
    return std::clamp(std::min(by_memory, 65536 / (registers * config.threads())), 1, 4);
  }
  std::string name() const {
    return text("{} {}x{}x{}, {} warps, {} stages", uses_fma ? "fma" : "mma", config.tile_m, config.tile_n,
                config.tile_k, config.threads() / 32, config.stages);
  }
};

Program write_multistage(const Job& job, const GemmProblem& problem, const MultistageChoice& choice, Indices indices) {
  kernels::GemmConfig config = choice.config;
  config.store_width = common_width({problem.n}, config.warps_k > 1 ? 4 : 8);
  config.b_is_fixed = job.is_fixed(problem.b.base);
  KernelSource source(job, choice.name(), indices);
  write_gemm_problem(source, problem, config);
  write_bias_prefetch(source, "prefetch_bias", *job.anchor);
  write_epilogue_prefetch(source);
  source.instantiate(
      "gemm/multistage.cuh",
      text("MultistageGemm<config, TileScheduler<config>, CpAsyncLoader<config, Problem>, {}, StagedEpilogue<config>>",
           choice.uses_fma ? "FmaMma<config>" : "TensorCoreMma<config, Problem::Element>"),
      config);
  return source.finish(problem.tiles(config),
                       {config.threads(), choice.shared_bytes(), choice.blocks_per_multiprocessor(job.architecture)});
}

double estimate_multistage(const Job& job, const GemmProblem& problem, const MultistageChoice& choice) {
  const kernels::GemmConfig& config = choice.config;
  // These are the cycles that each resource needs for two bytes of K. The slowest hides most of the others.
  const double mma = config.tile_m * config.tile_n / (choice.uses_fma ? 230.0 : 1300.0);
  const double shared_memory =
      (config.tile_m * config.warps_n + config.tile_n * config.warps_m) / (choice.uses_fma ? 14.0 : 64.0);
  const double loads = (config.tile_m + config.tile_n) / (1.25 * config.load_width * config.operand_bytes);
  const double k_tile_cycles = config.tile_k * config.operand_bytes / 2.0 *
                               (std::max({mma, shared_memory, loads}) + 0.2 * (mma + shared_memory + loads));

  constexpr double launch_cycles = 3000, prologue_cycles = 1500, load_latency_cycles = 500, barrier_cycles = 60;
  const auto k_tiles = static_cast<double>(divide_up(job.likely(problem.k), config.tile_k));
  const double epilogue_cycles = config.tile_m * config.tile_n * config.warps_k / 12.0;
  const double exposed = (epilogue_cycles + prologue_cycles) / choice.blocks_per_multiprocessor(job.architecture);
  const double latency = launch_cycles + k_tiles * (barrier_cycles + load_latency_cycles / (config.stages - 1));
  return wave_microseconds(job, job.likely(problem.tiles(config)),
                           microseconds_of(job, k_tiles * k_tile_cycles + exposed), microseconds_of(job, latency)) +
         0.7 * memory_microseconds(job);
}

/// Suits a tile to the operands and the GPU, and returns whether its stages and its addresses fit.
bool complete(MultistageChoice& choice, const GemmProblem& problem, const Architecture& gpu) {
  kernels::GemmConfig& config = choice.config;
  config.operand_bytes = bytes_of(problem.dtype);
  config.tile_k = config.tile_k * 2 / config.operand_bytes;
  config.load_width = problem.load_width();
  // Without asynchronous copies, further stages hide nothing.
  if (!gpu.features().cp_async) config.stages = 2;
  while (config.stages > 2 && choice.shared_bytes() > gpu.shared_bytes_per_block) --config.stages;
  const int threads_per_row = config.tile_k / config.load_width;
  const int accesses = std::max(config.tile_m, config.tile_n) * threads_per_row / config.threads();
  return choice.shared_bytes() <= gpu.shared_bytes_per_block && threads_per_row <= config.threads() &&
         accesses <= (config.operand_bytes * config.load_width == 1 ? 16 : 8) &&
         (!choice.uses_fma || choice.accumulators() <= 64);
}

}  // namespace

void propose_multistage_gemm(const Job& job, Candidates& candidates) {
  const std::optional<GemmProblem> problem = GemmProblem::of(job);
  if (!problem) return;
  // Copies in flight and sliced-K serve exact FP32 too, above all where there are few tiles.
  const bool uses_fma = !runs_on_tensor_cores(*job.anchor, job.architecture);
  if (uses_fma && (problem->dtype != DType::f32 || !job.architecture.features().cp_async)) return;
  for (const kernels::GemmConfig& tile : multistage_tiles) {
    MultistageChoice choice = {tile, uses_fma};
    if (!complete(choice, *problem, job.architecture)) continue;
    candidates.push_back(
        {.name = choice.name(),
         .microseconds = estimate_multistage(job, *problem, choice),
         .write = [&job, problem, choice](Indices indices) { return write_multistage(job, *problem, choice, indices); },
         .universal = true,
         .shortlist_size = 8});
  }
}

}  // namespace ingot::cuda
