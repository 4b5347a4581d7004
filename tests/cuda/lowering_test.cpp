#include "cuda/lowering/lowering.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "cuda/closeness.hpp"
#include "cuda/kernel_cases.hpp"
#include "cuda/lowering/rules.hpp"
#include "graph/build.hpp"
#include "graph/ops/control.hpp"
#include "passes/driver/copier.hpp"

#include "graph/ops/matrix.hpp"
#include "passes/fusion/fusion.hpp"
#include "reference/reference.hpp"

namespace ingot::cuda {
namespace {

TEST(Lowering, KeepsTheResults) {
  std::mt19937 random(1);
  for (const KernelCase& one : selected_kernel_cases()) {
    std::vector<Tensor> inputs;
    for (const Value input : one.graph->inputs()) inputs.push_back(random_tensor(input.type(), random));
    const auto expected = reference::evaluate(*one.graph, inputs);
    const auto lowered = reference::evaluate(*lower(*one.graph, Architecture::of(90), case_hint(one)), inputs);
    for (size_t output = 0; output < expected.size(); ++output) {
      ASSERT_EQ(lowered.at(output).shape(), expected[output].shape()) << one.name;
      EXPECT_TRUE(is_close(lowered[output], expected[output], tolerance_for(*one.graph, false) / 2)) << one.name;
    }
  }
}

TEST(Lowering, FindsTheRangeOfKeysOnlyWhereItSaysAllThatTheMaskDoes) {
  struct Row {
    double outside;
    int64_t first, end;
    double at_key_50;
    Ints range;
  };
  const std::vector<Row> rows = {
      {-INFINITY, 10, 90, 0, {10, 90}},     {-65504, 0, 200, 0, {0, 200}}, {-65504, 60, 61, -1e9, {60, 61}},
      {-INFINITY, 0, 0, -INFINITY, {0, 0}}, {-65504, 0, 0, -65504},        {-1e4, 10, 90, 0},
      {-INFINITY, 10, 90, -INFINITY},       {-INFINITY, 10, 90, 0.5},      {-INFINITY, 10, 90, NAN}};
  const Tensor mask(DType::f32, {std::ssize(rows), 1, 1, 200});
  for (int64_t i = 0; i < mask.count(); ++i) {
    const Row& row = rows[i / 200];
    mask.set_number(i, i % 200 == 50 ? row.at_key_50 : i % 200 >= row.first && i % 200 < row.end ? 0 : row.outside);
  }
  Graph graph;
  const Value x = constant(graph, Tensor(DType::f16, {std::ssize(rows), 200, 1, 8}));
  graph.add_output(
      "", with_key_ranges(*add_op(ops::Attention{.half_scores = true}, {x, x, x, constant(graph, mask)}).node, {})
              .input(4));
  const Tensor ranges = reference::evaluate(graph, {})[0];
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const Ints found = {ranges.elements<int32_t>()[2 * i], ranges.elements<int32_t>()[2 * i + 1]};
    EXPECT_EQ(found[1] < 0 ? Ints() : found, rows[i].range) << "row " << i;
  }
}

/// The anchors of a case's kernels on sm_90, whose lowered graph `kept` takes.
std::vector<const Node*> anchors_for(std::string_view name, GraphPtr& kept) {
  const KernelCase one = kernel_case(name);
  kept = lower(*one.graph, Architecture::of(90), case_hint(one));
  std::vector<const Node*> anchors;
  for (const Node& node : kept->nodes()) {
    const auto* fused = node.op.as<ops::Fused>();
    if (fused != nullptr && anchor_of(*fused->body) != nullptr) anchors.push_back(anchor_of(*fused->body));
  }
  return anchors;
}

TEST(Lowering, ShapesTheWeightsOfConvolutionsForTensorCores) {
  const auto weights = [](std::string_view name) {
    GraphPtr graph;
    return evaluate(anchors_for(name, graph).at(0)->inputs[1].shape(), {});
  };
  EXPECT_EQ(weights("thin conv stem"), (Ints{72, 7, 7, 4}));
  EXPECT_EQ(weights("thin conv stem with a common factor"), (Ints{16, 3, 8}));
  EXPECT_EQ(weights("thin conv in groups of 4"), (Ints{104, 3, 3, 4}));
  EXPECT_EQ(weights("byte stem"), (Ints{64, 4, 4, 16}));
  EXPECT_EQ(weights("byte conv in groups"), (Ints{128, 3, 3, 32}));
  EXPECT_EQ(weights("conv of pixels repeated 2x2"), (Ints{64, 2, 2, 64}));
  EXPECT_EQ(weights("conv of pixels repeated 1x3"), (Ints{32, 3, 2, 64}));
}

/// The types of what a case's kernels store in each run on sm_90.
std::string stored_by(std::string_view name, const std::optional<Bindings>& hint = {}) {
  const KernelCase one = kernel_case(name);
  const GraphPtr lowered = lower(*one.graph, Architecture::of(90), hint.value_or(case_hint(one)));
  const UseLists use_lists(*lowered);
  std::vector<Types> stored;
  for (const Node* node : use_lists.nodes()) {
    if (node->op.as<ops::Fused>() && !use_lists.is_fixed(*node)) stored.push_back(node->types);
  }
  return text("{}", stored);
}

TEST(Lowering, StoresNothingElseAroundANorm) {
  EXPECT_EQ(stored_by("group norm"), "[[f16[2, 1700, 1, 40]], [f16[2, 1700, 4, 10]]]");
  EXPECT_EQ(stored_by("group norm of parts"), "[[f16[batch, 3*length, 8, 6]]]");
  EXPECT_EQ(stored_by("norm rotated in pairs"), "[[f16[length, 3, 32]]]");
  EXPECT_EQ(stored_by("norm rotated in halves"), "[[f16[length, 3, 32]]]");
  EXPECT_EQ(stored_by("norm with and without positions"), "[[f16[batch, 7, 40], f16[batch, 7, 40]]]");
}

TEST(Lowering, MovesRowsBeforeTheyAreNormalizedOrSummed) {
  EXPECT_EQ(stored_by("norms joined and rotated"), "[[f16[length + 5, 4, 32]]]");
  EXPECT_EQ(stored_by("sums with their heads transposed"), "[[f16[batch, 9, 4, 1, 32]]]");
}

TEST(Lowering, OnlySmallKernelsShareALaunch) {
  const Bindings large = {{"batch", 100'000}, {"length", 100'000}};
  EXPECT_EQ(stored_by("independent results"),
            "[[f16[length, 8, 1], f32[length, 8, 1], bool[length, 8, 1], i64[8, length]]]");
  EXPECT_EQ(stored_by("independent results", large),
            "[[f16[length, 8, 1]], [f32[length, 8, 1]], [bool[length, 8, 1]], [i64[8, length]]]");
  EXPECT_EQ(stored_by("pointwise and its cast"), "[[f32[batch, 7], f16[batch, 7]]]");
  EXPECT_EQ(stored_by("matmul and its sum"), "[[f16[length, 64], f32[length, 64]]]");
  EXPECT_EQ(stored_by("matmul and its sum", large), "[[f16[length, 64]], [f32[length, 64]]]");
}

TEST(Lowering, CopiesNoWindows) {
  EXPECT_EQ(stored_by("norm cut into windows"),
            "[[bool[batch, 6, 8, 1]], [f16[4*batch, 12, 40]], [f16[4*batch, 12, 48]]]");
  EXPECT_EQ(stored_by("norm of joined windows"), "[[f16[batch, 5, 8, 40], f16[batch, 5, 8, 40]]]");
  EXPECT_EQ(stored_by("matmul of scattered rows"), "[[f16[5, batch, 7, 2, 6]]]");
}

TEST(Lowering, RotatesQueriesAndKeysInTheirProjection) {
  for (const char* name : {"projection rotated whole", "projection rotated by halves"}) {
    EXPECT_EQ(
        stored_by(name),
        "[[f16[4, length, 4, 2]], [f16[4, length, 4, 2]], [f16[batch, length, 8, 32]], [f16[batch, length, 4, 32]]]")
        << name;
  }
}

TEST(Lowering, ComputesLargeMasksInAttention) {
  EXPECT_EQ(stored_by("attention with a bias by row and column"), "[[f16[batch, 84, 2, 64]]]");
  EXPECT_EQ(stored_by("large attention with a bias and padding"), "[[f16[batch, 96, 2, 64]]]");
  EXPECT_EQ(stored_by("attention with a gathered bias"), "[[f16[2, 2, 40, 16]], [f16[2, 40, 2, 64]]]");
}

TEST(Lowering, ReadsABiasByDistanceFromItsDiagonals) {
  const KernelCase one = kernel_case("attention with a bias by distance");
  const GraphPtr lowered = lower(*one.graph, Architecture::of(90), {});
  EXPECT_EQ(text("{}", lowered->outputs()[0].value.input(0).type()), "f32[2, 265]");
}

TEST(Lowering, StoresNoSquareOfRelativePositions) {
  for (const char* name : {"disentangled attention with heads of 64", "attention with an embedded distance"})
    EXPECT_EQ(stored_by(name).find("2, length, "), std::string::npos) << stored_by(name);
  const KernelCase one = kernel_case("disentangled attention with heads of 32");
  const GraphPtr lowered = lower(*one.graph, Architecture::of(86), case_sizes());
  EXPECT_TRUE(anchor_of(*lowered->outputs()[0].value.as<ops::Fused>()->body)->op.as<ops::Attention>()->is_disentangled);
}

TEST(Lowering, SamplesAndSumsInOneKernel) { EXPECT_EQ(stored_by("deformable attention"), "[[f16[20, 2, 1, 32]]]"); }

TEST(Lowering, SplitsOnlyALargeGatedProduct) {
  EXPECT_EQ(stored_by("large gated matmul"), "[[f16[batch, 19, 48]]]");
  EXPECT_EQ(stored_by("large gated matmul", case_sizes()), "[[f16[batch, 19, 96]], [f16[batch, 19, 48]]]");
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
  const KernelCase pair = kernel_case("large pair of convolutions");
  EXPECT_EQ(kernels(pair, 90, case_hint(pair)), 1);
  EXPECT_EQ(kernels(pair, 90, case_sizes()), 2);
  EXPECT_EQ(kernels(pair, 86, case_hint(pair)), 2);
}

}  // namespace
}  // namespace ingot::cuda
