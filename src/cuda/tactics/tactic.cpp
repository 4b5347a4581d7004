#include "cuda/tactics/tactic.hpp"

#include <algorithm>

#include "graph/integer.hpp"
#include "graph/ops/control.hpp"
#include "passes/fusion/fusion.hpp"
#include "plan/cost.hpp"

namespace ingot::cuda {

Candidates propose(const Job& job) {
  Candidates candidates;
  if (job.anchor_as<ops::Fused>() != nullptr) {
    propose_pair(job, candidates);
  } else if (anchors_of(job.body).size() > 1) {
    propose_conv_channelwise(job, candidates);
  } else {
    for (const auto tactic :
         {propose_pointwise, propose_transpose, propose_rows, propose_channelwise, propose_gemm_fma, propose_gemm_mma,
          propose_gemm_wgmma, propose_attention, propose_attention_wgmma, propose_recurrent, propose_ordering}) {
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

double memory_microseconds(const Job& job) {
  constexpr double bytes_per_microsecond_per_multiprocessor = 21e3;
  const auto bytes = static_cast<double>(traffic_of(job.task, job.hint));
  return bytes / (bytes_per_microsecond_per_multiprocessor * job.architecture.multiprocessors);
}

double wave_microseconds(const Job& job, int64_t blocks, double busy, double latency) {
  return latency + busy * static_cast<double>(divide_up(blocks, job.architecture.multiprocessors));
}

}  // namespace ingot::cuda
