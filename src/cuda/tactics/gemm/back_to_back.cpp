#include "cuda/tactics/gemm/back_to_back.hpp"

#include <algorithm>

#include "cuda/tactics/direct_conv.hpp"
#include "cuda/tactics/gemm/pair.hpp"
#include "cuda/tactics/gemm/warp_specialized.hpp"
#include "passes/fusion/fusion.hpp"
#include "plan/shapes.hpp"

namespace ingot::cuda {
namespace {

bool is_plain_gemm(const Node& node) {
  const auto* conv = node.op.as<ops::Conv>();
  return conv != nullptr ? conv->groups == 1 : node.op.as<ops::MatMul>() && node.inputs[1].rank() == 2;
}

bool has_n(const Node& node, int64_t multiple, int64_t most) {
  const Dim& n = node.types[0].shape.back();
  return n.is_constant() && n != 0 && n.is_multiple_of(multiple) && n.constant() <= most;
}

}  // namespace

bool can_run_back_to_back(const Graph& first, const Graph& second, Value input, const Architecture& architecture,
                          const Bindings& hint) {
  const std::vector<const Node*> before = anchors_of(first);
  const std::vector<const Node*> after = anchors_of(second);
  if (before.size() != 1 || after.size() != 1 || !is_plain_gemm(*before[0]) || !is_plain_gemm(*after[0])) return false;
  // One instruction does both, and the first one's results are its operands just as they lie in shared memory.
  const bool is_alike = before[0]->inputs[0].dtype() == input.dtype() && bits_of(input.dtype()) <= 16;
  if (!is_alike || before[0]->types[0].shape != input.shape() || after[0]->inputs[0] != input ||
      (after[0]->op.as<ops::Conv>() && !is_pointwise(*after[0])) || !is_only_operand(second, *after[0], input)) {
    return false;
  }
  if (!architecture.features().wgmma || !runs_on_tensor_cores(*before[0], architecture) ||
      needs_direct_conv(*before[0], architecture))
    return false;
  // One `wgmma` must hold the first N, and the second one's accumulators must fit beside the first one's.
  const Dim bytes = input.type().bytes();
  return has_n(*before[0], 128 / bytes_of(input.dtype()), 256) && has_n(*after[0], 16, 128) &&
         is_bound(symbols_in(Shape{bytes}), hint) && bytes.evaluate(hint) > architecture.rates.l2_bytes / 2;
}

void propose_back_to_back(const Job& job, Candidates& candidates) {
  const KernelPair pair(job);
  const PairMember& second = *pair.second;
  if (TmaProblem::of(second.job)) propose_warp_specialized(pair.first->job, {.next = &second.job}, candidates);
  for (Candidate& together : candidates) together.microseconds += 0.3 * second.candidates.front().microseconds;
  pair.complete(job, candidates);
}

}  // namespace ingot::cuda
