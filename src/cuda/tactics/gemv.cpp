#include "cuda/tactics/gemv.hpp"

#include <bit>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/packed_weights.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"
#include "passes/fusion/fusion.hpp"
#include "plan/shapes.hpp"

namespace ingot::cuda {
namespace {

using kernels::GemvConfig;

/// An MMA has 8 columns.
constexpr int most_gemv_tokens = 8;

Dim gemv_blocks(const Node& node, const GemvConfig& config) {
  return ceil_div(rows_of(node), config.tokens) * ceil_div(node.result().size(-1), config.tile_n());
}

std::string gemv_name(const GemvConfig& config) {
  return text("{}gemv {}x{}, sliced-K {}, {} stages", config.normalizes ? "norm and " : "", config.tokens,
              config.tile_n(), config.warps_k, config.stages);
}

/// Writes `x`, for the rows of the output. Several of an expert layer's rows may share a token.
void write_gemv_input(KernelSource& source, Value x) {
  const Node& anchor = *source.job().anchor;
  const Dim rows = rows_of(anchor);
  ElementWriter function(source, 8);
  Affine row = function.index_parameter("row", rows);
  if (is_grouped(anchor) && x.size(1) == 1) row = function.divide(row, anchor.result().size(1)).value().quotient;
  function.finish_with("x", {x}, row * x.size(-1) + function.vector_parameter("k", x.size(-1)));
}

void write_gemv_norm(KernelSource& source, const Node& norm) {
  const Value input = source.job().anchor->inputs[0];
  write_epilogue(source, "after_norm", norm, {input}, 8);
  ElementWriter prefetch(source, 8);
  const Affine index = coordinate_parameters(prefetch, {rows_of(norm), input.size(-1)});
  prefetch.ignore(norm.result(), index);
  prefetch.finish_prefetching("prefetch_norm", input, index, true);
}

Program write_gemv(const Job& job, const GemvConfig& config, Indices indices) {
  const Node& anchor = *job.anchor;
  const Node& first = *anchors_of(job.body).front();
  const bool is_packed = weight_format_of(anchor.op) != nullptr;
  KernelSource source(job, gemv_name(config), indices);
  source.type("Element", anchor.inputs[0].dtype());
  source.size("m", rows_of(anchor));
  source.size("n", anchor.result().size(-1));
  write_outputs(source);
  if (is_packed) {
    write_packed_weights(source);
  } else {
    source.reads("weights", job.view(1));
    source.size("weight_pitch", job.view(1).strides[0]);
  }
  const std::string expert =
      is_grouped(anchor) ? text("clamp_index<Index>(experts[row], {})", source.expression(anchor.inputs[2].size(0)))
                         : "0";
  source.add_function(text("  INLINE Index first_weight_row(Index row) const {{ return {} * n(); }}\n", expert));
  write_gemv_input(source, first.inputs[0]);
  if (config.normalizes) write_gemv_norm(source, first);
  write_bias(source, 1);
  write_epilogue(source, 1);
  write_epilogue_prefetch(source);
  source.instantiate("gemv/gemv.cuh",
                     text("Gemv<config, Problem, {}<config, Problem>>", is_packed ? "PackedWeights" : "DenseWeights"),
                     config);
  return source.finish(gemv_blocks(anchor, config),
                       {config.threads(), config.shared_storage().bytes, 512 / config.threads()});
}

/// The weights come at the speed of memory once enough are in flight, and each wave of blocks adds some round trips.
double estimate_gemv(const Job& job, const GemvConfig& config) {
  constexpr double round_trip = 0.7, launch = 1;
  const Architecture& gpu = job.architecture;
  const int64_t blocks = job.likely(gemv_blocks(*job.anchor, config));
  const int resident =
      std::max(occupancy(gpu, config.shared_storage().bytes, config.threads() / 32, 48 + 10 * config.stages), 1);
  const double waves = static_cast<double>(divide_up(blocks, int64_t{resident} * gpu.multiprocessors));
  const double latency = waves * round_trip * (kernels::ceil_div(config.steps(), config.stages) + 0.5 * config.tokens);
  // A warp issues about one instruction for each weight that a thread decodes, and 60 for each vector of the input.
  const double instructions = config.steps() * (20 + config.packing.chunk_k() * (config.packing.bits < 16 ? 4 : 0.5)) +
                              100 + 60.0 * config.tokens * kernels::ceil_div(config.k / 8, config.threads());
  const double issue = wave_microseconds(job, blocks, microseconds_of(job, instructions * config.threads() / 128), 0);
  const double memory = memory_microseconds(job);
  return launch + std::max({memory, issue, latency}) + 0.1 * (issue + latency);
}

GemvConfig gemv_config(const Job& job) {
  const Node& anchor = *job.anchor;
  const auto* norm = anchors_of(job.body).front()->op.as<ops::Normalize>();
  return {.k = static_cast<int>(anchor.inputs[0].size(-1).constant()),
          .packing = packing_of(anchor),
          .weights_are_fixed =
              std::all_of(anchor.inputs.begin() + 1, anchor.inputs.end(), [&](Value x) { return job.is_fixed(x); }),
          .normalizes = norm != nullptr,
          .centered = norm != nullptr && norm->centered,
          .epsilon = norm != nullptr ? norm->epsilon : 0};
}

bool has_aligned_weights(const Node& node) {
  const std::optional<View> view = view_of(node.inputs[1]);
  return weight_format_of(node.op) != nullptr || (view && load_width(*view) == 8);
}

}  // namespace

bool has_gemv_kernel(const Node& node, const Architecture& architecture) {
  const WeightFormat* format = weight_format_of(node.op);
  if (format == nullptr && (!node.op.as<ops::MatMul>() || node.inputs[1].rank() != 2)) return false;
  const Value x = node.inputs[0];
  const int chunk = packing_of(node).chunk_k();
  // One token of the input must fit in shared memory, with room to spare.
  const Dim& k = x.size(-1);
  if (!k.is_constant() || k.constant() < chunk || !k.is_multiple_of(chunk) ||
      3 * k.constant() > architecture.shared_bytes_per_block)
    return false;
  if (bits_of(x.dtype()) != 16 || !architecture.multiplies(x.dtype())) return false;
  return format == nullptr || (x.dtype() == DType::f16 && format->block % chunk == 0);
}

bool gemv_takes_norm(const Graph& first, const Graph& second, Value input, const Architecture& architecture,
                     const Bindings& hint) {
  const std::vector<const Node*> before = anchors_of(first);
  const std::vector<const Node*> after = anchors_of(second);
  const auto* norm = before.size() == 1 ? before[0]->op.as<ops::Normalize>() : nullptr;
  if (norm == nullptr || after.size() != 1 || !has_gemv_kernel(*after[0], architecture) || is_grouped(*after[0]))
    return false;
  const auto rearranges = [](const Node& node) { return node.op.as<ops::Slice>() || node.op.as<ops::Concat>(); };
  if (std::ranges::any_of(first.nodes(), rearranges)) return false;
  const Value normalized = before[0]->result();
  Value x = after[0]->inputs[0];
  const Node* reader = after[0];
  for (; x.as<ops::Reshape>(); x = x.input(0)) reader = x.node;
  // A thread holds its share of a row in registers, and further tokens take turns at the barrier.
  const Dim tokens = rows_of(*after[0]);
  return x == input && is_only_operand(second, *reader, input) && has_aligned_weights(*after[0]) &&
         norm->axes == Ints{normalized.rank() - 1} && computed_type(normalized.dtype()) == DType::f32 &&
         normalized.size(-1) == after[0]->inputs[0].size(-1) && normalized.size(-1).constant() <= 8192 &&
         is_bound(symbols_in(Shape{tokens}), hint) && tokens.evaluate(hint) <= 2;
}

bool suits_gemv(const Job& job) {
  const Node& anchor = *job.anchor;
  return job.likely(rows_of(anchor)) <= (is_grouped(anchor) ? job.likely(anchor.inputs[2].size(0)) : most_gemv_tokens);
}

void propose_gemv(const Job& job, Candidates& candidates) {
  if (job.anchor == nullptr || !has_gemv_kernel(*job.anchor, job.architecture) || !has_aligned_weights(*job.anchor))
    return;
  GemvConfig config = gemv_config(job);
  const int64_t tokens = std::max<int64_t>(job.likely(rows_of(*job.anchor)), 1);
  if (!suits_gemv(job) && !config.normalizes) return;
  const auto most_tokens = is_grouped(*job.anchor)
                               ? 1
                               : static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(tokens, most_gemv_tokens)));
  std::set<std::string> listed;
  for (const auto& warps : {std::pair(1, 16), {1, 8}, {1, 4}, {2, 8}, {2, 4}, {4, 4}, {4, 2}, {8, 1}}) {
    std::tie(config.warps_n, config.warps_k) = warps;
    config.tokens = most_tokens;
    while (config.tokens > 1 && config.shared_storage().bytes > job.architecture.shared_bytes / 2) config.tokens /= 2;
    if (config.warps_k > config.all_steps() || (config.k > 64 * config.threads() && config.threads() < 512)) continue;
    for (const int most_stages : {4, 8}) {
      config.stages = kernels::ceil_div(
          config.steps(), kernels::ceil_div(config.steps(), config.packing.bits < 16 ? most_stages / 2 : most_stages));
      if (!listed.insert(gemv_name(config)).second) continue;
      candidates.push_back({.name = gemv_name(config),
                            .microseconds = estimate_gemv(job, config),
                            .write = [&job, config](Indices indices) { return write_gemv(job, config, indices); },
                            .universal = true,
                            .shortlist_size = is_grouped(*job.anchor) ? 1U : 6U});
    }
  }
}

}  // namespace ingot::cuda
