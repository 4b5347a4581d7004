#pragma once

#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {

/// Is one of the two Fused ops of a pair, as a job that uses the pair's operands.
struct PairMember {
  Task task;
  Job job;
  Candidates candidates;

  /// The first one's result lies in the routine's operand `between`.
  PairMember(const Job& whole, const Node& node, int between, int result);

  const Candidate& universal() const;
};

/// Is a job whose body holds two Fused ops, the second of which reads the first. They may run as one kernel or as two.
struct KernelPair {
  std::shared_ptr<PairMember> first;
  std::shared_ptr<PairMember> second;
  /// This holds the first one's result, unless that is a result of the whole.
  Shape scratch;

  explicit KernelPair(const Job& whole);

  /// Adds the candidates of two kernels to those of one, and has them all keep the members that they refer to.
  void complete(const Job& whole, Candidates& candidates) const;
};

}  // namespace ingot::cuda
