#include "cuda/compiler/quick_tuning.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace ingot::cuda {
namespace {

/// Sixteen cores compile this many in about two seconds.
constexpr size_t most_further_kernels = 48;

/// This is proportional to the time that timing a contender can be expected to save. The likelihood that it wins falls
/// with its estimate and with its rank.
double promise_of(const Search& search, size_t rank) {
  const double best = search.contenders.front().candidate->microseconds;
  const double ratio = best / std::max(search.contenders[rank].candidate->microseconds, 1e-3);
  return search.uses * best * std::pow(ratio, 3) / std::sqrt(static_cast<double>(rank));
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
  for (size_t i = 0; i < most_further_kernels && !promises.empty(); ++i) {
    const auto best = std::ranges::max_element(promises, {}, [](const auto& entry) { return entry.second; });
    kept.insert(std::move(promises.extract(best).key()));
  }
  for (Search* search : searches_of_plan)
    std::erase_if(search->contenders, [&](const Contender& one) { return !kept.contains(one.program.source); });
}

}  // namespace ingot::cuda
