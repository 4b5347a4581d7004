#include "cuda/compiler/tuner.hpp"

#include <gtest/gtest.h>

#include "cuda/compiler/cross_check.hpp"
#include "cuda/test_gpu.hpp"
#include "cuda/trials.hpp"

namespace ingot::cuda {
namespace {

Tensor wave(DType dtype, double amplitude) {
  const Tensor tensor(dtype, {4000});
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_number(i, amplitude * std::sin(static_cast<double>(i)));
  return tensor;
}

Tensor with_first(const Tensor& tensor, int64_t count, double value) {
  for (int64_t i = 0; i < count; ++i) tensor.set_number(i, value);
  return tensor;
}

TEST(CrossCheck, AllowsRoundingsAndRareOutliers) {
  EXPECT_TRUE(results_agree(wave(DType::f16, 1), wave(DType::f16, 1.01)));
  EXPECT_TRUE(results_agree(wave(DType::i8, 100), wave(DType::i8, 100.9)));
  EXPECT_TRUE(results_agree(wave(DType::f8e4m3, 100), wave(DType::f8e4m3, 101)));
  EXPECT_TRUE(results_agree(wave(DType::f32, 1), with_first(wave(DType::f32, 1), 4, 1e9)));
  EXPECT_TRUE(results_agree(with_first(wave(DType::f32, 1), 99, NAN), with_first(wave(DType::f32, 1.001), 99, -NAN)));
}

TEST(CrossCheck, RefusesAWrongScaleOrAWrongRow) {
  EXPECT_FALSE(results_agree(wave(DType::f16, 1e-3), wave(DType::f16, 1.2e-3)));
  EXPECT_FALSE(results_agree(wave(DType::i8, 100), wave(DType::i8, 103)));
  EXPECT_FALSE(results_agree(wave(DType::i64, 100), wave(DType::i64, 100.9)));
  for (const double value : {0.0, 1e30, double{NAN}, double{INFINITY}}) {
    EXPECT_FALSE(results_agree(wave(DType::f32, 1), with_first(wave(DType::f32, 1), 16, value))) << value;
  }
}

TEST(CrossCheck, SamplesBothEndsOfALargeResult) {
  const std::vector<ElementRange> ranges = cross_check_ranges(5'000'000'001);
  EXPECT_EQ(ranges.front().first, 0);
  EXPECT_EQ(ranges.back().first + ranges.back().count, 5'000'000'001);
}

TEST(Tuner, ConfirmsEveryRightCandidate) {
  const std::optional<TestGpu> gpu = TestGpu::open();
  if (!gpu) GTEST_SKIP() << "no GPU";
  std::deque<Trial> trials = write_trials(gpu->toolchain.architecture(), is_emulated() ? 2 : 12, Coverage::none);
  std::erase_if(trials, [](const Trial& trial) { return trial.variations.size() < 2; });
  KernelBatch batch(gpu->toolchain);
  compile(batch, trials);
  Tuner tuner(gpu->gpu);
  for (const Trial& trial : trials) {
    const Variation& first = trial.variations.front();
    for (const Variation& other : std::span(trial.variations).subspan(1)) {
      if (!batch.failure(first.program).empty() || !batch.failure(other.program).empty()) continue;
      const std::vector pair = {batch.launches(first.program), batch.launches(other.program)};
      EXPECT_EQ(tuner.first_confirmed(trial.task, trial.scratch, pair, case_sizes()), 0)
          << trial.name << ": " << first.name << " and " << other.name;
    }
  }
}

TEST(Tuner, PassesOverAKernelWithAFault) {
  if (!is_emulated()) GTEST_SKIP() << "faults are planted only on the emulator";
  const TestGpu gpu = TestGpu::open().value();
  const std::deque<Trial> trials =
      write_trials(gpu.toolchain.architecture(), 2, Coverage::none, {kernel_case("conv f32")});
  KernelBatch batch(gpu.toolchain);
  compile(batch, trials);
  const Trial& trial = trials.back();
  const std::vector<Launch> first = batch.launches(trial.variations.at(0).program);
  const std::vector<Launch> second = batch.launches(trial.variations.at(1).program);
  Tuner tuner(gpu.gpu);
  const auto confirmed = [&](const std::vector<std::vector<Launch>>& contenders) {
    return tuner.first_confirmed(trial.task, trial.scratch, contenders, case_sizes());
  };
  // One leaves its last row unwritten, and the other forgets its bias.
  for (const std::vector<Launch>& faulty :
       {with_fault(first, "row + row_in_tile < m", "row + row_in_tile < m - 1"), with_fault(first, " + bias[e]", "")}) {
    EXPECT_EQ(confirmed({faulty, first, second}), 1);
    EXPECT_EQ(confirmed({first, faulty, second}), 0);
    EXPECT_EQ(confirmed({second, faulty}), std::nullopt);
  }
}

}  // namespace
}  // namespace ingot::cuda
