#include "cuda/tactics/pair.hpp"

#include <algorithm>

#include "cuda/tactics/wgmma_config.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "passes/fusion/fusion.hpp"
#include "passes/fusion/grouping.hpp"
#include "plan/shapes.hpp"

namespace ingot::cuda {
namespace {

bool is_plain_product(const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  return conv != nullptr ? conv->groups == 1 : node.op.as<ops::MatMul>() && node.inputs[1].rank() == 2;
}

bool has_columns(const Node& node, int64_t multiple, int64_t most) {
  const Dim& columns = node.types[0].shape.back();
  return columns.is_constant() && columns != 0 && columns.is_multiple_of(multiple) && columns.constant() <= most;
}

Task task_of(const Job& whole, const Node& node) {
  Task task = {.op = node.op, .results = node.types, .checks_overflow = whole.task.checks_overflow};
  for (const Value input : node.inputs) {
    task.inputs.push_back(input.type());
    task.fixed.push_back(whole.is_fixed(input));
  }
  return task;
}

/// One of the two Fused ops of a pair, as a job that uses the pair's operands.
struct Half {
  Task task;
  Job job;
  Candidates candidates;

  Half(const Job& whole, const Node& node, int result)
      : task(task_of(whole, node)), job(task, whole.architecture, whole.hint) {
    for (const Value input : node.inputs) {
      job.operands.push_back(input.as<ops::Fused>() ? whole.output_operand(0) : whole.operand_of(input));
    }
    job.operands.push_back(whole.output_operand(result));
    candidates = propose(job);
  }

  const Candidate& universal() const { return *std::ranges::find(candidates, true, &Candidate::universal); }
};

Candidate one_after_another(const Candidate& first, const Candidate& second) {
  Candidate both = {first.name + "; " + second.name, first.microseconds + second.microseconds, first.guards};
  both.guards.insert(both.guards.end(), second.guards.begin(), second.guards.end());
  both.universal = first.universal && second.universal;
  both.write = [&first, &second](Indices indices) {
    Program program = first.write(indices);
    program.next = std::make_shared<Program>(second.write(indices));
    return program;
  };
  return both;
}

}  // namespace

bool pairs_products(const Graph& first, const Graph& second, Value input, const Bindings& hint) {
  constexpr int64_t too_large_for_the_cache = int64_t{24} << 20;
  const std::vector<const Node*> before = anchors_of(first);
  const std::vector<const Node*> after = anchors_of(second);
  if (before.size() != 1 || after.size() != 1 || !is_plain_product(*before[0]) || !is_plain_product(*after[0]))
    return false;
  // One instruction does both, and the first one's results are its operands just as they lie in shared memory.
  const bool is_alike = before[0]->inputs[0].dtype() == input.dtype() && bits_of(input.dtype()) <= 16;
  if (!is_alike || before[0]->types[0].shape != input.shape() || after[0]->inputs[0] != input ||
      (after[0]->op.as<ops::Conv>() && !is_pointwise(*after[0])) || !is_only_operand(second, *after[0], input)) {
    return false;
  }
  const Dim bytes = input.type().bytes();
  return has_columns(*before[0], 128 / bytes_of(input.dtype()), 256) && has_columns(*after[0], 16, 128) &&
         is_bound(symbols_in(Shape{bytes}), hint) && bytes.evaluate(hint) > too_large_for_the_cache;
}

bool pairs_rows_with_quantization(const Graph& first, const Graph& second) {
  const Node* anchor = anchor_of(first);
  return anchor != nullptr && (anchor->op.as<ops::Normalize>() || anchor->op.as<ops::Softmax>()) &&
         only_quantizes(second);
}

bool only_quantizes(const Graph& body) {
  const auto stays_in_place = [](const Node& node) {
    return node.op.role() == Role::elementwise || node.op.as<ops::Reshape>() || node.op.as<ops::Input>() ||
           is_literal(node.result());
  };
  return body.inputs().size() == 1 && is_quantized(body.outputs().front().value.dtype()) &&
         std::ranges::all_of(body.nodes(), stays_in_place);
}

void propose_pair(const Job& job, Candidates& candidates) {
  const std::vector<const Node*> nodes = anchors_of(job.body);
  const auto first = std::make_shared<Half>(job, *nodes[0], 0);
  const auto second = std::make_shared<Half>(job, *nodes[1], 1);
  if (second->job.anchor == nullptr) {
    propose_quantizing_rows(first->job, second->job, candidates);
  } else if (TmaProduct::of(second->job)) {
    propose_wgmma(first->job, &second->job, candidates);
  }
  for (Candidate& together : candidates) together.microseconds += 0.3 * second->candidates.front().microseconds;

  candidates.push_back(one_after_another(first->universal(), second->universal()));
  if (!first->candidates.front().universal || !second->candidates.front().universal) {
    candidates.push_back(one_after_another(first->candidates.front(), second->candidates.front()));
  }
  // The candidates refer to the halves, and so must keep them.
  for (Candidate& candidate : candidates) {
    candidate.write = [first, second, write = std::move(candidate.write)](Indices indices) { return write(indices); };
  }
}

}  // namespace ingot::cuda
