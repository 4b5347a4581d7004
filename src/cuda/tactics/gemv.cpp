#include "cuda/tactics/gemv.hpp"

#include <bit>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/packed_weights.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/packed.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

using kernels::GemvConfig;

/// Lists the job's anchor, and then the product that gates it, if there is one.
std::vector<const Node*> products_of(const Job& job) {
  std::vector<const Node*> products = anchors_of(job.body);
  std::erase_if(products, [](const Node* node) { return node->op.as<ops::Normalize>() != nullptr; });
  std::ranges::reverse(products);
  return products;
}

std::string gemv_name(const GemvConfig& config) {
  return text("{}{}gemv {}x{}, sliced-K {}, {} stages", config.normalizes ? "norm and " : "",
              config.is_gated ? "gated " : "", config.tokens, config.tile_n(), config.warps_k, config.stages);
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
  const std::vector<const Node*> products = products_of(job);
  KernelSource source(job, gemv_name(config), indices);
  source.type("Element", anchor.inputs[0].dtype());
  source.size("m", rows_of(anchor));
  source.size("n", anchor.result().size(-1));
  write_outputs(source);
  write_weights(source, products);
  const std::string expert =
      is_grouped(anchor) ? text("clamp_index<Index>(experts[row], {})", source.expression(anchor.inputs[2].size(0)))
                         : "0";
  source.add_function(text("  INLINE Index first_weight_row(Index row) const {{ return {} * n(); }}\n", expert));
  write_gemv_input(source, first.inputs[0]);
  if (config.normalizes) write_gemv_norm(source, first);
  write_bias(source, 1);
  const Value gate = config.is_gated ? products.back()->result() : Value();
  write_epilogue(source, 1, gate);
  write_epilogue_prefetch(source, gate);
  source.instantiate(
      "gemv/gemv.cuh",
      text("Gemv<config, Problem, {}Weights<config, Problem>, {}Mma<config, Problem>>",
           config.packing.bits < 16 ? "Packed" : "Dense", config.scales_late() ? "LateScaling" : "Decoding"),
      config);
  return source.finish(ceil_div(rows_of(anchor), config.tokens) * ceil_div(anchor.result().size(-1), config.tile_n()),
                       {.threads = config.threads(),
                        .shared_bytes = config.shared_storage().bytes,
                        .per_multiprocessor = 512 / config.threads(),
                        .carveout = decoding_carveout(job)});
}

/// What matters is how a GEMV overlaps its neighbours, which the tuner does not see. So these rules decide. They were
/// fitted to whole layers of decoders on an H200: one wave of two blocks on each multiprocessor, if N is not too large
/// for that, with as many weights in flight as the registers hold.
void choose_tile(GemvConfig& config, const Job& job) {
  const Architecture& gpu = job.architecture;
  const bool is_packed = config.packing.bits < 16;
  const int64_t rows = std::max<int64_t>(job.likely(rows_of(*job.anchor)), 1);
  config.tokens = is_grouped(*job.anchor)
                      ? 1
                      : static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(rows, most_gemv_tokens)));
  const int64_t tiles =
      divide_up(rows, config.tokens) * divide_up(job.likely(job.anchor->result().size(-1)), config.warp_columns());
  const int warps = (!is_packed && tiles <= gpu.multiprocessors) || config.k > 16384 ? 16 : 8;
  const int most_warps_k = tiles <= 2 * gpu.multiprocessors   ? warps
                           : tiles <= 4 * gpu.multiprocessors ? warps / 2
                                                              : warps / 4;
  config.warps_k = std::min(most_warps_k, static_cast<int>(std::bit_floor<unsigned>(config.all_steps())));
  config.warps_n = std::min(warps / config.warps_k, 4);
  const int most_stages = is_packed || config.warps_n == 4 ? 4 : 8;
  config.stages = kernels::ceil_div(config.steps(), kernels::ceil_div(config.steps(), most_stages));
  while (config.tokens > 1 && config.shared_storage().bytes > gpu.shared_bytes / 2) config.tokens /= 2;
  // A short kernel that decodes is bound by its instructions, and early blocks of the next would crowd it.
  config.launches_dependents_late =
      is_packed && config.normalizes && config.steps() <= 2 * config.stages && tiles <= 8 * gpu.multiprocessors;
}

GemvConfig gemv_config(const Job& job) {
  const auto* norm = anchors_of(job.body).front()->op.as<ops::Normalize>();
  const std::vector<const Node*> products = products_of(job);
  const auto has_fixed_weights = [&](const Node* product) {
    return std::all_of(product->inputs.begin() + 1, product->inputs.end(), [&](Value x) { return job.is_fixed(x); });
  };
  GemvConfig config = {.k = static_cast<int>(job.anchor->inputs[0].size(-1).constant()),
                       .packing = packing_of(*job.anchor),
                       .weights_are_fixed = std::ranges::all_of(products, has_fixed_weights),
                       .is_gated = products.size() > 1,
                       .normalizes = norm != nullptr,
                       .centered = norm != nullptr && norm->centered,
                       .epsilon = norm != nullptr ? norm->epsilon : 0};
  choose_tile(config, job);
  return config;
}

}  // namespace

bool has_gemv_kernel(const Node& node, const Architecture& architecture) {
  const WeightFormat* format = weight_format_of(node.op);
  const bool is_dense = is_grouped(node) ? node.inputs[2].dtype() == node.inputs[0].dtype()
                                         : node.op.as<ops::MatMul>() && node.inputs[1].rank() == 2;
  if (format == nullptr && !is_dense) return false;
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

bool has_aligned_weights(const Node& product) {
  const std::optional<View> view = view_of(product.inputs[1]);
  return !product.op.as<ops::MatMul>() || (view && load_width(*view) == 8);
}

bool suits_gemv(const Job& job) {
  const Node& anchor = *job.anchor;
  return job.likely(rows_of(anchor)) <= (is_grouped(anchor) ? job.likely(anchor.inputs[2].size(0)) : most_gemv_tokens);
}

void propose_gemv(const Job& job, Candidates& candidates) {
  if (job.anchor == nullptr || !has_gemv_kernel(*job.anchor, job.architecture) || !has_aligned_weights(*job.anchor))
    return;
  const bool has_float_experts = is_grouped(*job.anchor) && weight_format_of(job.anchor->op) == nullptr;
  if (!suits_gemv(job) && anchors_of(job.body).size() == 1 && !has_float_experts) return;
  const GemvConfig config = gemv_config(job);
  // Each further token adds the work of staging it. Up to two, no GEMM is worth timing beside it.
  candidates.push_back({.name = gemv_name(config),
                        .microseconds = memory_microseconds(job) + (config.tokens <= 2 ? 0 : 1 + 0.3 * config.tokens),
                        .write = [&job, config](Indices indices) { return write_gemv(job, config, indices); },
                        .universal = true,
                        .shortlist_size = config.tokens <= 2 ? 1U : 5U});
}

}  // namespace ingot::cuda
