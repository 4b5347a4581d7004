#include <algorithm>
#include <bit>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/integer.hpp"

namespace ingot::cuda {
namespace {

const Dim& batch_of(const Job& job) { return job.anchor->inputs[0].size(0); }
const Dim& steps_of(const Job& job) { return job.anchor->inputs[0].size(1); }
const Dim& units_of(const Job& job) { return job.anchor->inputs[1].size(2); }

/// Writes what cell.cuh expects, and the weights `width` at a time.
void write_cell(KernelSource& source, const ops::Recurrent& op, int width) {
  const Job& job = source.job();
  const Values& operands = job.anchor->inputs;
  const DType dtype = operands[0].dtype();
  const bool has_lengths = std::ssize(operands) > 3 + op.states();
  source.type("Element", dtype);
  source.constant("gates", op.gates());
  source.constant("directions", op.directions());
  source.constant("width", width);
  source.flag("backward", op.direction == Direction::backward);
  source.flag("has_lengths", has_lengths);
  source.size("batch", batch_of(job));
  source.size("steps", steps_of(job));
  source.size("units", units_of(job));
  write_accessor(source, "weights", operands[1], width);
  write_accessor(source, "bias", operands[2], 1);
  write_accessor(source, "first_hidden", operands[3], 1);
  if (has_lengths) write_accessor(source, "length", operands.back(), 1);
  write_output(source);
  source.writes("last_hidden", job.output_operand(1), dtype);
  if (op.cell == Cell::lstm) {
    write_accessor(source, "first_memory", operands[4], 1);
    source.writes("last_memory", job.output_operand(2), dtype);
  }
}

Program write_streaming(const Job& job, const ops::Recurrent& op, Indices indices) {
  const DType dtype = job.anchor->types[0].dtype;
  const int width = common_width({units_of(job)}, 16 / bytes_of(dtype));
  const auto units = static_cast<uint64_t>(std::max<int64_t>(job.likely(units_of(job)), 1));
  const auto members = static_cast<int>(std::clamp<uint64_t>(std::bit_floor(units / width / 4), 1, 32));
  KernelSource source(job, "recurrent", indices);
  write_cell(source, op, width);
  source.constant("members", members);
  write_accessor(source, "input", job.anchor->inputs[0], 1);
  source.writes("scratch", job.scratch_operand(), computed_type(dtype));
  return source.finish(batch_of(job) * op.directions(),
                       {static_cast<int>(std::clamp<uint64_t>(std::bit_ceil(units * members), 32, 512))});
}

struct ClusterConfig {
  int cluster = 0;
  int warps = 0;
  int gate_pairs = 0;
  int depth_steps = 0;
  int operand_bytes = 2;

  int steps_in_registers() const { return std::min(depth_steps, (warps > 8 ? 64 : 160) / (4 * gate_pairs)); }
  int shared_bytes() const {
    const int state = 2 * std::max(8 * warps * cluster * operand_bytes, 32 * depth_steps) * 8;
    return state + 16 + std::max(depth_steps - steps_in_registers(), 1) * gate_pairs * 32 * warps * 16;
  }
};

Dim cluster_count(const Job& job, const ops::Recurrent& op) { return ceil_div(batch_of(job), 8) * op.directions(); }

Program write_cluster(const Job& job, const ops::Recurrent& op, const ClusterConfig& config) {
  KernelSource source(job, "recurrent_cluster", Indices::narrow);
  write_cell(source, op, common_width({units_of(job)}, 4 / config.operand_bytes));
  source.operand_type(job.anchor->types[0].dtype);
  source.constant("unit_count", units_of(job).constant());
  source.constant("cluster", config.cluster);
  source.constant("steps_in_registers", config.steps_in_registers());
  source.flag("weights_fixed", job.is_fixed(job.anchor->inputs[1]) && job.is_fixed(job.anchor->inputs[2]));
  source.reads("x", job.view(0));
  source.sizes("x_stride", job.view(0).strides);
  return source.finish(cluster_count(job, op) * config.cluster,
                       {32 * config.warps, config.shared_bytes(), 1, config.cluster});
}

void propose_clusters(const Job& job, const ops::Recurrent& op, Candidates& candidates) {
  const int64_t units = units_of(job).constant();
  const int operand_bytes = bytes_of(job.anchor->types[0].dtype);
  for (const int cluster : {2, 4, 8}) {
    const int64_t warps = divide_up(units, int64_t{8} * cluster);
    if (warps < 1 || warps > 16) continue;
    const ClusterConfig config = {cluster, static_cast<int>(warps), (op.gates() + 1) / 2,
                                  static_cast<int>(divide_up(units * operand_bytes, 64) * 2), operand_bytes};
    if (config.shared_bytes() > job.architecture.shared_bytes_per_block) continue;
    const double step = 0.35 + (job.architecture.multiplies(job.anchor->types[0].dtype) ? 0.006 : 0.02) *
                                   config.depth_steps * config.gate_pairs * static_cast<double>(divide_up(warps, 4));
    const double busy = step * static_cast<double>(job.likely(steps_of(job)));
    candidates.push_back({text("recurrent, clusters of {}", cluster),
                          wave_microseconds(job, job.likely(cluster_count(job, op)) * cluster, busy, 3),
                          {at_most(1, steps_of(job))},
                          [&job, &op, config](Indices) { return write_cluster(job, op, config); }});
  }
}

}  // namespace

void propose_recurrent(const Job& job, Candidates& candidates) {
  const auto* op = job.anchor_as<ops::Recurrent>();
  if (op == nullptr) return;
  const DType dtype = job.anchor->types[0].dtype;
  const Dim blocks = batch_of(job) * op->directions();
  const double step =
      1 + static_cast<double>(job.likely(job.anchor->inputs[1].type().bytes())) / op->directions() / 80e3;
  candidates.push_back(
      {"recurrent, streaming",
       wave_microseconds(job, job.likely(blocks), step * static_cast<double>(job.likely(steps_of(job))), 3),
       {},
       [&job, op](Indices indices) { return write_streaming(job, *op, indices); },
       true,
       {blocks * units_of(job) * (int64_t{3} * bytes_of(computed_type(dtype)))}});
  const bool has_clusters = job.architecture.has_overlap() && job.architecture.version < 110;
  if (has_clusters && computed_type(dtype) == DType::f32 && units_of(job).is_constant())
    propose_clusters(job, *op, candidates);
}

}  // namespace ingot::cuda
