// Depthwise convolutions and pools.
#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/register_tile.hpp"
#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {
namespace {

Program write_direct(const Job& job, const DepthwiseProblem& problem, int width, Indices indices) {
  const Type& result = job.anchor->types[0];
  KernelSource source(job, "depthwise", indices);
  problem.write(source, width);
  source.reads("input", job.view(0));
  const kernels::DepthwiseConfig config = {.width = width,
                                           .has_weights = problem.has_weights,
                                           .takes_max = problem.takes_max,
                                           .window = write_window(source, problem.window, problem.transposed)};
  source.size("pixels", product(std::span(result.shape).first(result.rank() - 1)));
  source.size("tap_count", product(problem.window.taps));
  source.instantiate("conv/depthwise.cuh", "Depthwise<config, Problem>", config);
  return source.finish(ceil_div(result.count(), int64_t{config.threads} * width), {config.threads});
}

Dim thread_count(const DepthwiseProblem& problem, const kernels::TiledDepthwiseConfig& config) {
  const Plane plane(problem.node, problem.window);
  const Value image = problem.node.inputs[0];
  return image.size(0) * ceil_div(plane.y.output, config.thread_y) * ceil_div(plane.x.output, config.thread_x) *
         floor_div(image.size(-1), config.width);
}

std::string tiled_name(const kernels::TiledDepthwiseConfig& config) {
  return text("depthwise, {}x{}x{} per thread", config.thread_y, config.thread_x, config.width);
}

Program write_tiled(const Job& job, const DepthwiseProblem& problem, const kernels::TiledDepthwiseConfig& config) {
  KernelSource source(job, tiled_name(config), Indices::narrow);
  problem.write(source, config.width);
  Plane(problem.node, problem.window).write(source, "");
  source.reads("input", job.view(0));
  source.size("images", problem.node.inputs[0].size(0));
  source.instantiate("conv/depthwise_tiled.cuh", "TiledDepthwise<config, Problem>", config);
  return source.finish(ceil_div(thread_count(problem, config), config.threads), {config.threads, 0, 2});
}

/// A block's four warps issue 3.2 instructions a cycle together, and a lone warp issues one in three cycles.
double estimate_depthwise(const Job& job, int64_t threads, double instructions, int width) {
  return wave_microseconds(job, divide_up(threads, 128), microseconds_of(job, 4 * instructions / 3.2),
                           microseconds_of(job, 3 * instructions)) +
         memory_microseconds(job) * (1 + 0.5 / width);
}

}  // namespace

void propose_depthwise(const Job& job, Candidates& candidates) {
  const std::optional<DepthwiseProblem> found =
      job.anchor != nullptr ? DepthwiseProblem::of(*job.anchor) : std::nullopt;
  if (!found) return;
  const DepthwiseProblem problem = *found;
  const Type& result = job.anchor->types[0];
  const int width = common_width({result.shape.back()}, std::min(16 / bytes_of(result.dtype), 8));

  const auto instructions =
      static_cast<double>(60 + product(problem.window.taps) * (15 + width * (problem.has_weights ? 5 : 2)));
  candidates.push_back(
      {.name = "depthwise",
       .microseconds = estimate_depthwise(job, job.likely(result.count()) / width, instructions, width),
       .write = [&job, problem, width](Indices indices) { return write_direct(job, problem, width, indices); },
       .universal = true});
  if (problem.window.taps.size() > 2 || problem.transposed || computed_type(result.dtype) != DType::f32) return;
  for (const kernels::TiledDepthwiseConfig& config : register_tiles(job, problem, width)) {
    candidates.push_back({.name = tiled_name(config),
                          .microseconds = estimate_depthwise(job, job.likely(thread_count(problem, config)),
                                                             instructions_of(config), config.width),
                          .write = [&job, problem, config](Indices) { return write_tiled(job, problem, config); }});
  }
}

}  // namespace ingot::cuda
