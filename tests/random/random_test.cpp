// INGOT_RANDOM_GRAPHS sets how many graphs each test tries, and INGOT_RANDOM_SEED the seed of the first.
#include <cstdlib>
#include <utility>

#include "backends/registry.hpp"
#include "engine/runtime/context.hpp"
#include "graph/batch.hpp"
#include "passes/checks.hpp"
#include "random/generator.hpp"

namespace ingot::testing {
namespace {

constexpr double f32_tolerance = 1e-4;
constexpr double f16_tolerance = 2e-2;

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value ? std::stoull(value) : otherwise;
}

using Runner = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

using Maker = std::function<GraphPtr(uint64_t seed)>;

GraphPtr sixty_layers(uint64_t seed) { return random_deep_graph(seed, 60); }

/// Holds what `prepare` makes of each graph against the reference's run of that graph, at two sizes.
void try_graphs(uint64_t count, double tolerance, const std::function<Runner(const Graph&)>& prepare,
                const Maker& make = random_graph) {
  constexpr int most_failures = 5;
  const uint64_t first = setting("INGOT_RANDOM_SEED", 0);
  const uint64_t end = first + setting("INGOT_RANDOM_GRAPHS", count);
  int failures = 0;
  for (uint64_t seed = first; seed < end && failures < most_failures; ++seed) {
    const GraphPtr graph = make(seed);
    try {
      const Runner run = prepare(*graph);
      for (const int64_t least_size : {3, 1}) {
        const std::vector<Tensor> inputs = random_inputs(*graph, seed, least_size);
        const auto verdict = are_close(run(inputs), reference::evaluate(*graph, inputs), tolerance);
        require(verdict, "with sizes from {}, {}", least_size, verdict.message());
      }
    } catch (const Error& error) {
      ++failures;
      ADD_FAILURE() << "seed " << seed << ": " << error.what() << "\n" << to_string(*graph);
    }
  }
}

Runner on_reference(const GraphPtr& graph) {
  return [graph](const std::vector<Tensor>& inputs) { return reference::evaluate(*graph, inputs); };
}

/// Lowers for a GPU with `wgmma`, at sizes that set off the rules for large tensors.
Runner lowered_on_reference(const Graph& graph, Precision precision) {
  std::set<std::string> symbols;
  for (const Value input : graph.inputs()) input.node->op.collect_symbols(symbols);
  Bindings hint;
  for (const std::string& symbol : symbols) hint[symbol] = 256;
  return on_reference(cuda::lower(*optimize(graph, precision, {}), cuda::Architecture::of(90), hint));
}

TEST(RandomGraphs, FusedAsTheyAre) {
  try_graphs(200, f32_tolerance, [](const Graph& graph) { return on_reference(fuse(graph, gpu_rules())); });
}

TEST(RandomGraphs, OptimisedAndLowered) {
  try_graphs(500, f32_tolerance, [](const Graph& graph) { return lowered_on_reference(graph, Precision::model); });
}

TEST(RandomGraphs, NarrowedAndLowered) {
  try_graphs(200, f16_tolerance, [](const Graph& graph) { return lowered_on_reference(graph, Precision::fp16); });
}

void try_device(const std::string& name, Precision precision, uint64_t count, const Maker& make = random_graph) {
  std::shared_ptr<Device> device;
  try {
    device = open_device({.name = name}, {});
  } catch (const Error& error) {
    if (name != "cuda") throw;
    GTEST_SKIP() << "no GPU: " << error.what();
  }
  const auto build_and_reload = [&](const Graph& graph) -> Runner {
    const auto file = std::make_shared<std::vector<std::byte>>();
    Engine::build(graph, device, {.precision = precision}).write([&](std::span<const std::byte> bytes) {
      file->insert(file->end(), bytes.begin(), bytes.end());
    });
    const auto context = std::make_shared<Context>(Engine::load({file, *file}, device, {}));
    return [context](const std::vector<Tensor>& inputs) { return context->run(inputs); };
  };
  try_graphs(count, precision == Precision::fp16 ? f16_tolerance : f32_tolerance, build_and_reload, make);
}

TEST(RandomGraphs, OnReference) { try_device("reference", Precision::model, 100); }
TEST(RandomGraphs, OnCpu) { try_device("cpu", Precision::model, 300); }
TEST(RandomGraphs, OnCpuInF16) { try_device("cpu", Precision::fp16, 100); }
TEST(RandomGraphs, OnCuda) { try_device("cuda", Precision::model, 10); }
TEST(RandomGraphs, OnCudaInF16) { try_device("cuda", Precision::fp16, 10); }
TEST(RandomGraphs, DeepOnCpu) { try_device("cpu", Precision::model, 5, sixty_layers); }
TEST(RandomGraphs, DeepOnCuda) { try_device("cuda", Precision::model, 1, sixty_layers); }

Tensor last_item(const Tensor& batch) {
  Ints shape = batch.shape();
  const int64_t items = std::exchange(shape[0], 1);
  return {batch.dtype(), shape, batch.bytes().last(batch.bytes().size() / items).data(), nullptr};
}

TEST(RandomGraphs, AnItemOfABatchRunsAlone) {
  int tried = 0;
  for (uint64_t seed = 0; seed < setting("INGOT_RANDOM_GRAPHS", 1000); ++seed) {
    const GraphPtr graph = optimize(*random_graph(seed), Precision::model, {});
    const std::optional<std::string> symbol = find_batch_symbol(*graph);
    const auto counts_items = [&](const Graph::Output& output) { return output.value.size(0) == Dim::symbol(*symbol); };
    if (!symbol || !std::ranges::all_of(graph->outputs(), counts_items)) continue;
    ++tried;
    const std::vector<Tensor> inputs = random_inputs(*graph, seed, 3);
    std::vector<Tensor> item = inputs;
    for (size_t i = 0; i < item.size(); ++i) {
      const Value input = graph->inputs()[i];
      if (input.rank() > 0 && input.size(0) == Dim::symbol(*symbol)) item[i] = last_item(inputs[i]);
    }
    const std::vector<Tensor> outputs = reference::evaluate(*graph, inputs);
    std::vector<Tensor> expected;
    std::ranges::transform(outputs, std::back_inserter(expected), last_item);
    EXPECT_TRUE(are_close(reference::evaluate(*graph, item), expected, f32_tolerance)) << to_string(*graph);
  }
  EXPECT_GT(tried, 20);
}

TEST(RandomGraphs, PrintAsTheyParse) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const std::string printed = to_string(*random_graph(seed));
    const std::string again = to_string(*parse_graph(printed));
    EXPECT_EQ(to_string(*parse_graph(again)), again) << "seed " << seed;
    EXPECT_EQ(again.size(), printed.size()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace ingot::testing
