#include "cuda/tactics/gemm/pair.hpp"

#include <algorithm>

#include "graph/ops/control.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {
namespace {

Task task_of(const Job& whole, const Node& node) {
  Task task = {.op = node.op, .results = node.types, .checks_overflow = whole.task.checks_overflow};
  for (const Value input : node.inputs) {
    task.inputs.push_back(input.type());
    task.fixed.push_back(whole.is_fixed(input));
  }
  return task;
}

Candidate one_after_another(const Candidate& first, const Candidate& second, const Shape& scratch) {
  Candidate both = {first.name + "; " + second.name, first.microseconds + second.microseconds, first.guards};
  both.guards.insert(both.guards.end(), second.guards.begin(), second.guards.end());
  both.universal = first.universal && second.universal;
  both.scratch = scratch;
  both.write = [&first, &second](Indices indices) {
    Program program = first.write(indices);
    program.next = std::make_shared<Program>(second.write(indices));
    return program;
  };
  return both;
}

}  // namespace

PairMember::PairMember(const Job& whole, const Node& node, int between, int result)
    : task(task_of(whole, node)), job(task, whole.architecture, whole.hint) {
  for (const Value input : node.inputs)
    job.operands.push_back(input.as<ops::Fused>() ? between : whole.operand_of(input));
  job.operands.push_back(result);
  candidates = propose(job);
}

const Candidate& PairMember::universal() const { return *std::ranges::find(candidates, true, &Candidate::universal); }

KernelPair::KernelPair(const Job& whole) {
  const std::vector<const Node*> nodes = anchors_of(whole.body);
  const bool keeps_both = whole.outputs().size() == 2;
  const int between = keeps_both ? whole.output_operand(0) : whole.scratch_operand();
  first = std::make_shared<PairMember>(whole, *nodes[0], between, between);
  second = std::make_shared<PairMember>(whole, *nodes[1], between, whole.output_operand(keeps_both ? 1 : 0));
  if (!keeps_both) scratch = {nodes[0]->types[0].bytes()};
}

void KernelPair::complete(const Job& whole, Candidates& candidates) const {
  candidates.push_back(one_after_another(first->universal(), second->universal(), scratch));
  if (!first->candidates.front().universal || !second->candidates.front().universal)
    candidates.push_back(one_after_another(first->candidates.front(), second->candidates.front(), scratch));
  for (Candidate& candidate : candidates) {
    candidate.write = [&whole, pair = *this, write = std::move(candidate.write)](Indices indices) {
      pair.first->job.label = pair.second->job.label = whole.label;
      return write(indices);
    };
  }
}

}  // namespace ingot::cuda
