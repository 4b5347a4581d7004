#include "cuda/tactics/tactic.hpp"

#include <algorithm>

#include "cuda/tactics/direct_conv.hpp"
#include "cuda/tactics/gemv.hpp"
#include "graph/ops/control.hpp"
#include "passes/fusion/fusion.hpp"

namespace ingot::cuda {

Candidates propose(const Job& job) {
  Candidates candidates;
  if (job.anchor_as<ops::Fused>() != nullptr && job.outputs().size() == 2) {
    propose_back_to_back(job, candidates);
  } else if (job.anchor_as<ops::Fused>() != nullptr) {
    propose_gated_gemm(job, candidates);
  } else if (anchors_of(job.body).size() > 1 && has_gemv_kernel(*job.anchor, job.architecture)) {
    propose_gemv(job, candidates);
  } else if (anchors_of(job.body).size() > 1) {
    propose_conv_depthwise(job, candidates);
    propose_stem_with_pool(job, candidates);
  } else if (job.anchor != nullptr && needs_direct_conv(*job.anchor, job.architecture)) {
    propose_direct_conv(job, candidates);
  } else {
    for (const auto tactic :
         {propose_pointwise, propose_transpose, propose_rows, propose_group_norm, propose_depthwise,
          propose_direct_conv, propose_simt_gemm, propose_multistage_gemm, propose_warp_specialized_gemm, propose_gemv,
          propose_mixed_input_gemm, propose_unpacked_gemm, propose_paged_attention, propose_attention_mma,
          propose_attention_wgmma, propose_recurrent, propose_ordering}) {
      tactic(job, candidates);
    }
  }
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return !std::all_of(candidate.guards.begin(), candidate.guards.end(),
                        [&](const Condition& guard) { return guard.holds(job.hint); });
  });
  for (Candidate& candidate : candidates) {
    std::erase_if(candidate.guards, [](const Condition& guard) { return guard.decided().value_or(false); });
  }
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.microseconds < b.microseconds; });
  return candidates;
}

bool is_only_operand(const Graph& body, const Node& reader, Value input) {
  return std::ranges::all_of(body.nodes(), [&](const Node& node) {
    return std::ranges::count(node.inputs, input) == (&node == &reader ? 1 : 0);
  });
}

std::vector<Condition> narrow_index_guards(const Job& job) {
  // Kernels step a little past the end before they test.
  constexpr int64_t limit = (int64_t{1} << 31) - (int64_t{1} << 24);
  Shape largest;
  for (const Node& node : job.body.nodes()) {
    for (const Type& type : node.types) {
      const Dim count = type.count();
      const auto covers = [&](const Dim& other) { return known_at_most(count, other); };
      if (covers(limit) || std::any_of(largest.begin(), largest.end(), covers)) continue;
      std::erase_if(largest, [&](const Dim& other) { return known_at_most(other, count); });
      largest.push_back(count);
    }
  }
  std::vector<Condition> guards;
  for (const Dim& count : largest) guards.push_back(at_most(count, limit));
  return guards;
}

}  // namespace ingot::cuda
