// Lists and ranks the configurations of `WarpSpecializedGemm`.
#include "cuda/tactics/gemm/warp_specialized.hpp"

#include <bit>
#include <cmath>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"

namespace ingot::cuda {
namespace {

using kernels::TmaGemmConfig;

/// Where all its products have one sign, an FP8 sum on the tensor cores falls short by 1.4% at this K, a quarter of
/// what rounding one number to FP8 may cost, and further in proportion.
constexpr int fp8_promotion_k = 1024;

/// Stages the output and one source if TMA can move them. They share a tile, so their elements must be of one size.
void choose_staging(const Job& job, const GemmProblem& gemm, TmaGemmChoice& choice) {
  const auto can_stage = [&](DType dtype) {
    return (is_quantized(dtype) || (is_float(dtype) && bits_of(dtype) == 16)) &&
           gemm.n.is_multiple_of(16 / bytes_of(dtype));
  };
  kernels::StagingConfig& staging = choice.config.staging;
  staging.output = job.outputs().size() == 1 && can_stage(job.output().dtype());
  if (staging.output) staging.element_bytes = bytes_of(job.output().dtype());
  if (choice.config.gated) return;
  for (const Value value : aligned_values(job)) {
    if (!value.as<ops::Input>() || !can_stage(value.dtype())) continue;
    if (staging.output && bytes_of(value.dtype()) != staging.element_bytes) continue;
    choice.source = value;
    staging = {true, staging.output, bytes_of(value.dtype())};
    return;
  }
}

/// The likely sizes of a job, and what it costs whatever the configuration.
struct Workload {
  int64_t m;
  int64_t n;
  int64_t total_k_tiles;
  int multiprocessors;
  double memory_cycles;
  double instructions_per_output;
  /// Whether N and K are the same at every size.
  bool has_constant_b;

