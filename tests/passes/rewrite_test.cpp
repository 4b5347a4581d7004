#include <gmock/gmock.h>

#include <ctime>

#include "passes/checks.hpp"
#include "passes/driver/operands.hpp"

namespace ingot::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Value abs_from_neg(Value result, const Uses& /*uses*/) {
  return is_a(Function::neg, result) ? abs(result.input(0)) : Value();
}

GraphPtr rewritten(const std::string& source, const Rule& only, Tally& tally) {
  return rewrite(*parse_graph(source), {&only, 1}, tally);
}

constexpr const char* two_negations = R"(x = input("x", f32[n])  a = neg(x)  b = neg(a)  output("y", b))";

TEST(Rewrite, StopsAtItsLimitAndNamesTheLastRewrite) {
  Tally tally = {.limit = 1};
  const GraphPtr graph = rewritten(two_negations, rule("abs-from-neg", abs_from_neg), tally);
  EXPECT_EQ(to_string(*graph),
            to_string(*parse_graph(R"(x = input("x", f32[n])  a = abs(x)  b = neg(a)  output("y", b))")));
  EXPECT_EQ(tally.last, "rule abs-from-neg on elementwise from \"a\"");
  EXPECT_EQ(graph->outputs()[0].value.input(0).node->origins, Origins{"a"});
}

TEST(Rewrite, RefusesAChangeOfType) {
  const Rule wrong = rule("narrow", [](Value result, const Uses&) { return cast(result, DType::f16); });
  Tally tally;
  EXPECT_THAT([&] { rewritten(two_negations, wrong, tally); },
              ThrowsMessage<Error>(HasSubstr("rule narrow on input from \"x\": expected results of types [f32[n]]")));
}

TEST(Rewrite, EndsEvenIfTheRulesDoNot) {
  const Rule swap = rule("swap", [](Value result, const Uses&) {
    return is_a(Function::add, result) ? result.input(1) + result.input(0) : Value();
  });
  Tally tally;
  const GraphPtr graph = rewritten(R"(x = input("x", f32[n])  e = exp(x)  y = add(x, e)  output("y", y))", swap, tally);
  EXPECT_TRUE(is_a(Function::add, graph->outputs()[0].value));
}

TEST(Rewrite, KeepsConditionsAndEntersNestedGraphs) {
  Tally tally;
  const GraphPtr graph = rewritten(R"(
      c = input("c", bool[])  x = input("x", f32[n])  unused = reshape(x, shape=[6])
      y = if(c, x, then={ a = input("a", f32[n])  b = neg(a)  output("b", b) },
                   else={ a = input("a", f32[n])  output("a", a) }, results=[f32[n]])
      output("y", y))",
                                   rule("abs-from-neg", abs_from_neg), tally);
  EXPECT_THAT(to_string(*graph), HasSubstr("  v1 = abs(v0)\n"));
  EXPECT_EQ(graph->conditions().size(), 1);
}

double seconds_for_chain(size_t nodes) {
  Graph graph;
  Value x = graph.add_input("x", {DType::f32, {Dim::symbol("n"), 4, 4}});
  for (int layer = 0; graph.nodes().size() < nodes; ++layer) {
    const Tensor weights(DType::f32, {4, 4});
    weights.set_number(layer % 16, 1 + layer / 1e6);
    const Value product = add_op(ops::MatMul{}, {transpose(x, {1, 0, 2}), constant(graph, weights)});
    const Value shifted = transpose(product, {1, 0, 2}) * 0.5 + 1;
    x = shifted * sigmoid(shifted) + x;
  }
  graph.add_output("y", x);

  const std::clock_t start = std::clock();
  const GraphPtr fused = fuse(*optimize(graph, Precision::fp16, {}), gpu_rules());
  EXPECT_LT(fused->nodes().size(), nodes / 2);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

TEST(Passes, TakeTimeInProportionToTheGraph) {
  const double small = seconds_for_chain(5'000);
  const double large = seconds_for_chain(100'000);
  RecordProperty("seconds_for_100000_nodes", text("{:.2f}", large));
  // Twenty times the nodes, and room for the caches' part. A quadratic pass would take 400 times as long.
  EXPECT_LT(large, 80 * small);
}

TEST(TextForm, ReadsBackWhatItPrints) {
  const std::string printed = R"(v0 = input("a \"b\"\x0a", f16[2*n + floor_div("odd name", 2) - 1, 3])
v1 = input("list", optional sequence i64[min(~k, 4)])
v2 = mul(v0, 0.099975586)
v3 = constant(u64[2] {18446744073709551615, 0})
v4 = gather(v2, v3, axis=1)
v5 = normalize(v4, axes=[1], epsilon=1e-05, centered=false)
v6 = fused(v5, body={
  v0 = input("in0", f16[2*n + floor_div("odd name", 2) - 1, 2])
  v1 = max(v0, -inf)
  output("out0", v1)
})
output("y", v6)
v7 = constant(f32[3, 3])
output("z", v7)
)";
  const std::string once = to_string(*parse_graph(printed));
  EXPECT_EQ(once, printed);
}

TEST(TextForm, TellsNeighbouringScalarsApart) {
  const auto printed = [](const std::string& number) {
    return to_string(*parse_graph(text(R"(x = input("x", f32[2])  y = mul(x, {})  output("y", y))", number)));
  };
  EXPECT_NE(printed("1.0000001"), printed("1.0000002"));
  EXPECT_NE(printed("0"), printed("-0"));
}

TEST(TextForm, ErrorsNameTheLine) {
  const auto expect_refused = [](const std::string& line, const std::string& message) {
    EXPECT_THAT([&] { parse_graph("x = input(\"x\", f32[2])\n" + line); },
                ThrowsMessage<Error>(HasSubstr("line 2: " + message)));
  };
  expect_refused("y = frobnicate(x)", "there is no op called \"frobnicate\"");
  expect_refused("y = abs(z)", "\"z\" is not defined yet");
  expect_refused("y = softmax(x, axes=0)", "expected one of axis log, but found \"axes\"");
  expect_refused("y = abs(x", "expected ')', but found the end");
  std::string deep = "y = iota(size=";
  for (int i = 0; i < 100; ++i) deep += "min(1, ";
  expect_refused(deep, "brackets may nest at most 64 deep");
}

}  // namespace
}  // namespace ingot::testing
