#include "cuda/compiler/search.hpp"

#include <algorithm>

#include "passes/precision/layer_precisions.hpp"
#include "plan/cost.hpp"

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

std::vector<Bindings> Search::sizes_to_time() const {
  std::vector<Bindings> all = {job.hint};
  for (const int quarters : {3, 5}) {
    Bindings sizes = job.hint;
    for (const std::string& name : guessed) sizes[name] = sizes[name] * quarters / 4;
    const auto serves = [&](const Contender& one) { return all_hold(one.guards, sizes); };
    if (job.output().type().count().evaluate(sizes) > 0 && traffic_of(task, sizes) != traffic_of(task, job.hint) &&
        std::ranges::all_of(contenders, serves)) {
      all.push_back(std::move(sizes));
    }
  }
  return all;
}

void Search::sort_by(const std::vector<double>& times) {
  std::multimap<double, Contender> by_time;
  for (size_t i = 0; i < contenders.size(); ++i) by_time.emplace(times[i], std::move(contenders[i]));
  contenders.clear();
  for (auto& [time, one] : by_time) contenders.push_back(std::move(one));
}

const Candidate& Search::first_universal() const {
  const auto serves = [&](const Candidate& one) { return one.universal && !failed.contains(&one); };
  const auto found = std::ranges::find_if(candidates, serves);
  return found != candidates.end() ? *found : *std::ranges::find(candidates, true, &Candidate::universal);
}

void Search::write_wide_fallback(std::string& name) {
  if (narrow_guards_.empty() || !all_hold(narrow_guards_, job.hint)) return;
  const auto known = std::ranges::find(candidates, name, &Candidate::name);
  wide_fallback = write(known != candidates.end() && known->universal ? *known : first_universal(), Indices::wide);
  name = wide_fallback->candidate->name;
}

void Search::add_fallbacks() {
  if (wide_fallback && failed.contains(wide_fallback->candidate))
    wide_fallback = write(first_universal(), Indices::wide);
  const std::vector<Condition>& guards = contenders.back().candidate->guards;
  if (!guards.empty() && !(wide_fallback && std::ranges::all_of(guards, excludes_only_empty_tensors)))
    contenders.push_back(write(first_universal(), Indices::narrow));
  if (wide_fallback) contenders.push_back(*wide_fallback);
}

Shape Search::scratch() const {
  Shape largest;
  for (const Contender& contender : contenders) {
    const Shape& own = contender.candidate->scratch;
    largest.resize(std::max(largest.size(), own.size()));
    for (size_t i = 0; i < own.size(); ++i) largest[i] = largest[i] == 0 ? own[i] : max(largest[i], own[i]);
  }
  return largest;
}

}  // namespace ingot::cuda
