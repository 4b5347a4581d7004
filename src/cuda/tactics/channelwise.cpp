// Pools and depthwise convolutions.
#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/patch.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

constexpr int channelwise_threads = 128;

Program write_plain(const Job& job, const Channelwise& problem, int width, Indices indices) {
  const Type& result = job.anchor->types[0];
  KernelSource source(job, "channelwise", indices);
  problem.write(source, width);
  source.reads("input", job.view(0));
  write_window(source, problem.window, problem.transposed);
  source.size("pixels", product(std::span(result.shape).first(result.rank() - 1)));
  source.size("tap_count", product(problem.window.taps));
  return source.finish(ceil_div(result.count(), int64_t{channelwise_threads} * width), {channelwise_threads});
}

Dim thread_count(const Channelwise& problem, const Patch& patch) {
  const Plane plane(problem.node, problem.window);
  const Value image = problem.node.inputs[0];
  return image.size(0) * ceil_div(plane.y.output, patch.rows) * ceil_div(plane.x.output, patch.columns) *
         floor_div(image.size(-1), patch.width);
}

Program write_tiled(const Job& job, const Channelwise& problem, const Patch& patch) {
  KernelSource source(job, "channelwise_tiled", Indices::narrow);
  patch.write(source, problem);
  source.reads("input", job.view(0));
  source.size("images", problem.node.inputs[0].size(0));
  return source.finish(ceil_div(thread_count(problem, patch), channelwise_threads), {channelwise_threads, 0, 2});
}

double estimate(const Job& job, int64_t thread_total, double instructions, int width) {
  const double busy = instructions * (channelwise_threads / 32.0) / 3.2 / cycles_per_microsecond;
  const double compute = wave_microseconds(job, divide_up(thread_total, channelwise_threads), busy,
                                           3 * instructions / cycles_per_microsecond);
  return compute + memory_microseconds(job) * (1 + 0.5 / width);
}

void propose_tiled(const Job& job, const Channelwise& problem, int widest, Candidates& candidates) {
  for (const Patch& patch : Patch::choices(problem, widest)) {
    candidates.push_back(
        {text("channelwise, {}x{} pixels of {} channels", patch.rows, patch.columns, patch.width),
         estimate(job, job.likely(thread_count(problem, patch)), patch.instructions(problem), patch.width),
         {},
         [&job, problem, patch](Indices) { return write_tiled(job, problem, patch); }});
  }
}

}  // namespace

void propose_channelwise(const Job& job, Candidates& candidates) {
  const std::optional<Channelwise> found = job.anchor != nullptr ? Channelwise::of(*job.anchor) : std::nullopt;
  if (!found) return;
  const Channelwise problem = *found;
  const Type& result = job.anchor->types[0];
  const int width = common_width({result.shape.back()}, std::min(16 / bytes_of(result.dtype), 8));

  const auto instructions =
      static_cast<double>(60 + product(problem.window.taps) * (15 + width * (problem.weighted ? 5 : 2)));
  candidates.push_back({"channelwise",
                        estimate(job, job.likely(result.count()) / width, instructions, width),
                        {},
                        [&job, problem, width](Indices indices) { return write_plain(job, problem, width, indices); },
                        true});
  if (problem.window.taps.size() <= 2 && !problem.transposed && computed_type(result.dtype) == DType::f32) {
    propose_tiled(job, problem, width, candidates);
  }
}

}  // namespace ingot::cuda
