#include "cuda/tactics/paged_attention.hpp"

#include <bit>
#include <cmath>

#include "attention/config.hpp"
#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/packed_weights.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/decoding.hpp"

namespace ingot::cuda {
namespace {

enum PagedOperand : uint8_t { paged_q, paged_k, paged_v, page_table, kv_lengths, query_offsets, attention_sinks };

Dim row_tiles(const Job& job, const kernels::AttentionConfig& config) {
  return ceil_div(job.anchor_as<ops::PagedAttention>()->most_queries * config.paged.group, config.tile_q());
}

Dim blocks_per_split(const Job& job, const kernels::AttentionConfig& config) {
  const Values& in = job.anchor->inputs;
  return in[page_table].size(0) * in[paged_k].size(2) * row_tiles(job, config);
}

/// The tuner cannot time this kernel, since its work depends on the lengths. So the sizes decide: as many warps as
/// there are rows for, and as many splits as give each multiprocessor about eight warps.
kernels::AttentionConfig paged_config(const Job& job) {
  const auto& op = *job.anchor_as<ops::PagedAttention>();
  const Values& in = job.anchor->inputs;
  kernels::AttentionConfig config = {
      .tile_kv = 32,
      .load_width = std::min(load_width(job.view(paged_k)), load_width(job.view(paged_v))),
      .head_size = static_cast<int>(in[paged_q].size(2).constant()),
      .value_size = static_cast<int>(in[paged_v].size(3).constant()),
      .scale = op.scale,
      .paged = {.group = static_cast<int>(in[paged_q].size(1).constant() / in[paged_k].size(2).constant()),
                .window = op.window < INT32_MAX / 2 ? static_cast<int>(op.window) : 0,
                .softcap = op.softcap}};
  config.warps = static_cast<int>(std::bit_ceil<uint64_t>(
      std::clamp<int64_t>(divide_up(job.likely(op.most_queries) * config.paged.group, 16), 1, 4)));
  if (config.warps == 1 && config.head_size + config.value_size > 128) config.tile_kv = 16;
  if (config.warps == 4 && config.head_size + config.value_size <= 256) config.tile_kv = 64;
  while (config.warps > 1 && config.shared_storage_for_cp_async().bytes > job.architecture.shared_bytes_per_block)
    config.warps /= 2;
  const int64_t warps = std::max<int64_t>(job.likely(blocks_per_split(job, config)) * config.warps, 1);
  config.paged.splits = static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(8 * job.architecture.multiprocessors / warps, 1, 64)));
  config.paged.writes_partials = config.paged.splits > 1 || in.size() > attention_sinks;
  return config;
}

/// Only the step of a few sequences has so many splits, and only there do the GEMVs around it matter.
int carveout_of(const Job& job, const kernels::AttentionConfig& config) {
  return config.paged.splits >= 16 ? decoding_carveout(job) : Kernel().carveout;
}

/// A row of 32 elements or fewer would not have the swizzle that `WarpgroupAttention` expects.
bool uses_wgmma(const Job& job, const kernels::AttentionConfig& config) {
  return job.architecture.features().wgmma && config.warps == 4 && std::min(config.head_size, config.value_size) > 32;
}

std::string paged_name(const Job& job, const kernels::AttentionConfig& config) {
  return text("{}paged attention {}x{}, split-KV {}", uses_wgmma(job, config) ? "wgmma " : "", config.tile_q(),
              config.tile_kv, config.paged.splits);
}

void write_partial_buffers(KernelSource& source) {
  source.writes("partial_outputs", source.job().scratch_operand(), DType::f32);
  source.writes("log_sums", source.job().scratch_operand() + 1, DType::f32);
}

void write_sequences(KernelSource& source) {
  const Job& job = source.job();
  source.reads("query_offsets", job.view(query_offsets));
  source.size("tokens", job.output().size(0));
  source.size("sequences", job.anchor->inputs[page_table].size(0));
}

