#pragma once

#include "cuda/tactics/tactic.hpp"

namespace ingot::cuda {

/// A candidate with its kernel written.
struct Contender {
  const Candidate* candidate;
  std::vector<Condition> guards;
  Program program;
};

/// The search for one task's routine among its candidates.
struct Search {
  Task& task;
  Job job;
  Candidates candidates = propose(job);
  /// These are the shortlist, and once one has won, it and its fallbacks for sizes where its guards fail.
  std::vector<Contender> contenders;
  /// This many of the candidates have been written.
  size_t considered = 0;
  /// The tuning cache keeps the winner under this key.
  std::string key;

  Search(Task& fused, const Architecture& architecture, const Bindings& hint);

  /// Puts first the candidates whose names match, and returns whether there are any. Only they are then shortlisted.
  bool prefer(std::string_view pattern);
  void add_next_candidate();
  /// Adds the next candidates that are worth timing, up to `most` contenders.
  void shortlist(size_t most);
  void sort_by(const std::vector<double>& times);
  void keep_only(size_t winner) { contenders = {Contender(contenders[winner])}; }
  /// `wide_fallback` names the candidate that other plans use for sizes past all guards, so that they share a kernel.
  void add_fallbacks(std::string& wide_fallback);

  /// Gives buffers that are large enough for any candidate.
  Shape scratch() const;

 private:
  Contender write(const Candidate& candidate, Indices indices) const;

  std::vector<Condition> narrow_guards_ = narrow_index_guards(job);
  size_t preferred_ = 0;
};

}  // namespace ingot::cuda
