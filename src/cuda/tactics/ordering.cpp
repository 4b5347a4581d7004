// The ops of graph/ops/ordering.hpp, and Write. Apart from the sort, each has one kernel for every size.
#include "graph/ops/ordering.hpp"

#include <algorithm>
#include <bit>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/packed_weights.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/decoding.hpp"
#include "ordering/config.hpp"
#include "pointwise/config.hpp"

namespace ingot::cuda {
namespace {

/// Writes `name(index)`.
void write_element(KernelSource& source, std::string_view name, Value value) {
  ElementWriter function(source, 1);
  function.finish_with(name, {value}, function.vector_parameter("index", value.type().count()));
}

Dim row_count(Value x) { return product(std::span(x.shape()).first(x.rank() - 1)); }

int threads_along(const Job& job, const Dim& length) {
  return static_cast<int>(std::bit_ceil(std::clamp<uint64_t>(job.likely(length), 32, 1024)));
}

Program write_scatter(KernelSource& source, const Values& operands, const ops::Scatter& op) {
  const kernels::OrderingConfig config;
  const Type& data = operands[0].type();
  // Every warp reads all the indices, so there are only as many as fill the GPU.
  const Dim range =
      max(round_up(ceil_div(data.count(), int64_t{32} * source.job().architecture.multiprocessors), 32), 32);
  source.size("rows", data.shape[0]);
  source.size("length", product(std::span(data.shape).subspan(1)));
  source.size("count", operands[1].size(0));
  source.size("range", range);
  write_element(source, "data", operands[0]);
  write_element(source, "index", operands[1]);
  write_element(source, "update", operands[2]);
  source.instantiate("ordering/scatter.cuh",
                     text("Scatter<config, Problem, Update::{}>", names_of(op.update)[static_cast<size_t>(op.update)]),
                     config);
  return source.finish(ceil_div(data.count(), range * (config.threads / 32)), {config.threads});
}

Program write_sample(KernelSource& source, const Values& operands, const ops::Sample& /*op*/) {
  const Value logits = operands[0];
  const kernels::OrderingConfig config = {1024};
  const int width = common_width({logits.size(1)}, 8);
  source.size("length", logits.size(1));
  write_accessor(source, "logits", logits, width);
  write_accessor(source, "settings", operands[1], ops::Sample::setting_count);
  source.instantiate("ordering/sample.cuh", text("Sample<config, Problem, {}>", width), config);
  return source.finish(logits.size(0), {config.threads});
}

Program write_scan(KernelSource& source, const Values& operands, const ops::Scan& op) {
  const kernels::OrderingConfig config = {threads_along(source.job(), operands[0].size(-1))};
  source.size("length", operands[0].size(-1));
  write_element(source, "element", operands[0]);
  source.instantiate("ordering/scan.cuh", text("Scan<config, Problem, {}>", op.reduction == Reduction::product),
                     config);
  return source.finish(row_count(operands[0]), {config.threads});
}

Program write_nms(KernelSource& source, const Values& operands, const ops::NonMaxSuppression& /*op*/) {
  const kernels::OrderingConfig config = {512};
  source.size("length", operands[1].size(1));
  source.reads("boxes", source.job().view(0));
  source.reads("labels", source.job().view(1));
  source.reads("threshold", source.job().view(2));
  source.instantiate("ordering/nms.cuh", "NonMaxSuppression<config, Problem>", config);
  return source.finish(operands[1].size(0), {config.threads});
}

Program write_reinterpret(KernelSource& source, const Values& operands, const ops::Reinterpret& op) {
  const kernels::PointwiseConfig config;
  source.type("Output", op.to);
  source.size("count", operands[0].type().count());
  source.reads("input", source.job().view(0));
  source.instantiate("pointwise/reinterpret.cuh", "Reinterpret<config, Problem>", config);
  return source.finish(ceil_div(operands[0].type().count(), config.threads), {config.threads});
}

Program write_rows_in_place(KernelSource& source, const Values& operands, const ops::Write& /*op*/) {
  const Value rows = operands[2];
  const Dim length = product(std::span(rows.shape()).subspan(1));
  const kernels::PointwiseConfig config = {128, common_width({length}, std::min(16 / bytes_of(rows.dtype()), 8))};
  source.size("slots", operands[0].size(0));
  source.size("rows", rows.size(0));
  source.size("length", length);
  write_element(source, "slot", operands[1]);
  ElementWriter element(source, config.width);
  element.finish_with("element", {rows}, coordinate_parameters(element, {rows.size(0), length}));
  source.instantiate("pointwise/write_rows.cuh", "WriteRows<config, Problem>", config);
  return source.finish(ceil_div(rows.type().count(), int64_t{config.threads} * config.width),
                       {.threads = config.threads, .carveout = decoding_carveout(source.job())});
}

template <OpStruct T>
void propose_for(const Job& job, Candidates& candidates, std::string_view name,
                 Program (*write)(KernelSource&, const Values&, const T&)) {
  const T* op = job.anchor_as<T>();
  if (op == nullptr) return;
  const auto write_program = [&job, op, name, write](Indices indices) {
    KernelSource source(job, name, indices);
    source.type("Element", job.anchor->inputs[0].dtype());
    write_outputs(source);
    return write(source, job.anchor->inputs, *op);
  };
  candidates.push_back({std::string(name), memory_microseconds(job), {}, write_program, true});
}

/// Pass i of a sort merges runs of `runs[i]` elements, and the last pass merges all that are left.
Program write_sort(const Job& job, const ops::Sort& op, const Ints& runs, size_t pass, Indices indices) {
  const Value x = job.anchor->inputs[0];
  const bool is_last = pass + 1 == runs.size();
  KernelSource source(job, "sort", indices);
  source.type("Element", x.dtype());
  // Few elements leave the GPU idle while their searches wait for memory.
  const int64_t spare_threads = int64_t{2048} * job.architecture.multiprocessors;
  const kernels::SortConfig config = {.lanes = 16 * job.likely(x.type().count()) <= spare_threads ? 16 : 1,
                                      .run_length = static_cast<int>(runs[pass]),
                                      .merged_length = is_last ? 1 : static_cast<int>(runs[pass + 1]),
                                      .is_last = is_last,
                                      .descending = op.descending};
  source.size("rows", row_count(x));
  source.size("length", x.size(-1));
  source.size("count", op.count);

  // The passes take turns with two pairs of scratch buffers.
  const auto add_pair = [&](const std::string& prefix, size_t writer) {
    const int operand = job.scratch_operand() + 2 * static_cast<int>(writer % 2);
    source.writes(prefix + "keys", operand, x.dtype());
    source.writes(prefix + "origins", operand + 1, DType::i64);
  };
  if (pass == 0) source.reads("keys", job.view(0));
  if (pass > 0) add_pair("", pass - 1);
  if (!is_last) add_pair("next_", pass);
  if (is_last) write_outputs(source);
  source.instantiate("ordering/sort.cuh", "MergeSort<config, Problem>", config);
  Program program = source.finish(ceil_div(x.type().count(), config.threads / config.lanes), {config.threads});
  if (!is_last) program.next = std::make_shared<Program>(write_sort(job, op, runs, pass + 1, indices));
  return program;
}

void propose_sort(const Job& job, Candidates& candidates) {
  constexpr int64_t longest_counted = 1024;
  constexpr int64_t fan_in = 16;
  const auto* op = job.anchor_as<ops::Sort>();
  if (op == nullptr) return;
  const Value x = job.anchor->inputs[0];
  const auto writer = [&](const Ints& runs) {
    return [&job, op, runs](Indices indices) { return write_sort(job, *op, runs, 0, indices); };
  };
  const bool is_short = known_at_most(x.size(-1), longest_counted);
  candidates.push_back(
      {"rank sort", memory_microseconds(job), {at_most(x.size(-1), longest_counted)}, writer({1}), is_short});
  if (is_short) return;

  // A length that varies gets the passes for a million elements at least.
  const int64_t longest = std::max<int64_t>(job.likely(x.size(-1)), x.size(-1).is_constant() ? 0 : 1 << 20);
  Ints runs = {1, 256};
  while (runs.back() * fan_in < std::min<int64_t>(longest, 1 << 28)) runs.push_back(runs.back() * fan_in);
  const Dim keys = x.type().bytes();
  const Dim origins = x.type().count() * 8;
  candidates.push_back({text("merge sort, {} passes", runs.size()),
                        2 * memory_microseconds(job) + 1,
                        {},
                        writer(runs),
                        true,
                        runs.size() > 2 ? Shape{keys, origins, keys, origins} : Shape{keys, origins}});
}

}  // namespace

void propose_ordering(const Job& job, Candidates& candidates) {
  propose_for(job, candidates, "scatter", write_scatter);
  propose_for(job, candidates, "write rows", write_rows_in_place);
  propose_for(job, candidates, "sample", write_sample);
  propose_for(job, candidates, "scan", write_scan);
  propose_sort(job, candidates);
  propose_for(job, candidates, "nms", write_nms);
  propose_for(job, candidates, "reinterpret", write_reinterpret);
}

}  // namespace ingot::cuda
