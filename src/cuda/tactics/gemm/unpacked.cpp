// A PackedMatMul of many tokens runs as two kernels: one unpacks the weights into scratch memory, and a dense GEMM
// reads them.
#include "cuda/tactics/cost_model.hpp"
#include "cuda/tactics/packed_weights.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/packed.hpp"
#include "passes/driver/copier.hpp"

namespace ingot::cuda {
namespace {

Type unpacked_type(const Node& packed) {
  return {packed.inputs[0].dtype(), {packed.result().size(-1), packed.inputs[0].size(-1)}};
}

/// The same task with a MatMul for its anchor, whose weights are one more input.
Task with_dense_weights(const Job& job) {
  const UseLists use_lists(job.body);
  Copier copier(job.body);
  const Value weights = copier.target().add_input("weights", unpacked_type(*job.anchor));
  for (const Node* node : use_lists.nodes()) {
    if (node == job.anchor) {
      copier.copy(*node, ops::MatMul{}, {copier[node->inputs[0]], weights});
    } else {
      copier.copy(*node);
    }
  }
  Task task = job.task;
  task.op = ops::Fused{copier.finish()};
  task.inputs.push_back(weights.type());
  task.fixed.push_back(false);
  return task;
}

struct DenseGemm {
  Task task;
  Job job;
  Candidates candidates;

  explicit DenseGemm(const Job& packed)
      : task(with_dense_weights(packed)), job(task, packed.architecture, packed.hint) {
    for (const Value input : packed.body.inputs()) job.operands.push_back(packed.operand_of(input));
    job.operands.insert(job.operands.end(), {packed.scratch_operand(), packed.output_operand()});
    candidates = propose(job);
  }
};

Program write_unpack(const Job& job, Indices indices) {
  constexpr int threads = 256;
  const Type weights = unpacked_type(*job.anchor);
  KernelSource source(job, "unpack", indices);
  const kernels::PackingConfig config = packing_of(*job.anchor);
  write_weights(source, {job.anchor});
  const int width = common_width({config.block}, 8);
  source.type("Element", weights.dtype);
  source.size("count", weights.count());
  source.writes("output", job.scratch_operand(), weights.dtype);
  source.instantiate("gemv/unpack.cuh", text("Unpack<config, Problem, {}, {}>", threads, width), config);
  return source.finish(ceil_div(weights.count(), int64_t{threads} * width), {threads});
}

}  // namespace

void propose_unpacked_gemm(const Job& job, Candidates& candidates) {
  if (job.anchor_as<ops::PackedMatMul>() == nullptr) return;
  const auto dense = std::make_shared<DenseGemm>(job);
  const Type weights = unpacked_type(*job.anchor);
  const double unpacking = 2 + 1.3 * memory_microseconds(dense->job);
  for (const Candidate& gemm : dense->candidates) {
    Candidate& both = candidates.emplace_back(gemm);
    both.name = "unpack; " + gemm.name;
    both.microseconds += unpacking;
    if (!gemm.universal) both.guards.push_back(at_most(weights.count(), INT32_MAX / 2));
    both.scratch = {weights.bytes()};
    both.write = [&job, dense, &gemm](Indices indices) {
      dense->job.label = job.label;
      // The job's own guards know only of the packed weights.
      const Indices own = known_at_most(unpacked_type(*job.anchor).count(), INT32_MAX / 2) ? indices : Indices::wide;
      Program program = write_unpack(job, own);
      program.next = std::make_shared<Program>(gemm.write(gemm.universal ? own : indices));
      return program;
    };
  }
}

}  // namespace ingot::cuda
