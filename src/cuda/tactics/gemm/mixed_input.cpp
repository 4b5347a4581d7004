#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/gemv.hpp"
#include "cuda/tactics/packed_weights.hpp"
#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {
namespace {

using kernels::MixedInputConfig;

std::string mixed_input_name(const MixedInputConfig& config) {
  return text("{} {}x{}x{}, sliced-K {}", config.routed_rows > 0 ? "grouped" : "mixed-input", config.tile_m,
              config.tile_n(), config.tile_k(), config.warps_k);
}

Dim mixed_input_blocks(const Node& node, const MixedInputConfig& config) {
  return (is_grouped(node) ? node.inputs[2].size(0) : ceil_div(rows_of(node), config.tile_m)) *
         ceil_div(node.result().size(-1), config.tile_n());
}

Program write_mixed_input(const Job& job, const MixedInputConfig& config, Indices indices) {
  const Node& anchor = *job.anchor;
  KernelSource source(job, mixed_input_name(config), indices);
  source.size("m", rows_of(anchor));
  source.size("n", anchor.result().size(-1));
  source.size("rows_per_input", is_grouped(anchor) && anchor.inputs[0].size(1) == 1 ? anchor.result().size(1) : 1);
  if (is_grouped(anchor)) source.size("expert_count", anchor.inputs[2].size(0));
  source.reads("input", job.view(0));
  write_weights(source, {&anchor});
  write_outputs(source);
  write_epilogue(source, config.store_width);
  source.instantiate("gemv/mixed_input_gemm.cuh",
                     text("MixedInputGemm<config, Problem, {}<config, Problem>>",
                          is_grouped(anchor) ? "RowsOfExpert" : "ConsecutiveRows"),
                     config);
  return source.finish(mixed_input_blocks(anchor, config), {config.threads(), config.shared_storage().bytes});
}

/// `rows` is the number that one block takes in all.
double estimate_mixed_input(const Job& job, const MixedInputConfig& config, int64_t rows) {
  constexpr double l2_bytes_per_cycle = 30, round_trip_cycles = 1000;
  const int warps = config.threads() / 32;
  // For each weight of a step, a warp issues 2.5 instructions to decode it, and one MMA of 16 cycles for 8 of them.
  const double warp_cycles = 4 * config.packing.chunk_k() * (2.5 + 2 * config.tile_m / 8.0);
  const double busy = std::max(warp_cycles * warps / 4, 2 * config.tile_m * config.tile_k() / l2_bytes_per_cycle);
  const auto steps = static_cast<double>(config.steps() * divide_up(rows, config.tile_m));
  const double time =
      wave_microseconds(job, job.likely(mixed_input_blocks(*job.anchor, config)), microseconds_of(job, steps * busy),
                        2 + microseconds_of(job, steps * std::max(round_trip_cycles - busy, 0.0)));
  return std::max(time, memory_microseconds(job)) + 0.1 * time;
}

}  // namespace

void propose_mixed_input_gemm(const Job& job, Candidates& candidates) {
  if (job.anchor == nullptr || packing_of(*job.anchor).bits == 16 || !has_gemv_kernel(*job.anchor, job.architecture))
    return;
  const Node& anchor = *job.anchor;
  const bool grouped = is_grouped(anchor);
  // Some experts get more than their share.
  const int64_t rows =
      grouped ? 3 * job.likely(rows_of(anchor)) / (2 * std::max<int64_t>(job.likely(anchor.inputs[2].size(0)), 1))
              : job.likely(rows_of(anchor));
  if (suits_gemv(job)) return;
  MixedInputConfig config = {.k = static_cast<int>(anchor.inputs[0].size(-1).constant()),
                             .packing = packing_of(anchor),
                             .store_width = common_width({anchor.result().size(-1)}, 4),
                             .routed_rows = grouped ? 8192 : 0};
  for (config.tile_m = 16; config.tile_m <= 64 && config.tile_m < std::max<int64_t>(2 * rows, 17); config.tile_m *= 2) {
    for (const auto& warps : {std::pair(1, 4), {1, 8}, {2, 2}, {2, 4}, {4, 1}, {4, 2}, {8, 1}}) {
      std::tie(config.warps_n, config.warps_k) = warps;
      if (config.shared_storage().bytes > job.architecture.shared_bytes_per_block) continue;
      candidates.push_back(
          {.name = mixed_input_name(config),
           .microseconds = estimate_mixed_input(job, config, grouped ? std::max<int64_t>(rows, 1) : 1),
           .write = [&job, config](Indices indices) { return write_mixed_input(job, config, indices); },
           .universal = true,
           // The tuner's noise would route no rows to most experts.
           .shortlist_size = grouped ? 1U : 6U});
    }
  }
}

}  // namespace ingot::cuda
