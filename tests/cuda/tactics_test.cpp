// An engine runs only the candidate that wins. These tests take the others too.
#include <gtest/gtest.h>

#include <regex>
#include <set>

#include "base/file.hpp"
#include "cuda/case_builder.hpp"
#include "cuda/tactics/tactic.hpp"
#include "cuda/test_gpu.hpp"
#include "cuda/trial_runner.hpp"
#include "graph/ops/control.hpp"
#include "passes/fusion/fusion.hpp"
#include "plan/shapes.hpp"

namespace ingot::cuda {
namespace {

class Compiles : public testing::TestWithParam<int> {};

TEST_P(Compiles, EveryKindOfKernel) {
  std::optional<Toolchain> toolchain;
  try {
    toolchain.emplace(Architecture::of(GetParam()), 0, Log());
  } catch (const Error& error) {
    if (environment("CI")) FAIL() << error.what();
    GTEST_SKIP() << "no NVRTC";
  }
  // The other architectures differ from these three in only a few instructions.
  const bool takes_every_case = GetParam() == 75 || GetParam() == 86 || GetParam() == 90;
  const size_t spread = GetParam() == 90 ? 2 : takes_every_case ? 1 : 0;
  KernelBatch batch(*toolchain);
  compile(batch, write_trials(toolchain->architecture(), spread, Coverage::switches));
}

INSTANTIATE_TEST_SUITE_P(Architectures, Compiles, testing::Values(75, 80, 86, 89, 90, 100, 120),
                         testing::PrintToStringParamName());

/// 0 is the GPU's own architecture. The others run on it through PTX, within their own limits.
class Runs : public testing::TestWithParam<int> {};

/// The emulator has less time than a GPU, so it takes hardly more than the coverage needs.
std::deque<Trial> trials_to_run(const Architecture& architecture) {
  if (architecture.portable) return write_trials(architecture, is_emulated() ? 0 : 2, Coverage::switches);
  return write_trials(architecture, is_emulated() ? 1 : 24, Coverage::pairs_of_switches);
}

TEST_P(Runs, CandidatesMatchTheReference) {
  if (GetParam() == 70 && !is_emulated()) GTEST_SKIP() << "NVRTC 13 no longer compiles for sm_70";
  const std::optional<TestGpu> gpu = TestGpu::open(GetParam());
  if (!gpu) GTEST_SKIP() << "no GPU, or one that is older than the kernels";
  KernelBatch batch(gpu->toolchain);
  const std::deque<Trial> trials = trials_to_run(gpu->toolchain.architecture());
  compile(batch, trials);
  for (const Trial& trial : trials) {
    TrialRunner runner(*gpu->device, gpu->toolchain, trial);
    for (const Variation& variation : trial.variations) {
      if (!batch.failure(variation.program).empty()) continue;
      if (environment("INGOT_TEST_TRACE")) std::fprintf(stderr, "%s, %s\n", trial.name.c_str(), variation.name.c_str());
      EXPECT_TRUE(runner.check(variation, batch.launches(variation.program))) << trial.name << ", " << variation.name;
    }
  }
}

TEST_P(Runs, AttentionIsNotSpoiledByValuesOutsideItsRangeOfKeys) {
  const std::optional<TestGpu> gpu = GetParam() == 0 ? TestGpu::open() : std::nullopt;
  if (!gpu) GTEST_SKIP() << "it takes the GPU's own architecture";
  KernelBatch batch(gpu->toolchain);
  const std::deque<Trial> trials =
      write_trials(gpu->toolchain.architecture(), 6, Coverage::none, {kernel_case("attention to ranges of keys")});
  compile(batch, trials);
  const Trial& trial = trials.back();
  const Value values = anchor_of(*trial.task.op.as<ops::Fused>()->body)->inputs[2];
  const Ints shape = evaluate(values.shape(), case_sizes());
  TrialRunner runner(*gpu->device, gpu->toolchain, trial);
  // The second item's last 77 keys are padding.
  runner.spoil(values, (2 * shape[1] - 77) * shape[2] * shape[3], 77 * shape[2] * shape[3]);
  for (const Variation& variation : trial.variations)
    EXPECT_TRUE(runner.check(variation, batch.launches(variation.program))) << variation.name;
}

INSTANTIATE_TEST_SUITE_P(Architectures, Runs, testing::Values(0, 70, 75, 86, 89), testing::PrintToStringParamName());

TEST(Estimates, GiveEachThreadOnePointOfDeformableAttention) {
  Cases cases;
  const Value pixels = cases.input(DType::f16, {8400, 32});
  Value samples = gather(pixels, cases.input(DType::i32, {2400, 12}), 0);
  for (int tap = 1; tap < 12; ++tap) samples = samples + gather(pixels, cases.input(DType::i32, {2400, 12}), 0);
  cases.add("three levels of four neighbours", {reduce(Reduction::sum, samples, {1})});
  const Architecture architecture = Architecture::of(90);
  Task task = write_trials(architecture, 1, Coverage::none, cases.finish()).back().task;
  task.fixed.assign(task.inputs.size(), false);
  EXPECT_EQ(propose(Job(task, architecture, {})).front().name, "reduce, 16 threads per row");
}

/// Holds the values that the emulated runs give to each switch of each template.
std::map<std::string, std::map<std::string, std::set<std::string>>> values_that_run() {
  std::map<std::string, std::map<std::string, std::set<std::string>>> values;
  for (const int version : {70, 90}) {
    const Architecture architecture = TestGpu::shrunk(Architecture::of(version));
    for (const Trial& trial : write_trials(architecture, 0, Coverage::switches, kernel_cases())) {
      for (const Variation& variation : trial.variations) {
        for (const Program* program = &variation.program; program != nullptr; program = program->next.get()) {
          for (const auto& [name, value] : switches_of(*program)) values[template_of(*program)][name].insert(value);
        }
      }
    }
  }
  return values;
}

TEST(KernelCases, ReachEveryTemplateWithEachFlagOnAndOff) {
  const auto values = values_that_run();
  const std::regex kernel(R"(\nstruct (\w+) \{\n)");
  for (const KernelFile& file : kernel_files()) {
    std::match_results<std::string_view::const_iterator> found;
    for (auto rest = file.text.begin(); std::regex_search(rest, file.text.end(), found, kernel);
         rest = found[0].second) {
      const std::string_view after(found[0].second, file.text.end());
      const bool is_kernel = after.find("void run(const Problem& p) {") < after.find("\n};");
      EXPECT_TRUE(!is_kernel || values.contains(found[1])) << found[1];
    }
  }
  std::vector<std::string> one_way;
  for (const auto& [kernel, switches] : values) {
    for (const auto& [name, taken] : switches) {
      if (taken.contains("true") != taken.contains("false")) one_way.push_back(text("{} of {}", name, kernel));
    }
  }
  // These kernels share a config with others, and do not read these fields.
  EXPECT_EQ(join(one_way),
            "conv.copies_input of ConvDepthwise, conv.weights_are_fixed of ConvDepthwise, "
            "paged.writes_partials of FlashAttention2, persistent of FlashAttention2, ping_pong of FlashAttention2, "
            "is_disentangled of FlashAttention3, paged.writes_partials of FlashAttention3, last_wins of Normalize, "
            "causal of PagedAttention, has_keep of PagedAttention, has_key_ranges of PagedAttention, "
            "has_mask of PagedAttention, is_disentangled of PagedAttention, persistent of PagedAttention, "
            "ping_pong of PagedAttention, quantizes of PagedAttention, safe_softmax of PagedAttention, "
            "shares_key_range of PagedAttention, "
            "zeroes_nans of PagedAttention, last_wins of Reduce, b_is_fixed of SimtGemm, last_wins of Softmax, "
            "uses_tensor_cores of StreamingRnn, weights_are_fixed of StreamingRnn, "
            "conv.copies_input of TiledDepthwise, conv.weights_are_fixed of TiledDepthwise");
}

}  // namespace
}  // namespace ingot::cuda
