#include "cuda/tactics/attention.hpp"

#include <cmath>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {
namespace {

using kernels::AttentionConfig;

/// A thread holds its queries, its outputs, and its scores both in f32 and as fragments.
int registers_for_mma(const AttentionConfig& config) {
  return (config.is_disentangled ? 80 : 40) +
         config.fragments * (config.padded_head_size() * config.operand_bytes / 8 + config.padded_value_size() / 2 +
                             config.tile_kv * 3 / 4);
}

int occupancy_for_mma(const Architecture& gpu, const AttentionConfig& config) {
  return occupancy(gpu, config.shared_storage_for_cp_async().bytes, kernels::round_up(config.warps, 4),
                   std::min(registers_for_mma(config), 255));
}

std::string name_for_mma(const AttentionConfig& config) {
  return text("mma attention {}x{}, {} warps", config.tile_q(), config.tile_kv, config.warps);
}

Program write_with_mma(const Job& job, AttentionConfig config, Indices indices) {
  KernelSource source(job, name_for_mma(config), indices);
  write_attention_problem(source, config);
  for (const auto& [position, name] : {std::pair(0, "q"), {1, "k"}, {2, "v"}}) {
    const View view = job.view(position);
    source.reads(name, view);
    source.sizes(text("{}_stride", name), view.strides);
    config.load_width = std::min(config.load_width, load_width(view));
  }
  if (config.is_disentangled) {
    source.reads("positions_for_q", job.view(5));
    source.reads("positions_for_k", job.view(6));
  }
  write_outputs(source);
  source.instantiate("attention/flash_mma.cuh", "FlashAttention2<config, Problem>", config);
  return source.finish(attention_blocks(job, config), {config.threads(), config.shared_storage_for_cp_async().bytes,
                                                       occupancy_for_mma(job.architecture, config)});
}

double estimate_with_mma(const Job& job, const AttentionConfig& config) {
  constexpr double prologue_cycles = 1500, rescale_cycles = 80, barrier_cycles = 100, l2_bytes_per_cycle = 40;
  const auto keys = static_cast<double>(likely_keys(job, config));
  const double tiles = std::ceil(keys / config.tile_kv);
  const double bytes_per_key = (config.padded_head_size() + config.padded_value_size()) * config.operand_bytes;
  // For each key, a warp issues the MMAs and the softmax of each fragment, and one set of `ldmatrix`.
  const double warp_cycles = keys * (config.fragments * (bytes_per_key / 32 + 2.5) + bytes_per_key / 64) +
                             tiles * config.fragments * rescale_cycles;
  const double busy = std::max(warp_cycles * config.warps / 4, keys * bytes_per_key / l2_bytes_per_cycle) +
                      prologue_cycles / occupancy_for_mma(job.architecture, config);
  return wave_microseconds(job, job.likely(attention_blocks(job, config)), microseconds_of(job, busy),
                           2 + microseconds_of(job, warp_cycles + barrier_cycles * tiles)) +
         0.3 * memory_microseconds(job);
}

/// A tile of 16 keys is only for heads that are too large for any other.
bool fits_with_mma(const Architecture& gpu, const AttentionConfig& config) {
  const bool is_large = (config.padded_head_size() + config.padded_value_size()) * config.operand_bytes > 512;
  const bool has_registers =
      config.tile_kv == 16 ? config.fragments == 1 && is_large : registers_for_mma(config) <= 255;
  return has_registers && config.shared_storage_for_cp_async().bytes <= gpu.shared_bytes_per_block &&
         occupancy_for_mma(gpu, config) > 0;
}

}  // namespace

bool has_range_for_each_query(const Node& attention) {
  return attention.op.as<ops::Attention>()->has_key_ranges && attention.inputs[4].size(2) != 1;
}

int64_t likely_keys(const Job& job, const AttentionConfig& config) {
  const int64_t keys = job.likely(job.anchor->inputs[1].size(1));
  return has_range_for_each_query(*job.anchor) ? std::min(keys, typical_key_range + config.tile_q()) : keys;
}

Dim attention_blocks(const Job& job, const AttentionConfig& config) {
  const Shape& q = job.anchor->inputs[0].shape();
  return q[0] * q[2] * ceil_div(q[1], config.tile_q());
}

