#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "base/error.hpp"
#include "graph/build.hpp"
#include "graph/half.hpp"
#include "graph/known_sizes.hpp"
#include "graph/text_form.hpp"

namespace ingot {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");

/// An expression, and its value when worked out with plain integers.
struct Worked {
  Dim dim;
  int64_t value;
};

Worked random_expression(std::mt19937& generator, const Bindings& bindings, int depth) {
  const auto small = static_cast<int64_t>(generator() % 9) - 2;
  if (depth == 0) {
    const Worked leaves[] = {
        {n, bindings.at("n")}, {m, bindings.at("m")}, {Dim::signed_symbol("i"), bindings.at("i")}, {small, small}};
    return leaves[generator() % 4];
  }
  const Worked a = random_expression(generator, bindings, depth - 1);
  const Worked b = random_expression(generator, bindings, static_cast<int>(generator() % depth));
  const double quotient = static_cast<double>(a.value) / static_cast<double>(b.value);
  switch (generator() % 7) {
    case 0: return {a.dim + b.dim, a.value + b.value};
    case 1: return {a.dim - b.dim, a.value - b.value};
    case 2: return {a.dim * b.dim, a.value * b.value};
    case 3: return {min(a.dim, b.dim), std::min(a.value, b.value)};
    case 4: return {max(a.dim, b.dim), std::max(a.value, b.value)};
    case 5: return b.value == 0 ? a : Worked{floor_div(a.dim, b.dim), static_cast<int64_t>(std::floor(quotient))};
    default: return b.value == 0 ? a : Worked{ceil_div(a.dim, b.dim), static_cast<int64_t>(std::ceil(quotient))};
  }
}

TEST(Dim, SimplifyingKeepsTheValueAndTheBoundsHold) {
  std::mt19937 generator(1);  // Tests must repeat.
  for (int trial = 0; trial < 30000; ++trial) {
    const auto draw = [&] { return static_cast<int64_t>(generator() % 12); };
    const Bindings bindings = {{"n", draw()}, {"m", draw()}, {"i", draw() - 6}};
    const Worked a = random_expression(generator, bindings, 4);
    const Worked b = random_expression(generator, bindings, 2);
    ASSERT_EQ(a.dim.evaluate(bindings), a.value) << to_string(a.dim);
    ASSERT_TRUE(a.dim.bounds().low <= a.value && a.value <= a.dim.bounds().high) << to_string(a.dim);
    ASSERT_EQ(a.dim.substitute([](const std::string&) { return std::nullopt; }), a.dim) << to_string(a.dim);
    ASSERT_TRUE(!known_at_most(a.dim, b.dim) || a.value <= b.value) << to_string(a.dim) << " " << to_string(b.dim);
  }
}

TEST(Dim, EqualSizesAreSpelledAlike) {
  EXPECT_EQ((n + 1) * (m + 2) - n * m, 2 * n + m + 2);
  EXPECT_EQ(floor_div(12 * n * m, 4 * m), 3 * n);
  EXPECT_EQ(floor_div(floor_div(n, 2), 2), floor_div(n, 4));
  EXPECT_EQ(min(n, INT64_MAX), n);
  EXPECT_EQ(broadcast_size(n, m), broadcast_size(m, n));
  EXPECT_EQ(broadcast_size(n - max(n - 1, 0), n), n);
  EXPECT_NE(broadcast_size(n - max(n - m, 0), n), n);
}

TEST(Dim, WindowsAndCropsStayShallow) {
  const auto valid_window = [](const Dim& size, int64_t taps, int64_t stride) {
    return max(floor_div(size - taps, stride) + 1, 0);
  };
  Dim size = n;
  for (int layer = 0; layer < 100; ++layer) {
    const Dim cropped = max(min(max(size - 1, 0), size) - min(1, size), 0);
    size = valid_window(size, 3, 1);
    ASSERT_EQ(cropped, size);
  }
  EXPECT_EQ(size, max(n - 200, 0));
  EXPECT_EQ(valid_window(valid_window(valid_window(n, 10, 5), 3, 2), 3, 2), max(floor_div(n, 20) - 1, 0));
}

TEST(Dim, PaddingToWholeWindowsIsRoundingUp) {
  const Dim padded = n + floor_mod(7 - floor_mod(n, 7), 7);
  EXPECT_EQ(padded, round_up(n, 7));
  EXPECT_EQ(min(n, padded), n);
  EXPECT_TRUE(known_at_most(0, floor_mod(n, 7)) && known_at_most(floor_mod(n, 7), 6));
  EXPECT_FALSE(known_at_most(floor_mod(n, 7), 5));
}

/// As a tree, this has 2^layers leaves.
Dim tangled(const Dim& first, const Dim& second, int layers) {
  Dim size = first;
  for (int layer = 0; layer < layers; ++layer) size = floor_div(size * size + layer, size + second);
  return size;
}

TEST(Dim, WhatIsSharedIsWorkedOutOnce) {
  const Dim size = tangled(n, m, 100);
  EXPECT_EQ(size, tangled(n, m, 100));
  EXPECT_EQ(size.evaluate({{"n", 900}, {"m", 3}}), tangled(900, 3, 100));
  const auto fix_m = [](const std::string& name) { return name == "m" ? std::optional<Dim>(3) : std::nullopt; };
  EXPECT_EQ(size.substitute(fix_m), tangled(n, 3, 100));
  std::set<std::string> names;
  size.collect_symbols(names);
  EXPECT_EQ(names, std::set<std::string>({"m", "n"}));

  Graph graph;
  graph.add_output("y", iota(graph, tangled(n, m, 30)));
  EXPECT_EQ(parse_graph(to_string(graph))->outputs()[0].value.size(0), tangled(n, m, 30));
}

TEST(Dim, OverflowIsAnError) { EXPECT_THROW(Dim(INT64_MAX) + 1, Error); }

TEST(Half, EveryValueComesBackAndTiesGoToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const float middle = (from_f16(bits) + from_f16(bits + 1)) / 2;
    ASSERT_EQ(to_f16(from_f16(bits)), bits);
    ASSERT_EQ(to_f16(-middle), 0x8000 | (bits + bits % 2));
    ASSERT_EQ(to_f16(std::nextafter(middle, 0.0F)), bits);
  }
  EXPECT_EQ(from_f16(to_f16(65520)), INFINITY);
  EXPECT_TRUE(std::isnan(from_f16(to_f16(NAN))));
}

