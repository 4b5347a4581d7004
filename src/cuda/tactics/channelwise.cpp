// Pools and depthwise convolutions.
#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/product.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

struct Channelwise {
  const Window& window;
  bool weighted = false;
  bool transposed = false;
  bool takes_max = false;
};

struct Patch {
  int width;
  int rows;
  int columns;
};

constexpr int channelwise_threads = 128;

void write_common(KernelSource& source, const Channelwise& problem, int width) {
  const Job& job = source.job();
  source.type("Element", job.anchor->inputs[0].dtype());
  source.flag("weighted", problem.weighted);
  source.flag("takes_max", problem.takes_max);
  source.constant("width", width);
  source.size("channels", job.anchor->inputs[0].size(-1));
  source.reads("input", job.view(0));
  if (problem.weighted) source.reads("weights", job.view(1));
  write_output(source);
  write_bias(source, width);
  write_epilogue(source, width);
}

Program write_plain(const Job& job, const Channelwise& problem, int width, Indices indices) {
  const Type& result = job.anchor->types[0];
  KernelSource source(job, "channelwise", indices);
  write_common(source, problem, width);
  write_window(source, problem.window, problem.transposed);
  source.size("pixels", product(std::span(result.shape).first(result.rank() - 1)));
  source.size("tap_count", product(problem.window.taps));
  return source.finish(ceil_div(result.count(), int64_t{channelwise_threads} * width), {channelwise_threads});
}

/// One spatial axis of a window. A window with a single axis has this for its first.
struct Axis {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim pad = 0;
  Dim input = 1;
  Dim output = 1;

  int64_t reach(int patch) const { return (patch - 1) * stride + (taps - 1) * dilation + 1; }
};

std::array<Axis, 2> plane_of(const Job& job, const Window& window) {
  std::array<Axis, 2> plane;
  for (size_t axis = 0; axis < window.taps.size(); ++axis) {
    plane[2 - window.taps.size() + axis] = {window.taps[axis],
                                            window.strides[axis],
                                            window.dilations[axis],
                                            window.pads[axis],
                                            job.anchor->inputs[0].shape()[axis + 1],
                                            window.output[axis]};
  }
  return plane;
}

Dim thread_count(const Job& job, const std::array<Axis, 2>& plane, const Patch& patch) {
  const Value image = job.anchor->inputs[0];
  return image.size(0) * ceil_div(plane[0].output, patch.rows) * ceil_div(plane[1].output, patch.columns) *
         floor_div(image.size(-1), patch.width);
}

Program write_tiled(const Job& job, const Channelwise& problem, const Patch& patch) {
  const auto plane = plane_of(job, problem.window);
  KernelSource source(job, "channelwise_tiled", Indices::narrow);
  write_common(source, problem, patch.width);
  const Values& operands = job.anchor->inputs;
  source.flag("weights_fixed",
              std::all_of(operands.begin() + 1, operands.end(), [&](Value value) { return job.is_fixed(value); }));
  source.size("images", operands[0].size(0));
  for (const auto& [name, axis, size] :
       {std::tuple('y', plane[0], patch.rows), std::tuple('x', plane[1], patch.columns)}) {
    source.constant(text("patch_{}", name), size);
    source.constant(text("taps_{}", name), axis.taps);
    source.constant(text("stride_{}", name), axis.stride);
    source.constant(text("dilation_{}", name), axis.dilation);
    source.size(text("pad_{}", name), axis.pad);
    source.size(text("input_{}", name), axis.input);
    source.size(text("output_{}", name), axis.output);
  }
  return source.finish(ceil_div(thread_count(job, plane, patch), channelwise_threads), {channelwise_threads, 0, 2});
}

double estimate(const Job& job, int64_t thread_total, double instructions, int width) {
  const double busy = instructions * (channelwise_threads / 32.0) / 3.2 / cycles_per_microsecond;
  const double compute = wave_microseconds(job, divide_up(thread_total, channelwise_threads), busy,
                                           3 * instructions / cycles_per_microsecond);
  return compute + memory_microseconds(job) * (1 + 0.5 / width);
}

void propose_tiled(const Job& job, const Channelwise& problem, int widest, Candidates& candidates) {
  const auto plane = plane_of(job, problem.window);
  const int64_t taps = plane[0].taps * plane[1].taps;
  for (int width = widest; width >= std::min(widest, 2); width /= 2) {
    for (const auto& [rows, columns] : {std::pair(1, 1), {1, 2}, {2, 2}, {1, 4}, {2, 4}, {4, 4}, {1, 7}, {2, 7}}) {
      const int64_t loads = plane[0].reach(rows) * plane[1].reach(columns);
      const int64_t registers = (rows * columns + (problem.weighted ? taps : 0)) * width;
      if (registers > 150 || loads > 128 || (rows > 1 && plane[0].output == 1)) continue;
      const Patch patch = {width, rows, columns};
      const int64_t instructions =
          60 + (loads + (problem.weighted ? taps : 0)) * (width + 3) + rows * columns * (width * (taps + 3) + 6);
      candidates.push_back(
          {text("channelwise, {}x{} pixels of {} channels", rows, columns, width),
           estimate(job, job.likely(thread_count(job, plane, patch)), static_cast<double>(instructions), width),
           {},
           [&job, problem, patch](Indices) { return write_tiled(job, problem, patch); }});
    }
  }
}

}  // namespace

void propose_channelwise(const Job& job, Candidates& candidates) {
  const auto* pool = job.anchor_as<ops::Pool>();
  const auto* conv = job.anchor_as<ops::Conv>();
  if (pool == nullptr && (conv == nullptr || !is_depthwise(*job.anchor))) return;
  const Channelwise problem = pool != nullptr
                                  ? Channelwise{pool->window, false, false, pool->reduction == Reduction::max}
                                  : Channelwise{conv->window, true, conv->transposed, false};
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
