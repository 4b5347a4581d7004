// The groups of a channels-last image are few, and lie in short runs far apart, so they make poor rows.
#include "cuda/tactics/group_norm.hpp"

#include <algorithm>
#include <cmath>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/tactic.hpp"
#include "rows/config.hpp"

namespace ingot::cuda {
namespace {

constexpr int most_threads = 512;
constexpr int most_groups = 128;
/// Every block of the second kernel reads this many of the first one's results, at most.
constexpr int most_partials = 8192;

struct GroupNormProblem {
  Dim images = 1;
  Dim pixels = 1;
  kernels::GroupNormConfig config;

  Shape shape() const { return {images, pixels, config.channels()}; }
};

/// Sees the input as [images, pixels, groups, group size], of which the second and the fourth are reduced.
std::optional<GroupNormProblem> describe_groups(const Node& node) {
  const auto* norm = node.op.as<ops::Normalize>();
  if (norm == nullptr || !norm->centered || !std::isfinite(norm->epsilon)) return std::nullopt;
  const Value x = node.inputs[0];
  Shape sizes(4, 1);
  size_t part = 0;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) continue;
    if (std::ranges::binary_search(norm->axes, axis) != (part % 2 == 1)) ++part;
    if (part == sizes.size()) return std::nullopt;
    sizes[part] *= x.size(axis);
  }
  const Dim channels = sizes[2] * sizes[3];
  const int width = common_width({channels}, 16 / bytes_of(x.dtype()));
  if (part < 2 || computed_type(x.dtype()) != DType::f32 || !channels.is_constant() || channels == 0 ||
      channels.constant() > int64_t{most_threads} * width || sizes[2].constant() > most_groups) {
    return std::nullopt;
  }
  return GroupNormProblem{sizes[0],
                          sizes[1],
                          {.groups = static_cast<int>(sizes[2].constant()),
                           .group_size = static_cast<int>(sizes[3].constant()),
                           .width = width,
                           .epsilon = norm->epsilon}};
}

std::string group_norm_name(const kernels::GroupNormConfig& config) {
  return text("group norm, {} pieces", config.pieces);
}

/// Writes what both kernels have.
KernelSource source_for(const Job& job, const GroupNormProblem& problem, std::string_view name, Indices indices) {
  KernelSource source(job, name, indices);
  source.size("pixels", problem.pixels);
  source.writes("partials", job.scratch_operand(), DType::f32);
  ElementWriter element(source, problem.config.width);
  element.finish_with("element", {job.anchor->inputs[0]}, coordinate_parameters(element, problem.shape()));
  return source;
}

Program write_group_norm(const Job& job, const GroupNormProblem& problem, Indices indices) {
  const kernels::GroupNormConfig& config = problem.config;
  KernelSource first = source_for(job, problem, "group moments", indices);
  first.instantiate("rows/group_norm.cuh", "GroupMoments<config, Problem>", config);

  KernelSource second = source_for(job, problem, group_norm_name(config), indices);
  write_outputs(second);
  ElementWriter finish(second, config.width);
  const Affine at = coordinate_parameters(finish, problem.shape());
  finish.provide("results", job.anchor->result(), at);
  finish.finish_with("finish", job.outputs(), at);
  second.instantiate("rows/group_norm.cuh", "GroupNorm<config, Problem>", config);

  const Dim blocks = problem.images * min(problem.pixels, 1) * config.pieces;
  Program program = first.finish(blocks, {config.threads()});
  program.next = std::make_shared<Program>(second.finish(blocks, {config.threads()}));
  return program;
}

}  // namespace

bool has_group_norm_kernel(const Node& node) { return describe_groups(node).has_value(); }

void propose_group_norm(const Job& job, Candidates& candidates) {
  std::optional<GroupNormProblem> problem = job.anchor != nullptr ? describe_groups(*job.anchor) : std::nullopt;
  if (!problem) return;
  kernels::GroupNormConfig& config = problem->config;
  const int64_t pixels = std::max<int64_t>(job.likely(problem->pixels), 1);
  const int64_t images = std::max<int64_t>(job.likely(problem->images), 1);
  const int multiprocessors = job.architecture.multiprocessors;
  std::set<int64_t> piece_counts;
  for (const int blocks : {multiprocessors, 2 * multiprocessors})
    piece_counts.insert(
        std::clamp<int64_t>(blocks / images, 1, std::min<int64_t>(pixels, most_partials / config.groups)));
  const Dim scratch = problem->images * *piece_counts.rbegin() * config.groups * 2 * int64_t{sizeof(float)};

  for (const int64_t pieces : piece_counts) {
    const int64_t length = divide_up(pixels, pieces);
    const int64_t loads = divide_up(length, most_threads / config.columns());
    config.pieces = static_cast<int>(pieces);
    config.rows = static_cast<int>(divide_up(length, loads));
    config.unroll = loads <= 6 ? static_cast<int>(loads) : 4;
    // The input is read twice, and a second launch takes about two microseconds.
    const double idleness = std::max(1.0, multiprocessors / static_cast<double>(pieces * images));
    candidates.push_back(
        {.name = group_norm_name(config),
         .microseconds = 2 + 1.5 * memory_microseconds(job) * idleness,
         .write = [&job, problem](Indices indices) { return write_group_norm(job, *problem, indices); },
         .universal = true,
         .scratch = {scratch}});
  }
}

}  // namespace ingot::cuda
