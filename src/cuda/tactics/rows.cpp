// Reduce, ArgReduce, Softmax and Normalize.
#include <algorithm>
#include <bit>
#include <cmath>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/movement.hpp"
#include "rows/config.hpp"

namespace ingot::cuda {
namespace {

struct Axes {
  Shape sizes;
  Shape strides;
};

struct RowProblem {
  /// This is the kernel's type in reductions.cuh.
  std::string kernel;
  std::string_view name;
  /// Whether there is a result for each element, not one for each row.
  bool keeps_shape = false;
  kernels::RowsConfig config;
  Axes kept;
  Axes reduced;

  Dim rows() const { return product(kept.sizes); }
  Dim length() const { return product(reduced.sizes); }
};

std::optional<RowProblem> describe(const Job& job) {
  RowProblem problem;
  Ints axes;
  if (const auto* reduce = job.anchor_as<ops::Reduce>()) {
    problem = {text("Reduce<config, Problem, Reduction::{}>",
                    names_of(reduce->reduction)[static_cast<size_t>(reduce->reduction)]),
               "reduce"};
    axes = reduce->axes;
  } else if (const auto* extreme = job.anchor_as<ops::ArgReduce>()) {
    problem = {
        text("ArgReduce<config, Problem, {}>", extreme->largest), "arg reduce", false, {.last_wins = extreme->last}};
    axes = {extreme->axis};
  } else if (const auto* softmax = job.anchor_as<ops::Softmax>()) {
    problem = {text("Softmax<config, Problem, {}>", softmax->log), "softmax", true};
    axes = {softmax->axis};
  } else if (const auto* normalize = job.anchor_as<ops::Normalize>()) {
    require(std::isfinite(normalize->epsilon), "epsilon must be a finite number, but is {}", normalize->epsilon);
    problem = {
        text("Normalize<config, Problem, {}>", normalize->centered), "norm", true, {.epsilon = normalize->epsilon}};
    axes = normalize->axes;
  } else {
    return std::nullopt;
  }
  problem.config.prefetching_blocks = job.architecture.multiprocessors;

  const View input = View::whole(job.anchor->inputs[0]);
  // A vector stays within the innermost axes of one kind.
  Dim innermost = 1;
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (input.shape[axis] == 1) continue;
    const bool reduced = std::find(axes.begin(), axes.end(), axis) != axes.end();
    innermost = reduced == problem.config.contiguous ? innermost * input.shape[axis] : input.shape[axis];
    problem.config.contiguous = reduced;
    (reduced ? problem.reduced : problem.kept).sizes.push_back(input.shape[axis]);
    (reduced ? problem.reduced : problem.kept).strides.push_back(input.strides[axis]);
  }
  problem.config.width = innermost == 0 ? 1 : common_width({innermost}, std::min(16 / bytes_of(input.base.dtype()), 8));
  return problem;
}

/// Adds the parameters `row` and `position`, and returns their linear index in the anchor's operand.
Affine index_parameters(FunctionWriter& function, const RowProblem& problem) {
  const auto parameter = [&](std::string_view name, const Axes& axes, bool is_vector) {
    const Dim count = product(axes.sizes);
    return function
        .restride(is_vector ? function.vector_parameter(name, count) : function.index_parameter(name, count),
                  axes.sizes, axes.strides)
        .value();
  };
  const Affine row = parameter("row", problem.kept, !problem.config.contiguous);
  return row + parameter("position", problem.reduced, problem.config.contiguous);
}

void write_results(KernelSource& source, const RowProblem& problem) {
  const Job& job = source.job();
  if (!problem.keeps_shape) {
    ElementWriter finish(source, problem.config.row_step());
    const Affine row = finish.vector_parameter("row", problem.rows());
    finish.provide("results", job.anchor->result(), row);
    return finish.finish_with("finish", job.outputs(), row);
  }
  FunctionWriter index(source, problem.config.width);
  index.line(text("return {};", index.print(index_parameters(index, problem))));
  index.finish("Index", "index_of");

  ElementWriter finish(source, problem.config.width);
  const Affine at = index_parameters(finish, problem);
  finish.provide("results", job.anchor->result(), at);
  finish.provide_row("result_of", job.anchor->result());
  finish.finish_with("finish", job.outputs(), at);

  ElementWriter prefetch(source, problem.config.width);
  const Affine ahead = index_parameters(prefetch, problem);
  prefetch.ignore(job.anchor->result(), ahead);
  prefetch.finish_prefetching("prefetch_fixed", job.output(), ahead, true);
}

std::string rows_name(const RowProblem& problem) {
  return text("{}, {} threads per row", problem.name, problem.config.threads_per_row);
}

Dim row_blocks(const RowProblem& problem) {
  return ceil_div(problem.rows(), int64_t{problem.config.groups()} * problem.config.row_step());
}

Program write_rows(const Job& job, const RowProblem& problem, Indices indices) {
  KernelSource source(job, rows_name(problem), indices);
  source.type("Element", job.anchor->inputs[0].dtype());
  source.size("rows", problem.rows());
  source.size("length", problem.length());
  write_outputs(source);
  ElementWriter element(source, problem.config.width);
  element.finish_with("element", {job.anchor->inputs[0]}, index_parameters(element, problem));
  write_results(source, problem);
  source.instantiate("rows/reductions.cuh", problem.kernel, problem.config);
  return source.finish(row_blocks(problem), {problem.config.threads});
}

/// An element that is sampled from a grid takes a gather for each neighbour.
int64_t loads_per_element(const Job& job) {
  const auto gathers_by_data = [&](const Node& node) {
    return node.op.as<ops::Gather>() != nullptr && !job.is_fixed(node.inputs[1]);
  };
  return std::max<int64_t>(std::ranges::count_if(job.body.nodes(), gathers_by_data), 1);
}

/// Works in microseconds. A round trip to memory takes 0.5, and a multiprocessor hides it among 1,536 threads.
double estimate_rows(const Job& job, const RowProblem& problem, int64_t vectors_per_thread) {
  const kernels::RowsConfig& config = problem.config;
  const double passes = problem.keeps_shape && config.cached_vectors == 0 ? 3 : 1;
  const int64_t loads = vectors_per_thread * loads_per_element(job);
  const double round_trips = config.cached_vectors > 0 ? 1 : passes * static_cast<double>(divide_up(loads, 4));
  const double shuffles = 0.02 * std::bit_width(static_cast<unsigned>(config.threads_per_row));
  const double barriers = config.threads_per_row > 32 ? 0.15 : 0;
  const double latency = 0.5 * round_trips + 0.05 * static_cast<double>(vectors_per_thread) + (shuffles + barriers);
  // Memory is read in sectors of 32 bytes, and best in lines of 128.
  const int run_bytes = (config.contiguous ? config.threads_per_row : config.groups()) * config.width *
                        bytes_of(job.anchor->inputs[0].dtype());
  const double waste = 1 + 16.0 / run_bytes + 0.2 * (passes - 1);
  return wave_microseconds(job, job.likely(row_blocks(problem)), latency * config.threads / 1536, latency) +
         memory_microseconds(job) * waste;
}

}  // namespace

void propose_rows(const Job& job, Candidates& candidates) {
  std::optional<RowProblem> problem = describe(job);
  if (!problem) return;
  kernels::RowsConfig& config = problem->config;
  const int64_t vectors = job.likely(problem->length()) / config.position_step();
  for (int sharers = 1; sharers <= 1024 && (sharers == 1 || sharers < 2 * vectors); sharers *= 2) {
    config.threads_per_row = sharers;
    config.threads = config.contiguous ? std::max(sharers, 128) : std::clamp(8 * sharers, 128, 512);
    if (sharers > config.threads) break;
    const int64_t each = divide_up(vectors, sharers);
    const bool fits = problem->length().is_constant() && each * config.width <= (config.threads > 256 ? 16 : 48);
    config.cached_vectors = problem->keeps_shape && fits ? static_cast<int>(each) : 0;
    config.unroll = problem->length().is_constant() ? static_cast<int>(std::clamp<int64_t>(each, 1, 4)) : 4;
    candidates.push_back({.name = rows_name(*problem),
                          .microseconds = estimate_rows(job, *problem, each),
                          .write = [&job, problem](Indices indices) { return write_rows(job, *problem, indices); },
                          .universal = true});
  }
}

}  // namespace ingot::cuda
