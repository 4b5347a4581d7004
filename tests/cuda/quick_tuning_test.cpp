#include "cuda/compiler/quick_tuning.hpp"

#include <gtest/gtest.h>

#include "cuda/case_builder.hpp"
#include "cuda/trials.hpp"

namespace ingot::cuda {
namespace {

/// Counts the kernels that are kept for linear layers with different epilogues, beyond one for each.
int64_t further_kernels(int64_t layers, int64_t rows) {
  Cases cases;
  for (int64_t i = 0; i < layers; ++i)
    cases.add("linear", {cases.linear(cases.input(DType::f16, {rows, 1024}), 512) * static_cast<double>(i + 2)});
  const Architecture architecture = Architecture::of(90);
  const Bindings sizes;
  std::deque<Trial> trials = write_trials(architecture, 1, Coverage::none, cases.finish());
  std::deque<Search> searches;
  std::vector<Search*> plan;
  for (Trial& trial : trials) plan.emplace_back(&searches.emplace_back(trial.task, architecture, sizes))->shortlist(12);

  trim_for_quick_tuning(plan);

  std::set<std::string> sources;
  for (const Search& search : searches) {
    EXPECT_EQ(search.contenders.front().candidate, &search.candidates.front());
    for (const Contender& contender : search.contenders) sources.insert(contender.program.source);
  }
  return std::ssize(sources) - layers;
}

TEST(QuickTuning, TimesMoreKernelsOnlyWhereThereAreManyShortOnes) {
  EXPECT_EQ(further_kernels(12, 300), 48);
  EXPECT_EQ(further_kernels(40, 300'000), 48);
  EXPECT_EQ(further_kernels(40, 300), 96);
}

}  // namespace
}  // namespace ingot::cuda
