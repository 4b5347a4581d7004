#include "cuda/tactics/register_tile.hpp"

#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

using kernels::TiledDepthwiseConfig;

Axis axis_from_end(const Node& node, const Window& window, size_t distance) {
  if (distance > window.taps.size()) return {};
  const size_t axis = window.taps.size() - distance;
  // No register tile suits a window of this size, and the limit keeps the spans within an int.
  const auto at = [&](const Ints& values) { return static_cast<int>(std::min<int64_t>(values[axis], 129)); };
  return {{at(window.taps), at(window.strides), at(window.dilations)},
          window.pads[axis],
          node.inputs[0].shape()[axis + 1],
          window.output[axis]};
}

int pixels_read(const TiledDepthwiseConfig& config) {
  return config.y.span(config.thread_y) * config.x.span(config.thread_x);
}

}  // namespace

bool are_weights_fixed(const Job& job) {
  return std::ranges::all_of(anchors_of(job.body), [&](const Node* anchor) {
    return std::all_of(anchor->inputs.begin() + 1, anchor->inputs.end(),
                       [&](Value value) { return job.is_fixed(value); });
  });
}

std::optional<DepthwiseProblem> DepthwiseProblem::of(const Node& node) {
  if (const auto* pool = node.op.as<ops::Pool>())
    return DepthwiseProblem{node, pool->window, false, false, pool->reduction == Reduction::max};
  const auto* conv = node.op.as<ops::Conv>();
  if (conv == nullptr || !is_depthwise(node)) return std::nullopt;
  return DepthwiseProblem{node, conv->window, true, conv->transposed, false};
}

void DepthwiseProblem::write(KernelSource& source, int width) const {
  source.type("Element", node.inputs[0].dtype());
  source.size("channels", node.inputs[0].size(-1));
  if (has_weights) source.reads("weights", source.job().view(1));
  write_outputs(source);
  write_bias(source, width);
  write_epilogue(source, width);
}

Plane::Plane(const Node& node, const Window& window)
    : z(axis_from_end(node, window, 3)), y(axis_from_end(node, window, 2)), x(axis_from_end(node, window, 1)) {}

int Plane::odd_factor(const Job& job) const {
  for (const int factor : {7, 5, 3}) {
    if (job.likely(x.output) % factor == 0) return factor;
  }
  return 4;
}

void Plane::write(KernelSource& source, std::string_view prefix) const {
  for (const auto& [name, axis] : {std::pair('z', z), {'y', y}, {'x', x}}) {
    source.size(text("{}pad_{}", prefix, name), axis.pad);
    source.size(text("{}input_{}", prefix, name), axis.input);
    source.size(text("{}output_{}", prefix, name), axis.output);
  }
}

std::vector<TiledDepthwiseConfig> register_tiles(const Job& job, const DepthwiseProblem& problem, int widest) {
  if (std::ranges::any_of(problem.window.strides, [](int64_t stride) { return stride > 128; })) return {};
  const Plane plane(problem.node, problem.window);
  TiledDepthwiseConfig config = {.y = plane.y.config,
                                 .x = plane.x.config,
                                 .has_weights = problem.has_weights,
                                 .takes_max = problem.takes_max,
                                 .weights_are_fixed = are_weights_fixed(job)};
  const int odd = plane.odd_factor(job);
  const std::set<std::pair<int, int>> shapes = {{1, 1}, {1, 2}, {2, 2}, {1, 4}, {2, 4}, {4, 4}, {1, odd}, {2, odd}};
  std::vector<TiledDepthwiseConfig> tiles;
  for (config.width = widest; config.width >= std::min(widest, 2); config.width /= 2) {
    for (const auto& shape : shapes) {
      std::tie(config.thread_y, config.thread_x) = shape;
      if (registers_of(config) <= 150 && pixels_read(config) <= 128 && (config.thread_y == 1 || plane.y.output != 1))
        tiles.push_back(config);
    }
  }
  return tiles;
}

int registers_of(const TiledDepthwiseConfig& config) {
  return (config.thread_y * config.thread_x + (config.has_weights ? config.taps() : 0)) * config.width;
}

double instructions_of(const TiledDepthwiseConfig& config) {
  const int loads = pixels_read(config) + (config.has_weights ? config.taps() : 0);
  return 60 + loads * (config.width + 3) + config.thread_y * config.thread_x * (config.width * (config.taps() + 3) + 6);
}

}  // namespace ingot::cuda
