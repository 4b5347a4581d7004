#include "cuda/tactics/attention.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/tactic.hpp"
#include "cuda/tactics/tensor_maps.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cuda {
namespace {

using kernels::AttentionConfig;

/// With a single tile, the scores are gone before the outputs come.
int registers_for_wgmma(const AttentionConfig& config) {
  const int scores = config.tile_kv / 2, probabilities = config.tile_kv / 4, outputs = config.padded_value_size() / 2;
  return 34 + (config.stages == 1 ? std::max(scores, probabilities + outputs) : scores + probabilities + outputs);
}

int occupancy_for_wgmma(const Architecture& gpu, const AttentionConfig& config) {
  return occupancy(gpu, config.shared_storage_for_tma().bytes, config.warps,
                   kernels::round_up(registers_for_wgmma(config), 8));
}

std::string name_for_wgmma(const AttentionConfig& config) {
  return text("wgmma attention {}x{}{}{}", config.tile_q(), config.tile_kv, config.ping_pong ? ", ping-pong" : "",
              config.persistent ? ", persistent" : "");
}

Program write_with_wgmma(const Job& job, const std::vector<TensorMapRecipe>& operands, const AttentionConfig& config) {
  KernelSource source(job, name_for_wgmma(config), Indices::narrow);
  write_attention_problem(source, config);
  auto operand = operands.begin();
  for (const auto& [name, rows] : {std::pair("q", 16), {"k", config.tile_kv}, {"v", config.tile_kv}, {"output", 16}}) {
    source.tensor_map(name, with_box(*operand++, {64, 1, rows}));
  }
  source.instantiate("attention/flash_wgmma.cuh", "FlashAttention3<config, Problem>", config);
  const int resident = occupancy_for_wgmma(job.architecture, config);
  Dim blocks = attention_blocks(job, config);
  if (config.persistent) {
    source.size("query_tiles", blocks);
    blocks = min(blocks, job.architecture.multiprocessors * resident);
  }
  return source.finish(blocks, {config.threads(), config.shared_storage_for_tma().bytes, resident});
}

double estimate_with_wgmma(const Job& job, const AttentionConfig& config) {
  const double prologue_cycles = config.persistent ? 800 : 2000;
  const auto tiles = static_cast<double>(divide_up(likely_keys(job, config), config.tile_kv));
  // These are a warpgroup's cycles for one tile. The tensor cores run at their peak, and the L2 cache at 40 bytes a
  // cycle.
  const double elements = config.tile_kv * (config.padded_head_size() + config.padded_value_size());
  const double mma = elements / 32, softmax = 100 + config.tile_kv * 4.0;
  // TMA takes about 9 cycles for each row that does not end with a sector.
  const double ragged_row = config.head_size % 16 != 0 ? 9 : 0;
  const double loads = std::max(elements / 20, 2 * config.tile_kv * ragged_row);
  const int warpgroups = config.warps / 4, resident = occupancy_for_wgmma(job.architecture, config);
  const double tile =
      std::max(warpgroups * (std::max(mma, softmax) +
                             std::min(mma, softmax) / (warpgroups * resident + (config.ping_pong ? 1 : 0))),
               loads);
  return wave_microseconds(job, job.likely(attention_blocks(job, config)),
                           microseconds_of(job, tiles * tile + std::max(prologue_cycles / resident,
                                                                        2 * config.tile_q() * ragged_row)),
                           1.5 + microseconds_of(job, tiles * softmax)) +
         0.3 * memory_microseconds(job);
}

/// Tiles of queries are dealt out in turn, so they must take about the same time. Several blocks on a multiprocessor
/// hide one another's prologues anyway.
bool may_persist(const Job& job, const AttentionConfig& config) {
  return likely_keys(job, config) > 2 * config.tile_kv && !config.causal && !has_range_for_each_query(*job.anchor) &&
         config.warps > 4 && occupancy_for_wgmma(job.architecture, config) == 1 &&
         job.likely(attention_blocks(job, config)) > job.architecture.multiprocessors;
}

}  // namespace

void propose_attention_wgmma(const Job& job, Candidates& candidates) {
  const auto* op = job.anchor_as<ops::Attention>();
  if (op == nullptr || op->is_disentangled || !job.architecture.features().wgmma) return;
  std::vector<Condition> guards;
  std::vector<TensorMapRecipe> operands;
  for (const size_t position : {0, 1, 2}) {
    const View view = job.view(position);
    if (load_width(view) < 8) return;
    operands.push_back(view_recipe(job.operand_of(view.base), view, guards));
  }
  View result = View::whole(job.anchor->result());
  result.base = job.output();
  operands.push_back(view_recipe(job.output_operand(), result, guards));

  // Tiles of equal size waste the fewest keys.
  const Dim& keys = job.anchor->inputs[1].size(1);
  const int64_t sixteens = std::max<int64_t>(divide_up(job.likely(keys), 16), 1);
  std::set<int> tile_sizes;
  for (const int most : {4, 8, 11, 16})
    tile_sizes.insert(16 * static_cast<int>(divide_up(sixteens, divide_up(sixteens, most))));
  AttentionConfig config = attention_config(job);
  for (const int tile_kv : tile_sizes) {
    config.tile_kv = tile_kv;
    config.stages = known_at_most(keys, tile_kv) ? 1 : 2;
    for (config.warps = 4; config.warps <= 16; config.warps += 4) {
      if (config.warps > 4 && config.tile_q() - 64 >= job.likely(job.anchor->inputs[0].size(1))) continue;
      for (const auto& schedule : {std::pair(false, false), {true, false}, {false, true}, {true, true}}) {
        std::tie(config.ping_pong, config.persistent) = schedule;
        if (registers_for_wgmma(config) > 248 || occupancy_for_wgmma(job.architecture, config) == 0) continue;
        if (config.ping_pong && (config.warps == 4 || sixteens * 16 < 4 * tile_kv)) continue;
        if (config.persistent && !may_persist(job, config)) continue;
        candidates.push_back(
            {.name = name_for_wgmma(config),
             .microseconds = estimate_with_wgmma(job, config),
             .guards = guards,
             .write = [&job, operands, config](Indices) { return write_with_wgmma(job, operands, config); },
             .shortlist_size = 12});
      }
    }
  }
}

}  // namespace ingot::cuda
