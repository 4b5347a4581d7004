// Bodies with no anchor.
#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/movement.hpp"
#include "pointwise/config.hpp"

namespace ingot::cuda {
namespace {

int widest_store(const Job& job) { return std::min(16 / bytes_of(job.output().dtype()), 8); }

std::string pointwise_name(int width) { return text("pointwise, {} wide", width); }

Program write_pointwise(const Job& job, int width, Indices indices) {
  const Dim count = job.output().type().count();
  const int64_t vectors_per_multiprocessor = job.likely(count) / width / job.architecture.multiprocessors;
  // Once there are enough threads to fill the GPU, each keeps more loads in flight.
  const kernels::PointwiseConfig config = {
      .threads = vectors_per_multiprocessor < 512 ? 128 : 256,
      .width = width,
      .unroll = vectors_per_multiprocessor < 8192 ? 1 : std::clamp(16 / width, 2, 4)};
  KernelSource source(job, pointwise_name(width), indices);
  source.passed_size("count", count);
  write_outputs(source);
  ElementWriter element(source, width);
  element.finish_with("element", job.outputs(), element.vector_parameter("index", count));
  source.instantiate("pointwise/pointwise.cuh", "Pointwise<config, Problem>", config);
  return source.finish(ceil_div(count, int64_t{config.threads} * width * config.unroll), {config.threads});
}

/// Gives the output's shape as [planes, area], if its elements are gathered one by one.
std::optional<Shape> planar_shape(const Job& job) {
  const Shape& shape = job.output().shape();
  const auto gathers_singly = [](const Node& node) {
    const auto* gather = node.op.as<ops::Gather>();
    return gather != nullptr && gather->axis == node.inputs[0].rank() - 1 && node.inputs[0].rank() > 2;
  };
  if (shape.size() < 3 || std::ranges::none_of(job.body.nodes(), gathers_singly)) return std::nullopt;
  const size_t outer = std::min<size_t>(shape.size() - 1, 2);
  return Shape{product(std::span(shape).first(outer)), product(std::span(shape).subspan(outer))};
}

std::string planes_name(const kernels::PointwiseConfig& config) {
  return text("{} in {} planes", pointwise_name(config.width), config.unroll);
}

Program write_planes(const Job& job, const Shape& shape, const kernels::PointwiseConfig& config) {
  KernelSource source(job, planes_name(config), Indices::narrow);
  source.size("area", shape[1]);
  write_outputs(source);
  ElementWriter element(source, config.width);
  element.finish_with("element", job.outputs(), coordinate_parameters(element, shape));
  source.instantiate("pointwise/planes.cuh", "PlanarPointwise<config, Problem>", config);
  return source.finish(floor_div(shape[0], config.unroll) * ceil_div(shape[1], int64_t{config.threads} * config.width),
                       {config.threads, 0, 5});
}

void propose_planes(const Job& job, Candidates& candidates) {
  const std::optional<Shape> shape = planar_shape(job);
  if (!shape || job.likely((*shape)[1]) < 256) return;
  for (const auto& [planes, width] : {std::pair(16, 2), {8, 4}, {8, 2}, {32, 1}, {4, 4}, {8, 1}}) {
    if (!(*shape)[0].is_multiple_of(planes) || !(*shape)[1].is_multiple_of(width)) continue;
    const kernels::PointwiseConfig config = {128, width, planes};
    candidates.push_back({.name = planes_name(config),
                          .microseconds = memory_microseconds(job) * (1 + 4.0 / (planes * width)),
                          .write = [&job, shape, config](Indices) { return write_planes(job, *shape, config); }});
  }
}

/// Gives the output's shape as [outer, rows, columns], if a Transpose makes memory run along the rows.
std::optional<Shape> transposed_shape(const Job& job) {
  for (const Value value : aligned_values(job)) {
    if (!value.as<ops::Transpose>()) continue;
    const View view = view_of(value).value_or(View::whole(value.input(0)).then(value.node->op).value());
    const auto found = std::find(view.strides.begin(), view.strides.end(), Dim(1));
    if (found == view.strides.end()) continue;
    const auto sizes = [&](size_t begin, size_t end) {
      return product(std::span(view.shape).subspan(begin, end - begin));
    };
    const size_t end = found - view.strides.begin() + 1;
    size_t begin = end - 1;
    while (begin > 0 && view.strides[begin - 1] == sizes(begin, end)) --begin;
    if (sizes(end, view.shape.size()) != 1)
      return Shape{sizes(0, begin), sizes(begin, end), sizes(end, view.shape.size())};
  }
  return std::nullopt;
}

std::string transpose_name(int tile) { return text("transpose {0}x{0}", tile); }

Program write_transpose(const Job& job, const Shape& shape, int tile, Indices indices) {
  const kernels::TransposeConfig config = {tile, common_width({shape[1]}, widest_store(job)),
                                           common_width({shape[2]}, widest_store(job))};
  KernelSource source(job, transpose_name(tile), indices);
  source.type("Element", job.output().dtype());
  source.size("rows", shape[1]);
  source.size("columns", shape[2]);
  write_outputs(source);

  ElementWriter element(source, config.load_width);
  const Affine outer = element.index_parameter("outer", shape[0]);
  const Affine row = element.vector_parameter("row", shape[1]);
  const Affine column = element.index_parameter("column", shape[2]);
  element.finish_with("element", {job.output()}, (outer * shape[1] + row) * shape[2] + column);
  source.instantiate("pointwise/transpose.cuh", "Transpose<config, Problem>", config);
  return source.finish(shape[0] * ceil_div(shape[1], tile) * ceil_div(shape[2], tile), {config.threads()});
}

}  // namespace

void propose_pointwise(const Job& job, Candidates& candidates) {
  if (job.anchor != nullptr) return;
  const Dim count = job.output().type().count();
  const auto add = [&](int width, std::vector<Condition> guards) {
    const bool universal = guards.empty();
    candidates.push_back({pointwise_name(width), memory_microseconds(job) * (1.5 + 1.0 / width), std::move(guards),
                          [&job, width](Indices indices) { return write_pointwise(job, width, indices); }, universal});
  };
  const int sure_width = common_width({count}, widest_store(job));
  add(sure_width, {});
  propose_planes(job, candidates);
  if (sure_width < widest_store(job)) add(widest_store(job), {at_most(floor_mod(count, widest_store(job)), 0)});
}

void propose_transpose(const Job& job, Candidates& candidates) {
  if (job.anchor != nullptr || job.outputs().size() > 1) return;
  const std::optional<Shape> shape = transposed_shape(job);
  if (!shape) return;
  const int64_t narrower = std::min(job.likely((*shape)[1]), job.likely((*shape)[2]));
  if (narrower < 16) return;
  const int tile = narrower >= 64 && bytes_of(job.output().dtype()) <= 4 ? 64 : 32;
  candidates.push_back({transpose_name(tile),
                        memory_microseconds(job) * 1.2,
                        {},
                        [&job, shape, tile](Indices indices) { return write_transpose(job, *shape, tile, indices); },
                        true});
}

}  // namespace ingot::cuda
