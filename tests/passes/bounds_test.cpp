#include "passes/precision/bounds.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "graph/build.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/reductions.hpp"

namespace ingot {
namespace {

/// A norm of 64 channels, so at most 8 in magnitude, and then two products whose weights are all the same.
Layers bounded_with(double first_weight, double second_weight, DType input = DType::f16) {
  Graph graph;
  const auto weights = [&](double weight) {
    const Tensor tensor(DType::f16, {64, 64});
    for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_number(i, i % 2 == 0 ? weight : -weight);
    return constant(graph, tensor);
  };
  Value x = cast(graph.add_input("x", {input, {3, 64}}), DType::f16);
  graph.set_origins({"norm"});
  x = add_op(ops::Normalize{{1}, 1e-5}, {x});
  graph.set_origins({"first"});
  x = add_op(ops::MatMul{}, {x, weights(first_weight)});
  graph.set_origins({"second"});
  graph.add_output("y", add_op(ops::MatMul{}, {x, weights(second_weight)}));
  return bounded_layers(graph);
}

TEST(Bounds, FollowFromANormAndTheWeightsAfterIt) {
  EXPECT_EQ(bounded_with(1, 1), (Layers{"norm", "first", "second"}));
  EXPECT_EQ(bounded_with(1, 2), (Layers{"norm", "first"}));
  EXPECT_EQ(bounded_with(128, 1e-3), Layers{"norm"});
  EXPECT_EQ(bounded_with(NAN, 1), Layers{"norm"});
}

TEST(Bounds, FollowFromTheTypesAndTheScaleOfAQuantisedProduct) {
  const auto fits = [](DType dtype, double scale) {
    Graph graph;
    const auto filled = [&](double number) { return broadcast(scalar(graph, DType::f32, number), {8}); };
    const Value x = graph.add_input("x", {dtype, {3, 64}});
    const Value weights = graph.add_input("w", {dtype == DType::u8 ? DType::i8 : dtype, {8, 64}});
    return fits_f16(add_op(ops::MatMul{}, {x, weights, filled(-1000), filled(scale)}));
  };
  // A sum is at most 64 * 255 * 128, or 64 * 448 * 448.
  EXPECT_TRUE(fits(DType::u8, 0.030));
  EXPECT_FALSE(fits(DType::u8, -0.031));
  EXPECT_TRUE(fits(DType::f8e4m3, 0.0050));
  EXPECT_FALSE(fits(DType::f8e4m3, 0.0051));
}

TEST(Bounds, LeaveTheReaderOfACastToCheckIt) { EXPECT_EQ(bounded_with(1, 1, DType::f32), (Layers{"first", "second"})); }

}  // namespace
}  // namespace ingot
