// Every case on every device, against the unoptimised graph on the reference.
// INGOT_TEST_CASES=word keeps the cases whose names hold that word.
#include <gtest/gtest.h>

#include <algorithm>
#include <optional>

#include "backends/registry.hpp"
#include "base/threads.hpp"
#include "devices/cases.hpp"
#include "devices/compare.hpp"
#include "graph/ops/sources.hpp"
#include "reference/reference.hpp"

namespace ingot::cases {
namespace {

struct Sample {
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
};

/// A case with its answers, which every device shares.
struct Trial {
  Case source;
  GraphPtr graph;
  std::vector<Sample> samples;
};

/// Returns what went wrong, if anything did.
std::string failure_of(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

void prepare(Trial& trial) {
  Model model;
  trial.source.write(model);
  trial.graph = model.graph();
  for (const Bindings& sizes : trial.source.sizes) {
    const std::vector<Tensor> inputs = model.make_inputs(sizes);
    trial.samples.push_back({inputs, reference::evaluate(*trial.graph, inputs)});
  }
}

std::vector<Trial> make_trials() {
  std::vector<Trial> trials;
  for (const Case& one : all_cases()) {
    if (one.name.find(environment("INGOT_TEST_CASES").value_or("")) != std::string::npos) trials.push_back({one});
  }
  ThreadPool().for_each(std::ssize(trials), [&](int64_t i, int /*thread*/) {
    EXPECT_EQ(failure_of([&] { prepare(trials[i]); }), "") << trials[i].source.name;
  });
  std::erase_if(trials, [](const Trial& trial) { return trial.samples.empty(); });
  return trials;
}

double tolerance_of(DType dtype, Precision precision) {
  if (dtype == DType::bf16) return 2e-2;
  if (dtype == DType::f64) return 1e-12;
  return precision == Precision::fp16 || dtype == DType::f16 ? 5e-3 : 2e-5;
}

Engine build(const Trial& trial, const std::shared_ptr<Device>& device, Precision precision) {
  NamedShapes shapes;
  for (size_t i = 0; i < trial.graph->inputs().size(); ++i) {
    shapes[trial.graph->inputs()[i].as<ops::Input>()->label] = trial.samples[0].inputs[i].shape();
  }
  return Engine::build(*trial.graph, device, {.precision = precision, .shapes = {shapes}});
}

void check(const Sample& sample, Context& context, Precision precision) {
  const std::vector<Tensor> found = run_guarded(context, sample.inputs);
  const std::vector<Tensor> again = run_guarded(context, sample.inputs);
  for (size_t i = 0; i < found.size(); ++i) {
    try {
      require_close(found[i], sample.expected[i], tolerance_of(found[i].dtype(), precision));
      require_close(again[i], found[i], 0);
    } catch (const Error& error) {
      throw error.within(text("output {}", i));
    }
  }
}

void check(const Trial& trial, const Engine& engine, Precision precision) {
  Context context(engine);
  for (const Sample& sample : trial.samples) {
    const std::string failure = failure_of([&] { check(sample, context, precision); });
    if (!failure.empty()) ADD_FAILURE() << text("{} on {}: {}", trial.source.name, sample.inputs[0].type(), failure);
  }
}

void run_cases(const std::string& device_name, Precision precision) {
  std::shared_ptr<Device> device;
  const std::string absent = failure_of([&] { device = open_device({device_name}, {}); });
  if (!absent.empty() && device_name == "cuda") GTEST_SKIP() << absent;
  ASSERT_EQ(absent, "");

  static const std::vector<Trial> trials = make_trials();
  std::vector<std::optional<Engine>> engines(trials.size());
  // Compiling a GPU's kernels is what takes the time.
  ThreadPool(device->is_host() ? 1 : 0).for_each(std::ssize(trials), [&](int64_t i, int /*thread*/) {
    if (precision == Precision::fp16 && trials[i].source.needs_fp32) return;
    const std::string failure = failure_of([&] { engines[i] = build(trials[i], device, precision); });
    if (!failure.empty()) ADD_FAILURE() << text("{} does not build: {}", trials[i].source.name, failure);
  });
  for (size_t i = 0; i < trials.size(); ++i) {
    if (const std::optional<Engine> engine = std::move(engines[i])) check(trials[i], *engine, precision);
  }
}

TEST(Devices, ReferenceFp32) { run_cases("reference", Precision::model); }
TEST(Devices, ReferenceFp16) { run_cases("reference", Precision::fp16); }
TEST(Devices, CpuFp32) { run_cases("cpu", Precision::model); }
TEST(Devices, CpuFp16) { run_cases("cpu", Precision::fp16); }
TEST(Devices, CudaFp32) { run_cases("cuda", Precision::model); }
TEST(Devices, CudaFp16) { run_cases("cuda", Precision::fp16); }

}  // namespace
}  // namespace ingot::cases
