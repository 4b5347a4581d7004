// Reduce, ArgReduce, Softmax and Normalize.
#include <algorithm>
#include <bit>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

struct Axes {
  Shape sizes;
  Shape strides;
};

struct RowProblem {
  /// As rows.cuh names it.
  std::string operation;
  /// Whether there is a result for each element, not one for each row.
  bool keeps_shape = false;
  double epsilon = 0;
  bool last_wins = false;
  Axes kept;
  Axes reduced;
  bool along_row = false;
  int width = 1;

  Dim rows() const { return product(kept.sizes); }
  Dim length() const { return product(reduced.sizes); }
  int position_step() const { return along_row ? width : 1; }
  int row_step() const { return along_row ? 1 : width; }
};

struct RowConfig {
  int threads;
  int members;
  int held;
};

std::optional<RowProblem> describe(const Job& job) {
  RowProblem problem;
  Ints axes;
  if (const auto* reduce = job.anchor_as<ops::Reduce>()) {
    problem.operation = names_of(reduce->reduction)[static_cast<size_t>(reduce->reduction)];
    axes = reduce->axes;
  } else if (const auto* extreme = job.anchor_as<ops::ArgReduce>()) {
    problem = {.operation = extreme->largest ? "arg_max" : "arg_min", .last_wins = extreme->last};
    axes = {extreme->axis};
  } else if (const auto* softmax = job.anchor_as<ops::Softmax>()) {
    problem = {.operation = softmax->log ? "log_softmax" : "softmax", .keeps_shape = true};
    axes = {softmax->axis};
  } else if (const auto* normalize = job.anchor_as<ops::Normalize>()) {
    problem = {.operation = normalize->centered ? "standardize" : "rescale",
               .keeps_shape = true,
               .epsilon = normalize->epsilon};
    axes = normalize->axes;
  } else {
    return std::nullopt;
  }

  const View input = View::whole(job.anchor->inputs[0]);
  // The innermost axes of one kind: lanes stay within them.
  Dim innermost = 1;
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (input.shape[axis] == 1) continue;
    const bool reduced = std::find(axes.begin(), axes.end(), axis) != axes.end();
    innermost = reduced == problem.along_row ? innermost * input.shape[axis] : input.shape[axis];
    problem.along_row = reduced;
    (reduced ? problem.reduced : problem.kept).sizes.push_back(input.shape[axis]);
    (reduced ? problem.reduced : problem.kept).strides.push_back(input.strides[axis]);
  }
  problem.width = innermost == 0 ? 1 : common_width({innermost}, std::min(16 / bytes_of(input.base.dtype()), 8));
  return problem;
}

/// Adds the parameters `row` and `position`, and returns their place in the anchor's operand.
Affine place_parameters(FunctionWriter& function, const RowProblem& problem) {
  const auto parameter = [&](std::string_view name, const Axes& axes, bool lanes) {
    const Dim count = product(axes.sizes);
    return function
        .restride(lanes ? function.lanes_parameter(name, count) : function.index_parameter(name, count), axes.sizes,
                  axes.strides)
        .value();
  };
  const Affine row = parameter("row", problem.kept, !problem.along_row);
  return row + parameter("position", problem.reduced, problem.along_row);
}

void write_results(KernelSource& source, const RowProblem& problem) {
  const Job& job = source.job();
  if (!problem.keeps_shape) {
    ElementWriter finish(source, problem.row_step());
    const Affine row = finish.lanes_parameter("row", problem.rows());
    finish.provide("results", job.anchor->result(), row);
    return finish.finish_with("finish", job.output(), row);
  }
  FunctionWriter place(source, problem.width);
  place.line(text("return {};", place.print(place_parameters(place, problem))));
  place.finish("Index", "place");

  ElementWriter finish(source, problem.width);
  const Affine at = place_parameters(finish, problem);
  finish.provide("results", job.anchor->result(), at);
  finish.finish_with("finish", job.output(), at);

  ElementWriter prefetch(source, problem.width);
  const Affine ahead = place_parameters(prefetch, problem);
  prefetch.ignore(job.anchor->result(), ahead);
  prefetch.finish_prefetching("prefetch_fixed", job.output(), ahead, true);
}