  int64_t blocks(const TmaGemmConfig& config) const {
    return divide_up(m, int64_t{config.tile_m()} * config.cluster_m()) * divide_up(n, config.tile_n) * config.cluster();
  }
  int64_t waves(const TmaGemmConfig& config) const { return divide_up(blocks(config), multiprocessors); }
  int64_t k_tiles(const TmaGemmConfig& config) const {
    return divide_up(total_k_tiles / config.halo.taps, config.split_k);
  }
};

double epilogue_instructions(const Job& job) {
  double instructions = is_quantized_gemm(*job.anchor) ? 4 : 2.5;
  for (const Node& node : job.body.nodes()) {
    const auto* op = node.op.as<ops::Elementwise>();
    // Rounding comes with the conversion to 8 bits, and a unary function is mostly a transcendental one.
    if (op != nullptr && op->function != Function::round) instructions += arity(op->function) == 1 ? 9 : 1.2;
  }
  return instructions;
}

/// Gives the time of several things that overlap. The longest counts most, but none hides the others wholly.
double overlapped(double first, double second, double third = 0) {
  return std::cbrt(first * first * first + second * second * second + third * third * third);
}

/// Gives the cycles of one K tile, when `active` multiprocessors each hold `resident` blocks.
double k_tile_cycles(const TmaGemmConfig& config, double active, double resident, bool reuses_stages) {
  // An MMA of 64 rows and 32 bytes of K takes N / 2 cycles at the H100's peak. A narrow one waits for shared memory.
  const double mmas = config.halo.taps * config.tile_m() * config.row_bytes() / 2048.0;
  const double tensor_cores = mmas * std::max(config.tile_n / 2.0, 20 + config.tile_n / 3.2);
  // No other warpgroup fills the gap while a lone one turns to the next stage.
  const double gap = config.warpgroups == 1 ? 35 / resident : 0;
  // The L2 cache gives this many bytes a cycle, to one multiprocessor and to all.
  const double l2_bytes_per_cycle = std::min(80.0, 7000 / active);
  const double b_share = config.resident_k_tiles > 0 ? 0 : config.multicast ? 0.6 : 1;
  const double loads = (config.a_bytes() + config.b_bytes() * b_share) / l2_bytes_per_cycle;
  // A stage is free again only once the next has been multiplied.
  constexpr double load_latency = 1100;
  const double waiting = reuses_stages ? (load_latency + 0.6 * tensor_cores) / (config.stages - 1) / resident : 0;
  return overlapped(tensor_cores + gap, loads, waiting);
}

double epilogue_cycles(const Workload& work, const TmaGemmConfig& config) {
  const double direct_store_penalty = config.staging.output ? 1 : 5;
  const double instructions = config.accumulators() * work.instructions_per_output * config.warpgroups / config.split_k;
  return 400 + 2.5 * instructions * direct_store_penalty;
}

/// Gives the cycles that a launch takes whatever its number of tiles.
double fixed_cycles(const TmaGemmConfig& config) {
  const double reduction = config.split_k > 1 ? 250 * config.split_k + config.partials_bytes() / 9.0 : 0;
  return reduction + (config.multicast ? 5000 : 0) + (config.staging.output ? 500 : 0);
}

double estimate_cycles(const Architecture& gpu, const Workload& work, const TmaGemmChoice& choice) {
  const TmaGemmConfig& config = choice.config;
  const auto waves = static_cast<double>(work.waves(config));
  const auto active = static_cast<double>(std::min<int64_t>(work.blocks(config), work.multiprocessors));
  const double resident = std::min<double>(choice.blocks_per_multiprocessor, waves);
  const double main_loop = static_cast<double>(work.k_tiles(config)) *
                           k_tile_cycles(config, active, resident, work.k_tiles(config) > config.stages);
  const double epilogue = epilogue_cycles(work, config);
  // Tiles that are in flight together hide one another's epilogues.
  const double in_flight = std::min(config.tiles_in_flight() * resident, waves);
  const double whole_tile = main_loop + epilogue + (config.staging.source ? 500 : 0);
  double busy = waves * (330 + std::max(main_loop, whole_tile / in_flight));
  // A grid that fills over half the GPU gets in its neighbour's way. Either that cannot start early, for want of shared
  // memory, or its early blocks leave this one's to double up on the other multiprocessors.
  if (2 * active > work.multiprocessors) {
    const bool leaves_room = 2 * resident * (choice.shared_bytes() + reserved_shared_bytes) <= gpu.shared_bytes;
    busy += !leaves_room ? 700 : waves == 1 ? 0.25 * busy : 0;
  }
  constexpr double launch = 1200;
  return launch + overlapped(busy + (in_flight > 1 ? epilogue : 0) + fixed_cycles(config), work.memory_cycles);
}

bool has_registers(const TmaGemmChoice& choice) {
  if (choice.config.reallocates_registers()) return choice.blocks_per_multiprocessor == 1;
  const int warps_per_scheduler = kernels::ceil_div(choice.config.threads() / 32 * choice.blocks_per_multiprocessor, 4);
  return choice.config.accumulator_registers() + 44 <= std::min(512 / warps_per_scheduler / 8 * 8, 248);
}

/// Whether the schedule could pay for so many tiles.
bool suits(const Workload& work, const TmaGemmChoice& choice) {
  const TmaGemmConfig& config = choice.config;
  const int64_t waves = work.waves(config);
  const int resident = choice.blocks_per_multiprocessor;
  // A cluster lies within one GPC, so large ones cannot fill every multiprocessor.
  const double room = work.multiprocessors * resident * (config.split_k > 2 && work.multiprocessors > 8 ? 0.86 : 1);
  if (config.split_k > 1 && (config.ping_pong || config.mmas_m > 1 || waves > 2 || work.k_tiles(config) < 2 ||
                             static_cast<double>(work.blocks(config)) > room)) {
    return false;
  }
  if (config.multicast && (waves < 2 || config.tile_n < 128 || resident > 2)) return false;
  if (config.ping_pong && resident > 2) return false;
  return waves >= int64_t{config.tiles_in_flight()} * resident || (!config.ping_pong && resident <= 2);
}

/// Whether B could stay in shared memory: each block must come back to the same columns, and often.
bool may_keep_b(const Workload& work, const TmaGemmChoice& choice) {
  const TmaGemmConfig& config = choice.config;
  const int blocks = work.multiprocessors * choice.blocks_per_multiprocessor;
  return work.has_constant_b && config.cluster() == 1 && config.group_m == 1 && config.promotion_interval == 0 &&
         blocks % divide_up(work.n, config.tile_n) == 0 && work.blocks(config) >= 3 * blocks &&
         work.k_tiles(config) <= 16;
}

/// Gives a configuration as many stages as fit and help, and returns whether it is worth listing.
bool choose_stages(const Architecture& gpu, const Workload& work, TmaGemmChoice& choice) {
  TmaGemmConfig& config = choice.config;
  const auto room = [&](int blocks) {
    return std::min(gpu.shared_bytes / blocks - reserved_shared_bytes, gpu.shared_bytes_per_block);
  };
  const int64_t loads = work.k_tiles(config) * divide_up(work.waves(config), choice.blocks_per_multiprocessor);
  const auto fit_stages = [&](TmaGemmConfig& fitted) {
    fitted.stages = static_cast<int>(std::clamp<int64_t>(loads, 2, 8));
    while (fitted.stages >= 2 && fitted.shared_storage().bytes > room(choice.blocks_per_multiprocessor))
      --fitted.stages;
  };
  fit_stages(config);
  if (may_keep_b(work, choice)) {
    TmaGemmConfig resident = config;
    resident.resident_k_tiles = static_cast<int>(work.k_tiles(config));
    fit_stages(resident);
    if (resident.stages >= std::max(std::min(config.stages, 4), 2)) config = resident;
  }
  // A second pass of the epilogue waits for the first one's stores, which only a long main loop makes up for.
  if (config.stages <= 3 && config.split_k == 1 && config.next_n == 0 && config.subtiles() > 1 &&
      work.k_tiles(config) >= 24) {
    TmaGemmConfig in_two_passes = config;
    in_two_passes.staging.passes = 2;
    fit_stages(in_two_passes);
    if (in_two_passes.stages > config.stages) config = in_two_passes;
  }
  // A small block that leaves half the room free is listed once, as one of two.
  const bool is_listed_twice =
      choice.blocks_per_multiprocessor == 1 && choice.shared_bytes() <= room(2) && config.accumulators() <= 32;
  return config.stages >= 2 && !is_listed_twice;
}

std::vector<TmaGemmConfig> tile_shapes(const Workload& work, TmaGemmConfig config) {
  std::vector<TmaGemmConfig> shapes;
  for (const auto& schedule :
       {std::tuple(false, 1, 1), {false, 2, 1}, {false, 2, 2}, {true, 1, 1}, {true, 1, 2}, {false, 3, 1}}) {
    std::tie(config.ping_pong, config.warpgroups, config.mmas_m) = schedule;
    for (config.tile_n = 16; config.tile_n <= 256; config.tile_n += 16) {
      // Powers of two and multiples of 96 serve any N, and so let layers share kernels. Any other must waste nothing.
      const int n = config.tile_n;
      const bool is_common = std::has_single_bit(static_cast<unsigned>(n)) || n % 96 == 0;
      if ((!is_common && work.n % n != 0) || (n > 16 && n >= 2 * work.n)) continue;
      if (config.accumulators() <= 128 && (config.tile_m() == 64 || config.tile_m() < 2 * work.m))
        shapes.push_back(config);
    }
  }
  return shapes;
}

std::vector<TmaGemmConfig> with_halo_tiles(const std::vector<TmaGemmConfig>& plain, const TmaProblem& problem) {
  std::vector<TmaGemmConfig> shapes = plain;
  for (TmaGemmConfig config : plain) {
    if (!problem.suits_halo_tiles() || config.tile_n > 128) continue;
    for (const int width : {8, 16}) {
      config.halo = {width, static_cast<int>(problem.window.taps[1]),
                     width * static_cast<int>(problem.window.dilations[1])};
      shapes.push_back(config);
    }
  }
  return shapes;
}

/// Whether the staging tile holds whole rows of the output, swizzled as the next GEMM needs them.
bool stages_whole_rows(const TmaGemmConfig& config, const TmaProblem& problem) {
  return problem.n == config.tile_n && config.subtile_n() * config.operand_bytes == 128 && config.mmas_m == 1 &&
         config.cluster() == 1 && config.halo.width == 0 && config.staging.output;
}

bool is_valid(const TmaGemmConfig& config, const TmaProblem& problem) {
  if (config.promotion_interval > 0 && config.accumulator_registers() > 192) return false;
  if (config.output_n() % 16 != 0) return false;
  if (config.halo.width > 0 && (config.multicast || !config.staging.output)) return false;
  if (problem.is_grouped() && !problem.gemm.n.is_multiple_of(config.tile_n)) return false;
  return config.next_n == 0 || stages_whole_rows(config, problem);
}

/// A B that stays in the L2 cache needs no groups. Otherwise they make each wave about square, in a power of two that
/// layers can share.
int group_m_for(const Job& job, const Workload& work, const TmaGemmConfig& config) {
  const int64_t b_bytes = work.n * work.total_k_tiles * config.row_bytes();
  if (b_bytes <= job.architecture.rates.l2_bytes / 4 || work.waves(config) < 2) return 1;
  const double rows = std::sqrt(work.multiprocessors * config.tile_m() * config.tile_n);
  return static_cast<int>(
      std::bit_ceil(std::max<uint64_t>(std::llround(0.75 * rows / config.tile_m() / config.cluster_m()), 1)));
}

int tile_k_for(const Job& job, const TmaProblem& problem) {
  // Past the end of a part TMA gives zeros, but past the end of a group it gives the next group.
  const int swizzle_span = 128 / bytes_of(problem.gemm.dtype);
  if (problem.is_grouped()) return common_width(problem.channels, swizzle_span);
  const int64_t widest = std::ranges::max(evaluate(problem.channels, job.hint));
  return widest <= swizzle_span / 4 ? swizzle_span / 4 : widest <= swizzle_span / 2 ? swizzle_span / 2 : swizzle_span;
}

}  // namespace

void propose_warp_specialized_gemm(const Job& job, Candidates& candidates) {
  propose_warp_specialized(job, {}, candidates);
}

void propose_warp_specialized(const Job& job, const PartnerGemm& partner, Candidates& candidates) {
  const std::optional<TmaProblem> found = job.architecture.features().wgmma ? TmaProblem::of(job) : std::nullopt;
  if (!found) return;
  const auto problem = std::make_shared<TmaProblem>(*found);
  const GemmProblem& gemm = problem->gemm;
  TmaGemmChoice choice = {{.tile_k = tile_k_for(job, *problem), .operand_bytes = bytes_of(gemm.dtype)}};
  TmaGemmConfig& config = choice.config;
  if (partner.next != nullptr) config.next_n = static_cast<int>(partner.next->anchor->result().size(-1).constant());
  config.gated = partner.gate != nullptr;
  choice.source = partner.gate_result;
  choose_staging(job, gemm, choice);
  Workload work = {job.likely(gemm.m),
                   job.likely(problem->n) * (config.gated ? 2 : 1),
                   job.likely(problem->k_tiles(config.tile_k)),
                   job.architecture.multiprocessors,
                   memory_microseconds(job) * job.architecture.rates.cycles_per_microsecond,
                   config.gated ? (epilogue_instructions(job) + epilogue_instructions(*partner.gate)) / 2
                                : epilogue_instructions(job),
                   problem->n.is_constant() && problem->k_tiles(config.tile_k).is_constant()};
  if (work.m == 0 || work.n == 0 || config.row_bytes() < 32) return;

  const auto add = [&](TmaGemmChoice one) {
    if (!is_valid(one.config, *problem) || !suits(work, one) || !has_registers(one) ||
        !choose_stages(job.architecture, work, one))
      return;
    std::vector<Condition> guards = problem->guards;
    guards.push_back(at_most(one.config.split_k * one.config.halo.taps, problem->k_tiles(one.config.tile_k)));
    const double microseconds = microseconds_of(job, estimate_cycles(job.architecture, work, one));
    // Large problems have the most to gain from a long shortlist, and share their kernels the most.
    candidates.push_back({.name = one.name(),
                          .microseconds = microseconds,
                          .guards = std::move(guards),
                          .write = [&job, partner, problem,
                                    one](Indices) { return write_warp_specialized(job, *problem, one, partner); },
                          .shortlist_size = microseconds > 20 ? 18U : 12U});
  };
  const bool promotes = gemm.dtype == DType::f8e4m3 && !known_at_most(gemm.k, fp8_promotion_k);
  for (const TmaGemmConfig& shape : with_halo_tiles(tile_shapes(work, config), *problem)) {
    config = shape;
    if (promotes) config.promotion_interval = std::max(fp8_promotion_k / (config.tile_k * config.halo.taps), 1);
    work.m = job.likely(choice.scheduled_rows(*problem));
    for (const auto& cluster : {std::pair(false, 1),
                                {true, 1},
                                {false, 2},
                                {false, 3},
                                {false, 4},
                                {false, 5},
                                {false, 6},
                                {false, 7},
                                {false, 8}}) {
      std::tie(config.multicast, config.split_k) = cluster;
      config.group_m = group_m_for(job, work, config);
      for (choice.blocks_per_multiprocessor = 1; choice.blocks_per_multiprocessor <= 4;
           ++choice.blocks_per_multiprocessor) {
        add(choice);
        // A small tile may leave sooner straight from its registers.
        TmaGemmChoice direct = choice;
        direct.config.staging.output = false;
        if (config.staging.output && config.accumulators() <= 32 && work.waves(config) <= 2) add(direct);
      }
    }
  }
}

}  // namespace ingot::cuda
