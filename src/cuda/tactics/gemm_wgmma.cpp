// Lists and ranks the configurations of gemm_wgmma.cuh.
#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/tactic.hpp"
#include "cuda/tactics/wgmma_config.hpp"
#include "graph/integer.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

/// Where all its products have one sign, an FP8 sum on the tensor cores falls short by 1.4% at this depth, a quarter of
/// what rounding one number to FP8 may cost, and further in proportion.
constexpr int deepest_fp8_sum = 1024;

Passing passing_for(const Job& job, const Product& product) {
  const auto can_pass = [&](DType dtype) {
    return (is_quantized(dtype) || (is_float(dtype) && bits_of(dtype) == 16)) &&
           product.columns.is_multiple_of(16 / bytes_of(dtype));
  };
  const DType output = job.output().dtype();
  Passing passing = {.output = can_pass(output), .dtype = can_pass(output) ? output : DType::f16};
  for (const Value value : aligned_values(job)) {
    if (!value.as<ops::Input>() || !can_pass(value.dtype())) continue;
    if (!passing.output) return {value, false, value.dtype()};
    if (bits_of(value.dtype()) == bits_of(output)) return {value, true, output};
  }
  return passing;
}

/// The likely sizes of a job, and what it costs whatever the configuration.
struct Workload {
  int64_t rows;
  int64_t columns;
  int tile_depth;
  int operand_bytes;
  int64_t total_steps;
  int multiprocessors;
  double memory_cycles;
  /// Instructions for each result.
  double epilogue;

  int64_t blocks(const WgmmaConfig& config) const {
    return divide_up(rows, int64_t{config.rows()} * config.pair) * divide_up(columns, config.columns) *
           config.cluster();
  }
  int64_t steps(const WgmmaConfig& config) const { return divide_up(total_steps / config.shared_taps, config.split); }
};

double epilogue_instructions(const Job& job) {
  double instructions = is_quantized_gemm(*job.anchor) ? 4 : 2.5;
  for (const Node& node : job.body.nodes()) {
    const auto* op = node.op.as<ops::Elementwise>();
    // Rounding comes with the conversion to bytes.
    if (op != nullptr && op->function != Function::round) instructions += arity(op->function) == 1 ? 9 : 1.2;
  }
  return instructions;
}

double estimate(const Workload& work, const WgmmaConfig& config) {
  const int64_t blocks = work.blocks(config);
  const auto rounds = static_cast<double>(divide_up(blocks, work.multiprocessors));
  const auto active = static_cast<double>(std::min<int64_t>(blocks, work.multiprocessors));
  const double resident = std::min<double>(config.per_multiprocessor, rounds);
  const auto steps = static_cast<double>(work.steps(config));

  // Narrow products wait for shared memory, not for the tensor cores.
  const double arithmetic = config.shared_taps * config.rows() * config.row_bytes() / 2048.0 *
                            std::max(config.columns / 2.0, 20 + config.columns / 3.2);
  const double loads = config.row_bytes() *
                       (config.loaded_rows() + config.shared_taps * config.columns * (config.pair > 1 ? 0.85 : 1)) /
                       std::min(60.0, 7200 / active);
  const double main_loop = steps * (std::max({arithmetic, loads, 900 / ((config.stages - 0.7) * resident)}) +
                                    0.15 * std::min(arithmetic, loads));
  const double epilogue = 400 + config.sums_per_thread() * work.epilogue * (config.groups + 0.7) *
                                    (config.passing.output || config.split > 3 ? 1 : 2.5);
  const double overlap = std::min(config.teams * resident, rounds);
  const double round = std::max(main_loop, (main_loop + epilogue + (config.passing.input ? 500 : 0)) / overlap);
  const double exchange =
      config.split > 1 ? 350 + config.rows() * config.columns * (config.split - 1) / 10.0 : 600 * (config.pair - 1);
  // The next kernel can start early only where there is room for it.
  const double crowding =
      config.shared_bytes() * resident > 114 * 1024 && active > work.multiprocessors / 2.0 ? 150 : 0;
  const double busy = rounds * round + (overlap > 1 ? epilogue : 0) + exchange + crowding;
  return (2600 + std::max(busy, work.memory_cycles) + 0.25 * std::min(busy, work.memory_cycles)) /
         cycles_per_microsecond;
}

/// Gives a configuration as many stages as fit and help, and returns whether it is worth listing.
bool complete(const Job& job, const Workload& work, WgmmaConfig& config) {
  const int64_t blocks = work.blocks(config);
  const int64_t rounds = divide_up(blocks, work.multiprocessors);
  if (config.split > 1 && (config.consumers() > 1 || rounds > 2 || work.steps(config) < 2)) return false;
  if (config.pair > 1 && (config.split > 1 || rounds < 2 || config.columns < 128 || config.per_multiprocessor > 2))
    return false;
  if (rounds < int64_t{config.teams} * config.per_multiprocessor && (config.teams > 1 || config.per_multiprocessor > 2))
    return false;
  if (config.teams > 1 && config.per_multiprocessor > 2) return false;

  // The driver keeps 1 KiB for each block.
  const Architecture& gpu = job.architecture;
  const int room = std::min(gpu.shared_bytes / config.per_multiprocessor - 1024, gpu.shared_bytes_per_block);
  const int64_t loads = work.steps(config) * divide_up(rounds, config.per_multiprocessor);
  config.stages = static_cast<int>(std::clamp<int64_t>(loads, 2, 8));
  while (config.stages >= 2 && config.shared_bytes() > room) --config.stages;
  // A block that leaves half the room free is listed once, as one of two.
  if (config.per_multiprocessor == 1 && config.shared_bytes() <= gpu.shared_bytes / 2 - 1024 &&
      config.sums_per_thread() <= 32)
    return false;
  return config.stages >= 2 && config.has_registers();
}