Program write_combine(const Job& job, const kernels::AttentionConfig& config, Indices indices) {
  const Values& in = job.anchor->inputs;
  const kernels::CombineConfig combine = {
      .splits = config.paged.splits, .value_size = config.value_size, .has_sinks = in.size() > attention_sinks};
  KernelSource source(job, "combine splits", indices);
  write_partial_buffers(source);
  write_sequences(source);
  source.size("heads", in[paged_q].size(1));
  if (combine.has_sinks) write_accessor(source, "sinks", in[attention_sinks], 1);
  write_outputs(source);
  source.instantiate("attention/combine_splits.cuh", "CombineSplits<config, Problem>", combine);
  return source.finish(ceil_div(job.output().type().count(), combine.threads / combine.lanes() * 8),
                       {.threads = combine.threads, .carveout = carveout_of(job, config)});
}

Program write_paged_attention(const Job& job, const kernels::AttentionConfig& config, Indices indices) {
  const Values& in = job.anchor->inputs;
  KernelSource source(job, paged_name(job, config), indices);
  source.type("Element", in[paged_q].dtype());
  write_sequences(source);
  if (config.paged.writes_partials) {
    write_partial_buffers(source);
  } else {
    write_outputs(source);
  }
  for (const auto& [position, name] : {std::pair(paged_k, "k"), {paged_v, "v"}}) {
    source.reads(name, job.view(position));
    source.sizes(text("{}_stride", name), job.view(position).strides);
  }
  source.reads("page_table", job.view(page_table));
  source.reads("lengths", job.view(kv_lengths));
  source.size("kv_heads", in[paged_k].size(2));
  source.size("most_queries", job.anchor_as<ops::PagedAttention>()->most_queries);
  source.size("pages", in[paged_k].size(0));
  source.size("page_size", in[paged_k].size(1));
  source.size("table_width", in[page_table].size(1));
  write_accessor(source, "q", in[paged_q], 8);
  source.instantiate("attention/paged.cuh",
                     text("PagedAttention<config, Problem, {}Attention<config, Problem::Element>>",
                          uses_wgmma(job, config) ? "Warpgroup" : "Warp"),
                     config);
  Program program = source.finish(blocks_per_split(job, config) * config.paged.splits,
                                  {.threads = config.threads(),
                                   .shared_bytes = config.shared_storage_for_cp_async().bytes,
                                   .carveout = carveout_of(job, config)});
  if (config.paged.writes_partials) program.next = std::make_shared<Program>(write_combine(job, config, indices));
  return program;
}

}  // namespace

bool has_paged_attention_kernel(const Node& attention, const Architecture& architecture) {
  const Values& in = attention.inputs;
  const auto& op = *attention.op.as<ops::PagedAttention>();
  const auto is_small = [](const Dim& size) {
    return size.is_constant() && size.constant() >= 1 && size.constant() <= 256;
  };
  const Dim& size = in[paged_q].size(2);
  const Dim& value_size = in[paged_v].size(3);
  if (!is_small(size) || !is_small(value_size) || !is_small(in[paged_q].size(1)) || !is_small(in[paged_k].size(2)))
    return false;
  const kernels::AttentionConfig least = {.warps = 1,
                                          .tile_kv = 32,
                                          .head_size = static_cast<int>(size.constant()),
                                          .value_size = static_cast<int>(value_size.constant())};
  return bits_of(in[paged_q].dtype()) == 16 && architecture.multiplies(in[paged_q].dtype()) && size.is_multiple_of(8) &&
         value_size.is_multiple_of(8) && op.scale > 0 && std::isfinite(op.scale + op.softcap) &&
         least.shared_storage_for_cp_async().bytes <= architecture.shared_bytes_per_block;
}

void propose_paged_attention(const Job& job, Candidates& candidates) {
  if (job.anchor_as<ops::PagedAttention>() == nullptr) return;
  const kernels::AttentionConfig config = paged_config(job);
  const Dim rows = job.output().size(0) * job.output().size(1) * config.paged.splits;
  candidates.push_back(
      {.name = paged_name(job, config),
       .microseconds = memory_microseconds(job),
       .write = [&job, config](Indices indices) { return write_paged_attention(job, config, indices); },
       .universal = true,
       .scratch = config.paged.writes_partials ? Shape{rows * config.value_size * 4, rows * 4} : Shape()});
}

}  // namespace ingot::cuda
