// An engine runs only the candidate that wins. These tests take the others too.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <random>

#include "base/file.hpp"
#include "cuda/compiler.hpp"
#include "cuda/kernel_batch.hpp"
#include "cuda/kernel_cases.hpp"
#include "cuda/lowering/lowering.hpp"
#include "cuda/tactics/tactic.hpp"
#include "graph/ops/control.hpp"
#include "graph/quantized.hpp"
#include "passes/fusion.hpp"
#include "reference/reference.hpp"

namespace ingot::cuda {
namespace {

/// One kernel's worth of a case, with a spread of its candidates.
struct Trial {
  std::string name;
  Task task;
  std::vector<std::pair<std::string, Program>> programs;
  Shape scratch;
  /// Of the largest error, as a share of the largest result.
  double tolerance = 0;
};

/// A few roundings of the narrowest type that takes part.
double tolerance_for(const Graph& graph, bool allows_tf32) {
  const auto has = [&](DType dtype) {
    return std::ranges::any_of(graph.nodes(), [&](const Node& node) { return node.types[0].dtype == dtype; });
  };
  return has(DType::bf16) ? 3.2e-2 : has(DType::f16) || has(DType::f8e4m3) || allows_tf32 ? 4e-3 : 1e-5;
}

std::deque<Trial> write_trials(Architecture architecture, size_t candidates_each) {
  const Bindings sizes = case_sizes();
  const std::string only = environment("INGOT_TEST_CASE").value_or("");
  std::deque<Trial> trials;
  for (const KernelCase& one : kernel_cases()) {
    if (one.name.find(only) == std::string::npos) continue;
    architecture.allows_tf32 = one.allows_tf32;
    const GraphPtr lowered = lower(*one.graph, architecture, case_hint(one));
    const std::vector<bool> live = lowered->live_nodes();
    for (const Node& node : lowered->nodes()) {
      if (!live[node.id] || !node.op.as<ops::Fused>()) continue;
      Trial& trial = trials.emplace_back(Trial{one.name, {node.op, {}, node.types}});
      for (const Value input : node.inputs) trial.task.inputs.push_back(input.type());
      trial.tolerance = tolerance_for(*node.op.as<ops::Fused>()->body, one.allows_tf32);
      // Half the tasks may read their operands early.
      trial.task.fixed.assign(node.inputs.size(), trials.size() % 2 == 0);

      const Job job(trial.task, architecture, sizes);
      const Candidates candidates = propose(job);
      const size_t count = std::min(candidates.size(), candidates_each);
      for (size_t i = 0; i < count; ++i) {
        const Candidate& candidate = candidates[i * candidates.size() / count];
        trial.programs.emplace_back(
            candidate.name, candidate.write(candidate.universal && i % 3 == 1 ? Indices::wide : Indices::narrow));
        if (!candidate.scratch.empty()) trial.scratch = candidate.scratch;
      }
    }
  }
  return trials;
}

void compile(KernelBatch& batch, const std::deque<Trial>& trials) {
  for (const Trial& trial : trials) {
    for (const auto& [name, program] : trial.programs) batch.add(program);
  }
  batch.compile({});
  for (const Trial& trial : trials) {
    EXPECT_FALSE(trial.programs.empty()) << trial.name;
    for (const auto& [name, program] : trial.programs) {
      EXPECT_EQ(batch.failure(program), "") << trial.name << ", " << name << "\n" << program.source;
    }
  }
}

size_t candidates_to_try(size_t usual) {
  return std::stoul(environment("INGOT_TEST_CANDIDATES").value_or(std::to_string(usual)));
}

Tensor random_tensor(const Type& type, std::mt19937& random) {
  const Tensor tensor(type.dtype, evaluate(type.shape, case_sizes()));
  // Weights this small keep a recurrence from magnifying its rounding errors.
  const double scale = tensor.shape().size() == 3 && tensor.count() > 100'000 ? 0.05 : 0.4;
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set_number(i, type.dtype == DType::u8 ? (uniform(random) + 1) * 127
                                                 : uniform(random) * (is_float(type.dtype) ? scale : 12));
  return tensor;
}

/// A real value near the middle of two bytes may round to either. So a few may be a neighbour of the expected one, and
/// the rest must be equal.
double share_of_wrong_bytes(const Tensor& got, const Tensor& want) {
  double neighbours = 0;
  for (int64_t i = 0; i < want.count(); ++i) {
    const double difference = std::abs(got.number(i) - want.number(i));
    if (difference == 0 || (std::isnan(want.number(i)) && std::isnan(got.number(i)))) continue;
    // Near zero, FP8 is finer than the errors of the sums that lead to it.
    if (!(difference <= (is_float(want.dtype()) ? std::max(std::abs(want.number(i)) / 8, 0.125) : 1))) return INFINITY;
    ++neighbours;
  }
  return neighbours / static_cast<double>(want.count());
}

double relative_error(const Tensor& got, const Tensor& want) {
  // A tenth of them that are a step off count as one part in 250.
  if (is_byte(want.dtype())) return share_of_wrong_bytes(got, want) / 25;
  double worst = 0;
  double largest = 1e-9;
  for (int64_t i = 0; i < want.count(); ++i) {
    if (std::isnan(want.number(i)) && std::isnan(got.number(i))) continue;
    const double difference = std::abs(got.number(i) - want.number(i));
    worst = std::isnan(difference) ? INFINITY : std::max(worst, difference);
    largest = std::max(largest, std::abs(want.number(i)));
  }
  return worst / largest;
}

void check_on_device(Device& device, const Trial& trial, const KernelBatch& batch) {
  constexpr int64_t guard = 1024;
  constexpr std::byte poison{0xff};
  std::mt19937 random(1);
  Bindings sizes = case_sizes();
  std::vector<Tensor> inputs;
  for (const Type& type : trial.task.inputs) inputs.push_back(random_tensor(type, random));
  const std::vector<Tensor> expected = reference::evaluate(trial.task.op, inputs, sizes);

  std::vector<std::shared_ptr<void>> buffers;
  Call call;
  const auto add_operand = [&](int64_t bytes) {
    call.operands.push_back(static_cast<std::byte*>(buffers.emplace_back(device.allocate(bytes + 2 * guard)).get()) +
                            guard);
  };
  for (const Tensor& input : inputs) {
    add_operand(std::ssize(input.bytes()));
    device.copy(call.operands.back(), input.bytes().data(), std::ssize(input.bytes()), CopyKind::to_device, nullptr);
  }
  for (const Tensor& result : expected) add_operand(std::ssize(result.bytes()));
  for (const int64_t bytes : evaluate(trial.scratch, sizes)) add_operand(bytes);

  for (const auto& [name, program] : trial.programs) {
    if (!batch.failure(program).empty()) continue;
    SCOPED_TRACE(trial.name + ", " + name);
    std::vector<std::vector<std::byte>> images;
    for (const Tensor& result : expected) {
      auto& image = images.emplace_back(result.bytes().size() + 2 * guard, poison);
      device.copy(buffers[inputs.size() + images.size() - 1].get(), image.data(), std::ssize(image),
                  CopyKind::to_device, nullptr);
    }
    Task task = trial.task;
    task.routine.variants = {{name, {}, batch.launches(program)}};
    const auto loaded = device.load(task, {});
    call.task = loaded.get();
    if (environment("INGOT_TEST_TRACE")) std::fprintf(stderr, "%s, %s\n", trial.name.c_str(), name.c_str());
    device.make_queue()->run(nullptr, {&call, 1}, sizes, nullptr);

    for (size_t i = 0; i < expected.size(); ++i) {
      std::vector<std::byte>& image = images[i];
      device.copy(image.data(), buffers[inputs.size() + i].get(), std::ssize(image), CopyKind::to_host, nullptr);
      EXPECT_EQ(std::count(image.begin(), image.begin() + guard, poison) +
                    std::count(image.end() - guard, image.end(), poison),
                2 * guard);
      EXPECT_LT(relative_error({expected[i].dtype(), expected[i].shape(), image.data() + guard, nullptr}, expected[i]),
                trial.tolerance);
    }
  }
}

TEST(Lowering, KeepsTheResults) {
  std::mt19937 random(1);
  for (const KernelCase& one : kernel_cases()) {
    std::vector<Tensor> inputs;
    for (const Value input : one.graph->inputs()) inputs.push_back(random_tensor(input.type(), random));
    const Tensor expected = reference::evaluate(*one.graph, inputs)[0];
    const Tensor lowered = reference::evaluate(*lower(*one.graph, Architecture::of(90), case_hint(one)), inputs)[0];
    ASSERT_EQ(lowered.shape(), expected.shape()) << one.name;
    EXPECT_LT(relative_error(lowered, expected), tolerance_for(*one.graph, false) / 2) << one.name;
  }
}

/// The anchors of a case's kernels on sm_90, whose lowered graph `kept` takes.
std::vector<const Node*> anchors_for(std::string_view name, GraphPtr& kept, const std::optional<Bindings>& hint = {}) {
  const std::vector<KernelCase> cases = kernel_cases();
  const KernelCase& one = *std::ranges::find(cases, name, &KernelCase::name);
  kept = lower(*one.graph, Architecture::of(90), hint.value_or(case_hint(one)));
  std::vector<const Node*> anchors;
  for (const Node& node : kept->nodes()) {
    const auto* fused = node.op.as<ops::Fused>();
    if (fused != nullptr && anchor_of(*fused->body) != nullptr) anchors.push_back(anchor_of(*fused->body));
  }
  return anchors;
}

TEST(Lowering, LetsOneWindowMakeSeveralPixels) {
  const auto weights = [](std::string_view name, const std::optional<Bindings>& hint = {}) {
    GraphPtr graph;
    return evaluate(anchors_for(name, graph, hint).at(0)->inputs[1].shape(), {});
  };
  EXPECT_EQ(weights("large conv of few filters"), (Ints{24, 3, 10, 32}));
  EXPECT_EQ(weights("large conv of few filters", case_sizes()), (Ints{3, 3, 3, 32}));
  EXPECT_EQ(weights("large byte conv of few filters"), (Ints{20, 5, 8, 16}));
  EXPECT_EQ(weights("large conv of long rows"), (Ints{64, 8, 32}));
  EXPECT_EQ(weights("conv of pixels repeated 2x2"), (Ints{64, 2, 2, 64}));
  EXPECT_EQ(weights("conv of pixels repeated 1x3"), (Ints{48, 3, 2, 64}));
}

TEST(Lowering, StoresNoLargeTensorInF32AroundAGroupNorm) {
  GraphPtr graph;
  EXPECT_EQ(anchors_for("group norm", graph).size(), 5);
  for (const Node& node : graph->nodes()) {
    if (node.types[0].count().constant() > 10'000) {
      EXPECT_EQ(node.types[0].dtype, DType::f16);
    }
  }
}

TEST(Lowering, MultipliesWideHeadsIn16Bits) {
  GraphPtr graph;
  EXPECT_EQ(anchors_for("attention of a wide head", graph).at(0)->inputs[0].dtype(), DType::f16);
}

TEST(Lowering, PairsProductsOnlyPastTheCacheAndWithWgmma) {
  const auto kernels = [](const KernelCase& one, int version, const Bindings& hint) {
    const GraphPtr lowered = lower(*one.graph, Architecture::of(version), hint);
    const std::vector<bool> live = lowered->live_nodes();
    return std::ranges::count_if(lowered->nodes(),
                                 [&](const Node& node) { return live[node.id] && node.op.as<ops::Fused>(); });
  };
  const std::vector<KernelCase> cases = kernel_cases();
  const KernelCase& pair = *std::ranges::find(cases, "large pair of convolutions", &KernelCase::name);
  EXPECT_EQ(kernels(pair, 90, case_hint(pair)), 1);
  EXPECT_EQ(kernels(pair, 90, case_sizes()), 2);
  EXPECT_EQ(kernels(pair, 86, case_hint(pair)), 2);
}

class Compiles : public testing::TestWithParam<int> {};

TEST_P(Compiles, EveryKindOfKernel) {
  std::optional<Toolchain> toolchain;
  try {
    toolchain.emplace(Architecture::of(GetParam()), 0, Log());
  } catch (const Error& error) {
    if (environment("CI")) FAIL() << error.what();
    GTEST_SKIP() << "no NVRTC";
  }
  KernelBatch batch(*toolchain);
  compile(batch, write_trials(toolchain->architecture(), candidates_to_try(GetParam() == 90 ? 3 : 1)));
}

INSTANTIATE_TEST_SUITE_P(Architectures, Compiles, testing::Values(75, 86, 90), testing::PrintToStringParamName());

/// 0 is the GPU's own architecture. The others run on it through PTX, within their own limits.
class Runs : public testing::TestWithParam<int> {};

TEST_P(Runs, CandidatesMatchTheReference) {
  std::shared_ptr<Gpu> gpu;
  try {
    gpu = std::make_shared<Gpu>(0);
  } catch (const Error&) {
    GTEST_SKIP() << "no GPU";
  }
  if (GetParam() > gpu->architecture().version) GTEST_SKIP() << "the GPU is older than the kernels";
  Architecture architecture = GetParam() == 0 ? gpu->architecture() : Architecture::of(GetParam());
  architecture.portable = GetParam() != 0;
  // With few multiprocessors, small problems take the paths of large ones.
  architecture.multiprocessors = 4;

  const Toolchain toolchain(architecture, gpu->driver().version, Log());
  KernelBatch batch(toolchain);
  const std::deque<Trial> trials = write_trials(toolchain.architecture(), candidates_to_try(GetParam() == 0 ? 24 : 2));
  compile(batch, trials);
  const std::shared_ptr<Device> device = make_device(gpu, architecture);
  for (const Trial& trial : trials) check_on_device(*device, trial, batch);
}

INSTANTIATE_TEST_SUITE_P(Architectures, Runs, testing::Values(0, 75, 86, 89), testing::PrintToStringParamName());

}  // namespace
}  // namespace ingot::cuda
