// Bodies with no anchor.
#include <algorithm>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/movement.hpp"

namespace ingot::cuda {
namespace {

int widest_store(const Job& job) { return std::min(16 / bytes_of(job.output().dtype()), 8); }

Program write_pointwise(const Job& job, int width, Indices indices) {
  const Dim count = job.output().type().count();
  const int64_t packs_each = job.likely(count) / width / job.architecture.multiprocessors;
  const int threads = packs_each < 512 ? 128 : 256;
  // More loads in flight for each thread, once there are enough threads to fill the GPU.
  const int repeats = packs_each < 8192 ? 1 : std::clamp(16 / width, 2, 4);

  KernelSource source(job, "pointwise", indices);
  source.constant("width", width);
  source.constant("repeats", repeats);
  source.passed_size("count", count);
  write_output(source);
  ElementWriter element(source, width);
  element.finish_with("element", job.output(), element.lanes_parameter("place", count));
  return source.finish(ceil_div(count, int64_t{threads} * width * repeats), {threads});
}

/// The output as [planes, area], if its elements are gathered one by one.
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

Program write_planes(const Job& job, const Shape& shape, int planes, int width) {
  constexpr int threads = 128;
  KernelSource source(job, "pointwise_planes", Indices::narrow);
  source.constant("planes", planes);
  source.constant("width", width);
  source.size("area", shape[1]);
  write_output(source);
  ElementWriter element(source, width);
  element.finish_with("element", job.output(), coordinate_parameters(element, shape));
  return source.finish(floor_div(shape[0], planes) * ceil_div(shape[1], int64_t{threads} * width), {threads, 0, 5});
}

void propose_planes(const Job& job, Candidates& candidates) {
  const std::optional<Shape> shape = planar_shape(job);
  if (!shape || job.likely((*shape)[1]) < 256) return;
  for (const auto& [planes, width] : {std::pair(16, 2), {8, 4}, {8, 2}, {32, 1}, {4, 4}, {8, 1}}) {
    if (!(*shape)[0].is_multiple_of(planes) || !(*shape)[1].is_multiple_of(width)) continue;
    candidates.push_back(
        {text("pointwise, {} wide in {} planes", width, planes),
         memory_microseconds(job) * (1 + 4.0 / (planes * width)),
         {},
         [&job, shape, planes = planes, width = width](Indices) { return write_planes(job, *shape, planes, width); }});
  }
}

/// The output as [outer, across, last], if a Transpose makes memory run along `across` and not along `last`.
std::optional<Shape> turned_shape(const Job& job) {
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

Program write_transpose(const Job& job, const Shape& shape, int tile, Indices indices) {
  const int read_width = common_width({shape[1]}, widest_store(job));
  const int write_width = common_width({shape[2]}, widest_store(job));
  KernelSource source(job, "transpose", indices);
  source.type("Output", job.output().dtype());
  source.constant("tile", tile);
  source.constant("read_width", read_width);
  source.constant("write_width", write_width);
  source.size("across", shape[1]);
  source.size("last", shape[2]);
  write_output(source);

  ElementWriter element(source, read_width);
  const Affine outer = element.index_parameter("outer", shape[0]);
  const Affine across = element.lanes_parameter("across", shape[1]);
  const Affine last = element.index_parameter("last", shape[2]);
  element.finish_with("element", job.output(), (outer * shape[1] + across) * shape[2] + last);
  return source.finish(shape[0] * ceil_div(shape[1], tile) * ceil_div(shape[2], tile), {4 * tile});
}

}  // namespace

void propose_pointwise(const Job& job, Candidates& candidates) {
  if (job.anchor != nullptr) return;
  const Dim count = job.output().type().count();
  const auto add = [&](int width, std::vector<Condition> guards) {
    const bool universal = guards.empty();
    candidates.push_back({text("pointwise, {} wide", width), memory_microseconds(job) * (1.5 + 1.0 / width),
                          std::move(guards),
                          [&job, width](Indices indices) { return write_pointwise(job, width, indices); }, universal});
  };
  const int sure_width = common_width({count}, widest_store(job));
  add(sure_width, {});
  propose_planes(job, candidates);
  if (sure_width < widest_store(job)) add(widest_store(job), {at_most(floor_mod(count, widest_store(job)), 0)});
}

void propose_transpose(const Job& job, Candidates& candidates) {
  if (job.anchor != nullptr) return;
  const std::optional<Shape> shape = turned_shape(job);
  if (!shape) return;
  const int64_t narrower = std::min(job.likely((*shape)[1]), job.likely((*shape)[2]));
  if (narrower < 16) return;
  const int tile = narrower >= 64 && bytes_of(job.output().dtype()) <= 4 ? 64 : 32;
  candidates.push_back({text("transpose, tiles of {}", tile),
                        memory_microseconds(job) * 1.2,
                        {},
                        [&job, shape, tile](Indices indices) { return write_transpose(job, *shape, tile, indices); },
                        true});
}

}  // namespace ingot::cuda