AttentionConfig attention_config(const Job& job) {
  const auto& op = *job.anchor_as<ops::Attention>();
  const Values& operands = job.anchor->inputs;
  require(std::isfinite(op.scale), "the scale must be a finite number, but is {}", op.scale);
  return {.operand_bytes = bytes_of(operands[0].dtype()),
          .head_size = static_cast<int>(operands[0].size(3).constant()),
          .value_size = static_cast<int>(operands[2].size(3).constant()),
          .scale = op.scale,
          .causal = op.causal,
          .safe_softmax = op.safe_softmax,
          .zeroes_nans = op.zeroes_nans,
          .has_mask = operands.size() > 3,
          .has_keep = op.has_keep(operands.size()),
          .has_key_ranges = op.has_key_ranges,
          .shares_key_range = op.has_key_ranges && !has_range_for_each_query(*job.anchor),
          .is_disentangled = op.is_disentangled,
          .mask_width = operands.size() > 3 ? common_width({operands[op.is_disentangled ? 4 : 3].size(3),
                                                            operands[op.has_keep(operands.size()) ? 4 : 3].size(3)},
                                                           2)
                                            : 1,
          .quantizes = job.output() != job.anchor->result()};
}

void write_attention_problem(KernelSource& source, const AttentionConfig& config) {
  const Job& job = source.job();
  const Values& operands = job.anchor->inputs;
  source.type("Element", operands[0].dtype());
  source.size("queries", operands[0].size(1));
  source.size("heads", operands[0].size(2));
  source.size("keys", operands[1].size(1));
  source.size("kv_heads", operands[1].size(2));
  if (config.quantizes) write_quantization(source, job.anchor->result(), job.output(), 2);
  if (config.has_keep) write_accessor(source, "keep", operands[4], config.mask_width);
  if (config.has_key_ranges) {
    write_accessor(source, "key_range", operands[4], 2);
    write_accessor(source, "q_element", operands[0], 1);
    write_accessor(source, "k_element", operands[1], 1);
  }
  if (config.has_key_ranges || config.zeroes_nans) write_accessor(source, "v_element", operands[2], 1);
  if (!config.has_mask) return;
  write_accessor(source, "mask", operands[3], config.is_disentangled ? 1 : config.mask_width);
  ElementWriter prefetch(source, 1);
  const Value read = operands[config.is_disentangled ? 4 : 3];
  prefetch.finish_prefetching("prefetch_mask", read, coordinate_parameters(prefetch, read.shape()), false);
}

bool has_attention_kernel(const Node& attention, const Architecture& architecture) {
  const auto fits = [&](const Dim& size) {
    return size.is_constant() && size.constant() >= 1 && size.constant() * bytes_of(attention.types[0].dtype) <= 512;
  };
  return architecture.multiplies(attention.types[0].dtype) && attention.op.as<ops::Attention>()->scale > 0 &&
         fits(attention.inputs[0].size(3)) && fits(attention.inputs[2].size(3));
}

void propose_attention_mma(const Job& job, Candidates& candidates) {
  if (job.anchor_as<ops::Attention>() == nullptr) return;
  const int64_t queries = std::max<int64_t>(job.likely(job.anchor->inputs[0].size(1)), 1);
  AttentionConfig config = attention_config(job);
  for (config.fragments = 1; config.fragments <= 2; ++config.fragments) {
    std::set<int> warp_counts;
    for (const int most : {2, 4, 8}) {
      // These are as few warps as cover the queries in that many tiles.
      const int64_t needed = divide_up(queries, int64_t{16} * config.fragments);
      warp_counts.insert(std::max(static_cast<int>(divide_up(needed, divide_up(needed, most))), 2));
    }
    for (const int warps : warp_counts) {
      config.warps = warps;
      for (config.tile_kv = 16; config.tile_kv <= 64; config.tile_kv *= 2) {
        if (!fits_with_mma(job.architecture, config)) continue;
        candidates.push_back({.name = name_for_mma(config),
                              .microseconds = estimate_with_mma(job, config),
                              .write = [&job, config](Indices indices) { return write_with_mma(job, config, indices); },
                              .universal = true,
                              .shortlist_size = config.is_disentangled ? 10U : 5U});
      }
    }
  }
}

}  // namespace ingot::cuda
