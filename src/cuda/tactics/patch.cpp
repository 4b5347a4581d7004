#include "cuda/tactics/patch.hpp"

#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/product.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

Axis axis_from_end(const Node& node, const Window& window, size_t distance) {
  if (distance > window.taps.size()) return {};
  const size_t axis = window.taps.size() - distance;
  return {window.taps[axis],
          window.strides[axis],
          window.dilations[axis],
          window.pads[axis],
          node.inputs[0].shape()[axis + 1],
          window.output[axis]};
}

int64_t pixels_read(const Patch& patch, const Channelwise& problem) {
  const Plane plane(problem.node, problem.window);
  return plane.y.reach(patch.rows) * plane.x.reach(patch.columns);
}

bool are_weights_fixed(const Job& job) {
  return std::ranges::all_of(anchors_of(job.body), [&](const Node* anchor) {
    return std::all_of(anchor->inputs.begin() + 1, anchor->inputs.end(),
                       [&](Value value) { return job.is_fixed(value); });
  });
}

}  // namespace

std::optional<Channelwise> Channelwise::of(const Node& node) {
  if (const auto* pool = node.op.as<ops::Pool>())
    return Channelwise{node, pool->window, false, false, pool->reduction == Reduction::max};
  const auto* conv = node.op.as<ops::Conv>();
  if (conv == nullptr || !is_depthwise(node)) return std::nullopt;
  return Channelwise{node, conv->window, true, conv->transposed, false};
}

void Channelwise::write(KernelSource& source, int width) const {
  source.type("Element", node.inputs[0].dtype());
  source.flag("weighted", weighted);
  source.flag("takes_max", takes_max);
  source.constant("width", width);
  source.size("channels", node.inputs[0].size(-1));
  if (weighted) source.reads("weights", source.job().view(1));
  write_output(source);
  write_bias(source, width);
  write_epilogue(source, width);
}

Plane::Plane(const Node& node, const Window& window)
    : y(axis_from_end(node, window, 2)), x(axis_from_end(node, window, 1)) {}

void Plane::write(KernelSource& source, std::string_view prefix) const {
  for (const auto& [name, axis] : {std::pair('y', y), {'x', x}}) {
    source.constant(text("{}taps_{}", prefix, name), axis.taps);
    source.constant(text("{}stride_{}", prefix, name), axis.stride);
    source.constant(text("{}dilation_{}", prefix, name), axis.dilation);
    source.size(text("{}pad_{}", prefix, name), axis.pad);
    source.size(text("{}input_{}", prefix, name), axis.input);
    source.size(text("{}output_{}", prefix, name), axis.output);
  }
}

std::vector<Patch> Patch::choices(const Channelwise& problem, int widest) {
  std::vector<Patch> patches;
  const bool has_rows = Plane(problem.node, problem.window).y.output != 1;
  for (int width = widest; width >= std::min(widest, 2); width /= 2) {
    for (const auto& [rows, columns] : {std::pair(1, 1), {1, 2}, {2, 2}, {1, 4}, {2, 4}, {4, 4}, {1, 7}, {2, 7}}) {
      const Patch patch = {width, rows, columns};
      if (patch.registers(problem) <= 150 && pixels_read(patch, problem) <= 128 && (rows == 1 || has_rows))
        patches.push_back(patch);
    }
  }
  return patches;
}

int64_t Patch::registers(const Channelwise& problem) const {
  return (int64_t{rows} * columns + (problem.weighted ? product(problem.window.taps) : 0)) * width;
}

double Patch::instructions(const Channelwise& problem) const {
  const int64_t taps = product(problem.window.taps);
  const int64_t loads = pixels_read(*this, problem) + (problem.weighted ? taps : 0);
  return static_cast<double>(60 + loads * (width + 3) + int64_t{rows} * columns * (width * (taps + 3) + 6));
}

void Patch::write(KernelSource& source, const Channelwise& problem) const {
  problem.write(source, width);
  Plane(problem.node, problem.window).write(source, "");
  source.constant("patch_y", rows);
  source.constant("patch_x", columns);
  source.flag("weights_fixed", are_weights_fixed(source.job()));
}

}  // namespace ingot::cuda