Program write_rows(const Job& job, const Job* next, const RowProblem& problem, const RowConfig& config,
                   Indices indices) {
  KernelSource source(job, "rows", indices);
  source.type("Element", job.anchor->inputs[0].dtype());
  source.choice("OPERATION", problem.operation);
  source.real("epsilon", problem.epsilon);
  source.flag("last_wins", problem.last_wins);
  source.flag("along_row", problem.along_row);
  source.constant("width", problem.width);
  source.constant("members", config.members);
  source.constant("held", config.held);
  source.constant("early_blocks", job.architecture.multiprocessors);
  source.size("rows", problem.rows());
  source.size("length", problem.length());
  write_output(source);
  ElementWriter element(source, problem.width);
  element.finish_with("element", job.anchor->inputs[0], place_parameters(element, problem));
  write_results(source, problem);
  source.flag("also_quantizes", next != nullptr);
  if (next != nullptr) {
    source.switch_to(*next);
    source.writes("bytes", next->output_operand(), next->output().dtype());
    write_quantization(source, next->body.inputs().front(), next->output(), problem.width);
  }
  return source.finish(ceil_div(problem.rows(), int64_t{config.threads} / config.members * problem.row_step()),
                       {config.threads});
}

double estimate(const Job& job, const RowProblem& problem, const RowConfig& config, int64_t visits) {
  const int teams = config.threads / config.members;
  const int64_t blocks = divide_up(job.likely(problem.rows()), int64_t{teams} * problem.row_step());
  const double passes = problem.keeps_shape && config.held == 0 ? 3 : 1;
  const double round_trips = config.held > 0 ? 1 : passes * static_cast<double>(divide_up(visits, 4));
  const double exchanges =
      0.02 * std::bit_width(static_cast<unsigned>(config.members)) + (config.members > 32 ? 0.15 : 0);
  const double latency = 0.5 * round_trips + 0.05 * static_cast<double>(visits) + exchanges;
  // Memory is read in sectors of 32 bytes, and best in lines of 128.
  const int run_bytes =
      (problem.along_row ? config.members : teams) * problem.width * bytes_of(job.anchor->inputs[0].dtype());
  const double waste = 1 + 16.0 / run_bytes + 0.2 * (passes - 1);
  return wave_microseconds(job, blocks, latency * config.threads / 1536, latency) + memory_microseconds(job) * waste;
}

void add_row_candidates(const Job& job, const Job* next, Candidates& candidates) {
  const std::optional<RowProblem> problem = describe(job);
  if (!problem) return;
  const int64_t packs = job.likely(problem->length()) / problem->position_step();
  for (int members = 1; members <= 1024 && (members == 1 || members < 2 * packs); members *= 2) {
    const int threads = std::clamp(members * (problem->along_row ? 1 : 8), 128, problem->along_row ? 1024 : 512);
    if (members > threads) break;
    const int64_t visits = divide_up(packs, members);
    const bool fits = problem->length().is_constant() && visits * problem->width <= (threads > 256 ? 16 : 48);
    const RowConfig config = {threads, members, problem->keeps_shape && fits ? static_cast<int>(visits) : 0};
    candidates.push_back(
        {text("rows, {} threads each", members),
         estimate(job, *problem, config, visits),
         {},
         [&job, next, problem, config](Indices indices) { return write_rows(job, next, *problem, config, indices); },
         true});
  }
}

}  // namespace

void propose_rows(const Job& job, Candidates& candidates) { add_row_candidates(job, nullptr, candidates); }

void propose_quantizing_rows(const Job& job, const Job& next, Candidates& candidates) {
  add_row_candidates(job, &next, candidates);
}

}  // namespace ingot::cuda