std::vector<WgmmaConfig> tile_choices(const Workload& work, const Passing& passing) {
  std::vector<WgmmaConfig> choices;
  for (const auto& [teams, groups, slabs] :
       {std::tuple(1, 1, 1), {1, 2, 1}, {1, 2, 2}, {2, 1, 1}, {2, 1, 2}, {1, 3, 1}}) {
    for (const int columns : {16, 32, 48, 64, 96, 128, 144, 160, 192, 256}) {
      const WgmmaConfig config = {.teams = teams,
                                  .groups = groups,
                                  .slabs = slabs,
                                  .columns = columns,
                                  .depth = work.tile_depth,
                                  .operand_bytes = work.operand_bytes,
                                  .passing = passing};
      const bool awkward = columns == 48 || columns == 144 || columns == 160;
      if ((awkward && work.columns % columns != 0) || (columns > 16 && columns >= 2 * work.columns)) continue;
      if (config.sums_per_thread() <= 128 && (config.rows() == 64 || config.rows() < 2 * work.rows))
        choices.push_back(config);
    }
  }
  return choices;
}

std::vector<WgmmaConfig> with_strips(const std::vector<WgmmaConfig>& plain, const TmaProduct& problem) {
  std::vector<WgmmaConfig> choices = plain;
  for (WgmmaConfig config : plain) {
    if (!problem.suits_strips() || config.columns > 128) continue;
    for (const int width : {8, 16}) {
      config.strip_width = width;
      config.shared_taps = static_cast<int>(problem.window.taps[1]);
      config.rows_between_taps = width * static_cast<int>(problem.window.dilations[1]);
      choices.push_back(config);
    }
  }
  return choices;
}

/// In shared memory, as the next product needs them.
bool holds_whole_rows(const WgmmaConfig& config, const TmaProduct& problem) {
  return problem.columns == config.columns && config.chunk_columns() * config.operand_bytes == 128 &&
         config.slabs == 1 && config.cluster() == 1 && config.strip_width == 0 && config.passing.output;
}

int tile_depth_for(const Job& job, const TmaProduct& problem) {
  // Past the end of a part the copy engine gives zeros, but past the end of a group it gives the next group.
  const int deepest = 128 / bytes_of(problem.product.dtype);
  if (problem.is_grouped()) return common_width(problem.channels, deepest);
  const int64_t widest = std::ranges::max(evaluate(problem.channels, job.hint));
  return widest <= deepest / 4 ? deepest / 4 : widest <= deepest / 2 ? deepest / 2 : deepest;
}

}  // namespace

void propose_gemm_wgmma(const Job& job, Candidates& candidates) { propose_wgmma(job, nullptr, candidates); }

void propose_wgmma(const Job& job, const Job* next, Candidates& candidates) {
  const std::optional<TmaProduct> found = job.architecture.has_wgmma() ? TmaProduct::of(job) : std::nullopt;
  if (!found) return;
  const auto problem = std::make_shared<TmaProduct>(*found);
  const int depth = tile_depth_for(job, *problem);
  Workload work = {job.likely(problem->product.rows),
                   job.likely(problem->columns),
                   depth,
                   bytes_of(problem->product.dtype),
                   job.likely(problem->steps(depth)),
                   job.architecture.multiprocessors,
                   memory_microseconds(job) * cycles_per_microsecond,
                   epilogue_instructions(job)};
  if (work.rows == 0 || work.columns == 0 || depth * work.operand_bytes < 32) return;

  const bool needs_spans =
      problem->product.dtype == DType::f8e4m3 && !known_at_most(problem->product.depth, deepest_fp8_sum);
  const auto add = [&](WgmmaConfig config) {
    config.span = needs_spans ? std::max(deepest_fp8_sum / (depth * config.shared_taps), 1) : 0;
    if (config.span > 0 && config.sum_registers() > 192) return;
    if (config.strip_width > 0 && (config.cluster() > 1 || !config.passing.output)) return;
    if (problem->is_grouped() && !problem->product.columns.is_multiple_of(config.columns)) return;
    if (next != nullptr) {
      if (!holds_whole_rows(config, *problem)) return;
      config.next_columns = static_cast<int>(next->anchor->result().size(-1).constant());
    }
    if (!complete(job, work, config)) return;
    std::vector<Condition> guards = problem->guards;
    guards.push_back(at_most(config.split, problem->steps(config.depth)));
    candidates.push_back({to_string(config), estimate(work, config), std::move(guards),
                          [&job, next, problem, config](Indices) { return write_wgmma(job, *problem, config, next); }});
    // Large problems have the most to gain, and share their kernels the most.
    candidates.back().field = candidates.back().microseconds > 20 ? 18 : 12;
  };
  for (WgmmaConfig config : with_strips(tile_choices(work, passing_for(job, problem->product)), *problem)) {
    work.rows = job.likely(config.total_rows(*problem));
    for (const auto& [pair, split] : {std::pair(1, 1), {2, 1}, {1, 2}, {1, 3}, {1, 4}, {1, 6}, {1, 8}}) {
      for (const int resident : {1, 2, 3, 4}) {
        config.pair = pair;
        config.split = split;
        config.per_multiprocessor = resident;
        add(config);
        // A small tile may leave sooner straight from its registers.
        WgmmaConfig direct = config;
        direct.passing.output = false;
        if (config.passing.output && config.sums_per_thread() <= 32 &&
            work.blocks(config) <= int64_t{2} * work.multiprocessors)
          add(direct);
      }
    }
  }
}

}  // namespace ingot::cuda
