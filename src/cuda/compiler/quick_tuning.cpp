#include "cuda/compiler/quick_tuning.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace ingot::cuda {
namespace {

/// This is proportional to the time that timing a contender can be expected to save. The likelihood that it wins falls
/// with its estimate and with its rank.
double promise_of(const Search& search, size_t rank) {
  // Estimates miss latencies, which matter most to short kernels.
  constexpr double latency_microseconds = 10;
  const double best = search.contenders.front().candidate->microseconds;
  const double ratio = best / std::max(search.contenders[rank].candidate->microseconds, 1e-3);
  return search.uses * (best + latency_microseconds) * std::pow(ratio, 3) / std::sqrt(static_cast<double>(rank));
}

bool has_short_kernels(std::span<Search* const> searches) {
  double calls = 0, microseconds = 0;
  for (const Search* search : searches) {
    if (search->job.is_fixed(search->job.output())) continue;
    calls += search->uses;
    microseconds += search->uses * search->contenders.front().candidate->microseconds;
  }
  return microseconds < 5 * calls;
}

/// Sixteen cores compile the usual number in about two seconds. Short kernels have small tiles, which compile about
/// twice as fast, and their estimates are the least sure.
size_t count_further_kernels(std::span<Search* const> searches, size_t needed) {
  constexpr size_t usual = 48;
  return has_short_kernels(searches) ? std::clamp(4 * needed, usual, 2 * usual) : usual;
}

}  // namespace

void trim_for_quick_tuning(std::span<Search* const> searches_of_plan) {
  std::set<std::string> kept;
  for (const Search* search : searches_of_plan) kept.insert(search->contenders.front().program.source);
  std::map<std::string, double> promises;
  for (const Search* search : searches_of_plan) {
    for (size_t rank = 1; rank < search->contenders.size(); ++rank) {
      const std::string& source = search->contenders[rank].program.source;
      if (!kept.contains(source)) promises[source] += promise_of(*search, rank);
    }
  }
  for (size_t left = count_further_kernels(searches_of_plan, kept.size()); left > 0 && !promises.empty(); --left) {
    const auto best = std::ranges::max_element(promises, {}, [](const auto& entry) { return entry.second; });
    kept.insert(std::move(promises.extract(best).key()));
  }
  for (Search* search : searches_of_plan)
    std::erase_if(search->contenders, [&](const Contender& one) { return !kept.contains(one.program.source); });
}

}  // namespace ingot::cuda
