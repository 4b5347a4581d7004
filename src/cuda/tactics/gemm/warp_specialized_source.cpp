// Writes the Problem of a `WarpSpecializedGemm`, and chooses its parts.
#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/gemm/warp_specialized.hpp"

namespace ingot::cuda {
namespace {

void write_operand_maps(KernelSource& source, const TmaProblem& problem, const kernels::TmaGemmConfig& config) {
  const int halo = config.halo.width;
  std::vector<TensorMapRecipe> parts;
  for (TensorMapRecipe part : problem.a) {
    if (halo > 0) part.lower_corner = part.upper_corner = {};
    parts.push_back(with_box(
        part, halo > 0 ? Ints{config.tile_k, halo, config.a_rows() / halo} : Ints{config.tile_k, config.tile_m()}));
  }
  source.tensor_maps("a", std::move(parts));
  source.tensor_map("b", halo > 0
                             ? with_box(problem.b_by_rows_of_taps(), {config.tile_k, config.tile_n, config.halo.taps})
                             : with_box(problem.b, {config.tile_k, config.b_box_rows()}));
}

/// Describes an operand that has the output's layout, in boxes of this many rows of a subtile.
TensorMapRecipe staged_recipe(const TmaProblem& problem, const kernels::TmaGemmConfig& config, DType dtype, int operand,
                              int rows) {
  const int halo = config.halo.width;
  if (halo == 0)
    return with_box(dense_recipe(dtype, {operand}, {problem.n, problem.gemm.m}), {config.subtile_n(), rows});
  const Shape& output = problem.window.output;
  return with_box(dense_recipe(dtype, {operand}, {problem.n, output[0], output[1], problem.planes()}),
                  {config.subtile_n(), halo, rows / halo});
}

void write_sizes(KernelSource& source, const TmaProblem& problem, const TmaGemmChoice& choice) {
  const kernels::TmaGemmConfig& config = choice.config;
  source.passed_size("m", problem.gemm.m);
  source.passed_size("n", problem.n);
  source.passed_size("k_tiles", floor_div(problem.k_tiles(config.tile_k), config.halo.taps));
  // What the L2 cache could not keep until its turn would be read twice.
  const int64_t k_tile_bytes = std::max<int64_t>(
      source.job().likely(problem.n) * (config.gated ? 2 : 1) * config.row_bytes() * config.split_k, 1);
  source.passed_size("prefetched_k_tiles", source.job().architecture.rates.l2_bytes / 4 / k_tile_bytes);
  source.passed_size("tiles", choice.tiles(problem));
  source.passed_size("tiles_n", ceil_div(problem.n, config.output_n()));
  source.passed_sizes("channels", problem.channels);
  if (problem.is_grouped()) source.passed_size("group_n", problem.gemm.n);
  if (problem.axes() == 0) return;
  source.passed_sizes("output_size", problem.window.output);
  Shape walked_taps = to_shape(problem.window.taps);
  if (config.halo.width > 0) {
    walked_taps[1] = 1;
    source.passed_size("k_per_tap_row", problem.k_per_tap_row());
  }
  source.passed_sizes("taps", walked_taps);
  source.passed_sizes("stride", to_shape(problem.window.strides));
  source.passed_sizes("dilation", to_shape(problem.window.dilations));
  source.passed_sizes("pad", problem.window.pads);
}

/// Row 8j + 2t + e of each block of rows comes from row `run` * t + 2j + e, so that thread t gets neighbouring columns.
TensorMapRecipe with_rows_in_runs(TensorMapRecipe matrix, int run) {
  const Dim pitch = matrix.strides[0];
  matrix.sizes = {matrix.sizes[0], 2, 4, run / 2, floor_div(matrix.sizes[1], int64_t{4} * run)};
  matrix.strides = {pitch, pitch * run, pitch * 2, pitch * 4 * run};
  return matrix;
}

void write_next_gemm(KernelSource& source, const Job& next, const kernels::TmaGemmConfig& config) {
  source.switch_to(next);
  const int run = config.next_store_width();
  source.tensor_map("next_b", with_box(with_rows_in_runs(TmaProblem::of(next).value().b, run),
                                       {config.subtile_n(), 2, 4, run / 2, config.next_n / 4 / run}));
  write_outputs(source, "next_");
  write_scale(source, "next_scale", *next.anchor, run);
  write_bias(source, "next_bias", *next.anchor, run);
  write_epilogue(source, "next_finish", *next.anchor, next.outputs(), run);
}

void write_gate(KernelSource& source, const Job& gate, const kernels::TmaGemmConfig& config) {
  source.switch_to(gate);
  source.tensor_map("gate_b", with_box(TmaProblem::of(gate).value().b, {config.tile_k, config.b_box_rows()}));
  write_bias(source, "gate_bias", *gate.anchor, 1);
  write_epilogue(source, "gate_finish", *gate.anchor, gate.outputs(), config.store_width);
}

bool has_fixed_b(const Job& job) { return job.is_fixed(job.anchor->inputs[1]); }

bool has_fixed_bias(const Job& job) {
  return std::all_of(job.anchor->inputs.begin() + 2, job.anchor->inputs.end(),
                     [&](Value input) { return job.is_fixed(input); });
}

std::string kernel_type(const kernels::TmaGemmConfig& config) {
  const char* loader = config.halo.width > 0 ? "HaloLoader" : config.axes > 0 ? "Im2colLoader" : "TiledLoader";
  const char* mma = config.promotion_interval > 0 ? "PromotingMma" : "WarpgroupMma";
  const char* epilogue = config.next_n > 0 ? "BackToBackEpilogue" : "TmaEpilogue";
  return text(
      "WarpSpecializedGemm<config, PersistentScheduler<config, Problem>, {}<config, Problem>, "
      "{}<config, Problem::Element>, {}<config, Problem>>",
      loader, mma, epilogue);
}

}  // namespace

std::string TmaGemmChoice::name() const {
  std::string name = text("wgmma {}x{}x{}, {} stages", config.tile_m(), config.tile_n, config.tile_k, config.stages);
  if (config.halo.width > 0) name += text(", halo {}", config.halo.width);
  if (config.next_n > 0) name += text(", back-to-back {}", config.next_n);
  if (config.gated) name += ", gated";
  if (config.warpgroups > 1) name += text(", {} warpgroups", config.warpgroups);
  if (config.ping_pong) name += ", ping-pong";
  if (blocks_per_multiprocessor > 1) name += text(", {} blocks per SM", blocks_per_multiprocessor);
  if (config.multicast) name += ", multicast";
  if (config.split_k > 1) name += text(", split-K {}", config.split_k);
  if (config.resident_k_tiles > 0) name += ", resident B";
  if (config.staging.passes > 1) name += text(", epilogue in {} passes", config.staging.passes);
  return config.staging.output ? name : name + ", direct store";
}

Dim TmaGemmChoice::scheduled_rows(const TmaProblem& problem) const {
  const int halo = config.halo.width;
  if (halo == 0) return problem.gemm.m;
  return round_up(problem.window.output[0], halo) * round_up(problem.window.output[1], config.tile_m() / halo) *
         problem.planes();
}

Dim TmaGemmChoice::tiles(const TmaProblem& problem) const {
  return ceil_div(scheduled_rows(problem), int64_t{config.tile_m()} * config.cluster_m()) *
         ceil_div(problem.n, config.output_n());
}

Program write_warp_specialized(const Job& job, const TmaProblem& problem, const TmaGemmChoice& choice,
                               const PartnerGemm& partner) {
  kernels::TmaGemmConfig config = choice.config;
  config.store_width = common_width({problem.gemm.n}, 2);
  config.a_parts = static_cast<int>(problem.a.size());
  config.axes = problem.axes();
  config.grouped = problem.is_grouped();
  config.has_whole_subtiles = problem.n.is_multiple_of(config.subtile_n());
  config.b_is_fixed = has_fixed_b(job) && (!config.gated || has_fixed_b(*partner.gate));
  config.bias_is_fixed = has_fixed_bias(job) && (!config.gated || has_fixed_bias(*partner.gate));
  config.next_b_is_fixed = partner.next != nullptr && has_fixed_b(*partner.next);

  KernelSource source(job, choice.name(), Indices::narrow);
  source.type("Element", problem.gemm.dtype);
  write_operand_maps(source, problem, config);
  if (config.staging.source) {
    source.type("Source", choice.source.dtype());
    source.tensor_map("source", staged_recipe(problem, config, choice.source.dtype(), job.operand_of(choice.source),
                                              config.warpgroup_m()));
  }
  if (config.staging.output) {
    source.type("Output", job.output().dtype());
    source.tensor_map(
        "output", staged_recipe(problem, config, job.output().dtype(), job.output_operand(), config.rows_per_store()));
  } else {
    write_outputs(source);
  }
  write_sizes(source, problem, choice);
  write_scale(source, "scale", *job.anchor, 1);
  write_bias(source, 1);
  write_epilogue(source, config.store_width, choice.source);
  if (partner.next != nullptr) write_next_gemm(source, *partner.next, config);
  if (partner.gate != nullptr) write_gate(source, *partner.gate, config);
  source.instantiate("gemm/warp_specialized.cuh", kernel_type(config), config);

  const int resident_blocks = job.architecture.multiprocessors * choice.blocks_per_multiprocessor;
  const Dim tiles = choice.tiles(problem);
  const Dim clusters = config.split_k > 1 ? tiles : min(tiles, std::max(resident_blocks / config.cluster(), 1));
  return source.finish(clusters * config.cluster(),
                       {config.threads(), choice.shared_bytes(), choice.blocks_per_multiprocessor, config.cluster()});
}

}  // namespace ingot::cuda
