#include "cuda/compiler/search.hpp"

#include <algorithm>

#include "passes/precision/layer_precisions.hpp"

namespace ingot::cuda {
namespace {

bool all_hold(const std::vector<Condition>& guards, const Bindings& sizes) {
  return std::ranges::all_of(guards, [&](const Condition& guard) { return guard.holds(sizes); });
}

/// A guard of the form 1 <= size excludes only empty tensors, for which speed does not matter.
bool excludes_only_empty_tensors(const Condition& guard) { return guard.left == 1; }

}  // namespace

Search::Search(Task& fused, const Architecture& architecture, const Bindings& hint)
    : task(fused), job(fused, architecture, hint) {
  if (!all_hold(narrow_guards_, hint))
    std::erase_if(candidates, [](const Candidate& candidate) { return !candidate.universal; });
  if (candidates.empty()) fail(Fault::unsupported, "no GPU kernel takes {} of {}", job.anchor->op.name(), task.inputs);
}

bool Search::prefer(std::string_view pattern) {
  const auto matches = [&](const Candidate& candidate) { return matches_pattern(candidate.name, pattern); };
  preferred_ = std::stable_partition(candidates.begin(), candidates.end(), matches) - candidates.begin();
  return preferred_ > 0;
}

Contender Search::write(const Candidate& candidate, Indices indices) const {
  std::vector<Condition> guards = candidate.guards;
  if (indices == Indices::narrow) guards.insert(guards.end(), narrow_guards_.begin(), narrow_guards_.end());
  return {&candidate, std::move(guards), candidate.write(indices)};
}

void Search::add_next_candidate() {
  contenders.push_back(
      write(candidates[considered++], all_hold(narrow_guards_, job.hint) ? Indices::narrow : Indices::wide));
}

void Search::shortlist(size_t most) {
  // The estimates are good to about a half.
  const double limit = 1.6 * candidates[considered].microseconds;
  const size_t end = considered < preferred_ ? preferred_ : candidates.size();
  add_next_candidate();
  while (considered < end && contenders.size() < most && candidates[considered].microseconds <= limit)
    add_next_candidate();
}

void Search::sort_by(const std::vector<double>& times) {
  std::multimap<double, Contender> by_time;
  for (size_t i = 0; i < contenders.size(); ++i) by_time.emplace(times[i], std::move(contenders[i]));
  contenders.clear();
  for (auto& [time, one] : by_time) contenders.push_back(std::move(one));
}

void Search::add_fallbacks(std::string& wide_fallback) {
  const Candidate& winner = *contenders.back().candidate;
  const Candidate& universal = winner.universal ? winner : *std::ranges::find(candidates, true, &Candidate::universal);
  if (!std::ranges::all_of(winner.guards, excludes_only_empty_tensors))
    contenders.push_back(write(universal, Indices::narrow));
  if (contenders.back().guards.empty()) return;
  const auto known = std::ranges::find(candidates, wide_fallback, &Candidate::name);
  contenders.push_back(write(known != candidates.end() && known->universal ? *known : universal, Indices::wide));
  wide_fallback = contenders.back().candidate->name;
}

Shape Search::scratch() const {
  Shape largest;
  for (const Candidate& candidate : candidates) {
    largest.resize(std::max(largest.size(), candidate.scratch.size()));
    for (size_t i = 0; i < candidate.scratch.size(); ++i)
      largest[i] = largest[i] == 0 ? candidate.scratch[i] : max(largest[i], candidate.scratch[i]);
  }
  return largest;
}

}  // namespace ingot::cuda