TEST(Graph, TheSameWorkIsAddedOnce) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {n}});
  EXPECT_EQ(exp(x + 1), exp(x + 1));
  EXPECT_NE(exp(x + 1), exp(x + 2));
}

TEST(Graph, SizesThatCannotFitAreRefusedAndThoseThatMayAreCheckedLater) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {n, 3}});
  EXPECT_THAT([&] { x + graph.add_input("y", {DType::f32, {4}}); },
              ThrowsMessage<Error>(HasSubstr("cannot broadcast")));
  reshape(x, {2, 6});
  ASSERT_EQ(graph.conditions().size(), 1);
  EXPECT_TRUE(graph.conditions()[0].holds({{"n", 4}}));
  EXPECT_FALSE(graph.conditions()[0].holds({{"n", 5}}));
}

TEST(Graph, ArithmeticOnShapesMakesNoWork) {
  Graph graph;
  const Value shape = sizes(graph, {n, m, 8}, {3});
  const Value area = reduce(Reduction::product, slice(shape, 0, 0, 2), {0});
  EXPECT_EQ(known_sizes(concat({area, slice(shape, 0, 2, 1) / 2}, 0)), Shape({n * m, 4}));
}

TEST(TextForm, ReadsWhatItPrints) {
  Graph graph;
  const Value x = graph.add_input("a \"name\"\n", {DType::f16, {Dim::symbol("odd size"), m}});
  graph.add_output("y", reduce(Reduction::max, slice(x, 1, 0, floor_div(m, 2), 2) * 0.5, {0}));
  EXPECT_EQ(to_string(*parse_graph(to_string(graph))), to_string(graph));
}

}  // namespace
}  // namespace ingot
