#include <algorithm>
#include <bit>

#include "cuda/codegen/accessors.hpp"
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/tactic.hpp"
#include "recurrent/config.hpp"

namespace ingot::cuda {
namespace {

const Dim& batch_of(const Job& job) { return job.anchor->inputs[0].size(0); }
const Dim& steps_of(const Job& job) { return job.anchor->inputs[0].size(1); }
const Dim& units_of(const Job& job) { return job.anchor->inputs[1].size(2); }

kernels::RecurrentConfig recurrent_config(const Job& job, const ops::Recurrent& op, int widest_bytes) {
  const int operand_bytes = bytes_of(job.anchor->types[0].dtype);
  return {.gates = static_cast<int>(op.gates()),
          .directions = static_cast<int>(op.directions()),
          .backward = op.direction == Direction::backward,
          .has_lengths = std::ssize(job.anchor->inputs) > 3 + op.states(),
          .weight_width = common_width({units_of(job)}, widest_bytes / operand_bytes),
          .operand_bytes = operand_bytes};
}

/// Writes what cell.cuh expects, and the weights.
void write_cell(KernelSource& source, const ops::Recurrent& op, const kernels::RecurrentConfig& config) {
  const Job& job = source.job();
  const Values& operands = job.anchor->inputs;
  const DType dtype = operands[0].dtype();
  source.type("Element", dtype);
  source.size("batch", batch_of(job));
  source.size("steps", steps_of(job));
  source.size("units", units_of(job));
  write_accessor(source, "weights", operands[1], config.weight_width);
  write_accessor(source, "bias", operands[2], 1);
  write_accessor(source, "first_hidden", operands[3], 1);
  if (config.has_lengths) write_accessor(source, "length", operands.back(), 1);
  source.writes("output", job.output_operand(), dtype);
  source.writes("last_hidden", job.output_operand(1), dtype);
  if (op.cell == Cell::lstm) {
    write_accessor(source, "first_memory", operands[4], 1);
    source.writes("last_memory", job.output_operand(2), dtype);
  }
}

Program write_streaming(const Job& job, const ops::Recurrent& op, Indices indices) {
  kernels::RecurrentConfig config = recurrent_config(job, op, 16);
  const auto units = static_cast<uint64_t>(std::max<int64_t>(job.likely(units_of(job)), 1));
  config.threads_per_unit =
      static_cast<int>(std::clamp<uint64_t>(std::bit_floor(units / config.weight_width / 4), 1, 32));
  config.threads = static_cast<int>(std::clamp<uint64_t>(std::bit_ceil(units * config.threads_per_unit), 32, 512));
  KernelSource source(job, "streaming rnn", indices);
  write_cell(source, op, config);
  write_accessor(source, "input", job.anchor->inputs[0], 1);
  source.writes("scratch", job.scratch_operand(), computed_type(job.anchor->types[0].dtype));
  source.instantiate("recurrent/streaming.cuh", "StreamingRnn<config, Problem>", config);
  return source.finish(batch_of(job) * op.directions(), {config.threads});
}

Dim cluster_count(const Job& job, const ops::Recurrent& op) { return ceil_div(batch_of(job), 8) * op.directions(); }

std::string persistent_name(const kernels::RecurrentConfig& config) {
  return text("persistent rnn, clusters of {}", config.cluster);
}

Program write_persistent(const Job& job, const ops::Recurrent& op, const kernels::RecurrentConfig& config) {
  KernelSource source(job, persistent_name(config), Indices::narrow);
  write_cell(source, op, config);
  source.reads("x", job.view(0));
  source.sizes("x_stride", job.view(0).strides);
  source.instantiate("recurrent/persistent.cuh", "PersistentRnn<config, Problem>", config);
  return source.finish(cluster_count(job, op) * config.cluster,
                       {config.threads, config.shared_storage().bytes, 1, config.cluster});
}

void propose_persistent(const Job& job, const ops::Recurrent& op, Candidates& candidates) {
  kernels::RecurrentConfig config = recurrent_config(job, op, 4);
  config.uses_tensor_cores = job.architecture.multiplies(job.anchor->types[0].dtype);
  config.weights_are_fixed = job.is_fixed(job.anchor->inputs[1]) && job.is_fixed(job.anchor->inputs[2]);
  for (config.cluster = 2; config.cluster <= 8; config.cluster *= 2) {
    const int64_t warps = divide_up(units_of(job).constant(), int64_t{8} * config.cluster);
    if (warps < 1 || warps > 16) continue;
    config.units = static_cast<int>(units_of(job).constant());
    config.threads = 32 * static_cast<int>(warps);
    if (config.shared_storage().bytes > job.architecture.shared_bytes_per_block) continue;
    // These are the microseconds of a step: the exchange of the state, and each scheduler's MMAs.
    const int mmas = config.k_steps() * config.gate_pairs() * kernels::ceil_div(config.warps(), 4);
    const double step = 0.35 + (config.uses_tensor_cores ? 0.006 : 0.02) * mmas;
    const double busy = step * static_cast<double>(job.likely(steps_of(job)));
    candidates.push_back({persistent_name(config),
                          wave_microseconds(job, job.likely(cluster_count(job, op)) * config.cluster, busy, 3),
                          {at_most(1, steps_of(job))},
                          [&job, &op, config](Indices) { return write_persistent(job, op, config); }});
  }
}

}  // namespace

void propose_recurrent(const Job& job, Candidates& candidates) {
  const auto* op = job.anchor_as<ops::Recurrent>();
  if (op == nullptr) return;
  const DType dtype = job.anchor->types[0].dtype;
  const Dim blocks = batch_of(job) * op->directions();
  // A multiprocessor reads 80,000 bytes of weights in a microsecond.
  const double step =
      1 + static_cast<double>(job.likely(job.anchor->inputs[1].type().bytes())) / op->directions() / 80e3;
  candidates.push_back(
      {"streaming rnn",
       wave_microseconds(job, job.likely(blocks), step * static_cast<double>(job.likely(steps_of(job))), 3),
       {},
       [&job, op](Indices indices) { return write_streaming(job, *op, indices); },
       true,
       {blocks * units_of(job) * (int64_t{3} * bytes_of(computed_type(dtype)))}});
  if (job.architecture.features().clusters && computed_type(dtype) == DType::f32 && units_of(job).is_constant())
    propose_persistent(job, *op, candidates);
}

}  // namespace ingot::cuda
