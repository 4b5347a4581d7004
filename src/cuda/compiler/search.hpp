#pragma once

#include <set>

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
  std::optional<Contender> wide_fallback;
  /// These did not compile.
  std::set<const Candidate*> failed;
  /// This many of the candidates have been written.
  size_t considered = 0;
  /// The tuning cache keeps the winner under this key.
  std::string key;
  /// The plan calls the task this often.
  int uses = 1;
  /// The hint has only guesses for these symbols.
  std::span<const std::string> guessed;

  Search(Task& fused, const Architecture& architecture, const Bindings& hint);

  /// Puts first the candidates whose names match, and returns whether there are any. Only they are then shortlisted.
  bool prefer(std::string_view pattern);
  void add_next_candidate();
  /// Adds the next candidates that are worth timing, up to `most` contenders.
  void shortlist(size_t most);
  /// Gives the hint, and sizes on either side of a guess. A tile that just fills the GPU at one size is poor at the
  /// next.
  std::vector<Bindings> sizes_to_time() const;
  void sort_by(const std::vector<double>& times);
  void keep_only(size_t winner) { contenders = {Contender(contenders[winner])}; }
  /// Sizes past all guards need 64-bit indices. `name` is the candidate that other plans use for them, so that they
  /// share a kernel. It does not depend on the winner, and so can compile while that is being found.
  void write_wide_fallback(std::string& name);
  void add_fallbacks();

  /// Gives buffers that are large enough for each contender.
  Shape scratch() const;

 private:
  const Candidate& first_universal() const;
  Contender write(const Candidate& candidate, Indices indices) const;

  std::vector<Condition> narrow_guards_ = narrow_index_guards(job);
  size_t preferred_ = 0;
};

}  // namespace ingot::cuda
