#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "base/text.hpp"
#include "cpu/check.hpp"
#include "cpu/quantized_gemms.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/text_form.hpp"

namespace ingot::cpu {
namespace {

/// Elements for the text form. Weights up to 64 have pairs that fit 16 bits.
std::string listed_weights(int64_t count, int reach) {
  std::mt19937 generator(2);  // The same on every run.
  Ints weights(count);
  for (int64_t& weight : weights) weight = static_cast<int64_t>(generator() % (2 * reach)) - reach;
  return "{" + join(weights) + "}";
}

Tensor any_bytes(DType dtype, const Ints& shape) {
  Tensor tensor(dtype, shape);
  std::mt19937 generator(3);
  for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(generator());
  return tensor;
}

/// Of the first such op, once the CPU's rules have been applied.
template <typename Kind>
std::optional<DType> type_made_by(const std::string& source) {
  const GraphPtr graph = rewrite(*parse_graph(source), quantized_rules());
  const std::vector<bool> live = graph->live_nodes();
  for (const Node& node : graph->nodes()) {
    if (live[node.id] && node.op.as<Kind>()) return node.types[0].dtype;
  }
  return std::nullopt;
}

/// With a scale of 1 and no bias, sums below 2^24 must be exact.
void expect_exact_product(DType dtype, const Ints& input, const Ints& weights, int reach, std::string_view product) {
  const std::string source =
      text(R"(
      a = input("a", {0}{1})
      b = constant(i8{2} {3})
      zero = constant(f32[] {{0}})
      one = constant(f32[] {{1}})
      bias = broadcast(zero, shape=[{4}])
      scale = broadcast(one, shape=[{4}])
      y = {5}
      output("y", y))",
           dtype, input, weights, listed_weights(ingot::product(weights), reach), weights[0], product);
  expect_matches_reference(source, {.inputs = {any_bytes(dtype, input)}, .tolerance = 0});
}

TEST(CpuBytes, MultipliesExactly) {
  for (const DType dtype : {DType::u8, DType::i8}) {
    for (const int reach : {64, 128}) {
      for (const auto& [rows, columns, depth] : {std::tuple(1, 139, 36), {2, 70, 4}, {13, 24, 2100}, {230, 33, 20}}) {
        expect_exact_product(dtype, {rows, depth}, {columns, depth}, reach, "matmul(a, b, bias, scale)");
      }
    }
  }
}

TEST(CpuBytes, ConvolvesExactly) {
  for (const DType dtype : {DType::u8, DType::i8}) {
    for (const int reach : {64, 128}) {
      expect_exact_product(
          dtype, {2, 7, 6, 128}, {40, 3, 3, 128}, reach,
          "conv(a, b, bias, scale, taps=[3, 3], strides=[1, 1], dilations=[1, 1], pads=[1, 1], output=[7, 6])");
      expect_exact_product(dtype, {1, 9, 8, 24}, {18, 2, 3, 8}, reach,
                           "conv(a, b, bias, scale, taps=[2, 3], strides=[2, 1], dilations=[1, 2], pads=[0, 2], "
                           "output=[5, 8], groups=3)");
    }
  }
}

TEST(CpuBytes, SumsWindowsExactly) {
  for (const DType dtype : {DType::u8, DType::i8}) {
    for (const int64_t channels : {3, 24, 520}) {
      const std::string source = text(R"(
          a = input("a", {0}[2, 9, 8, {1}])
          one = constant(i8[] {{1}})
          ones = broadcast(one, shape=[1, 2, 3, {1}])
          bias = constant(f32[1] {{-7}})
          scale = constant(f32[1] {{2}})
          y = conv(a, ones, bias, scale, taps=[2, 3], strides=[2, 1], dilations=[1, 2], pads=[0, 2], output=[5, 8])
          output("y", y))",
                                      dtype, channels);
      expect_matches_reference(source, {.inputs = {any_bytes(dtype, {2, 9, 8, channels})}, .tolerance = 0});
      EXPECT_EQ(type_made_by<ops::Pool>(source), DType::f32);
    }
  }
}

TEST(CpuBytes, LeavesToFloatsWhatItCannotMultiply) {
  for (const char* dtype : {"u8", "i8"}) {
    expect_matches_reference(text(R"(
      a = input("a", {}[1, 4, 3, 8])
      b = constant(i8[10, 3, 3, 8])
      odd = constant(i8[5, 10])
      bias = constant(f32[10])
      scale = constant(f32[10])
      y = conv(a, b, bias, scale, taps=[3, 3], strides=[2, 2], dilations=[1, 1], pads=[1, 1], output=[7, 5], transposed=true)
      c = input("c", i8[3, 10])
      five = constant(f32[5])
      z = matmul(c, odd, five, five)
      output("y", y)
      output("z", z))",
                                  dtype));
  }
}

TEST(CpuBytes, ScalesAddsAndQuantisesAgain) {
  expect_matches_reference(R"(
    a = input("a", u8[m, 8])
    other = input("other", u8[m, 45])
    b = input("b", i8[45, 8])
    halves = input("halves", i8[45])
    whole = cast(halves, to=f32)
    scale = div(whole, 2)
    s = matmul(a, b, whole, scale)
    real = cast(other, to=f32)
    sum = add(s, real)
    steps = round(sum)
    raised = max(steps, 0)
    bounded = min(raised, 255)
    y = cast(bounded, to=u8)
    output("y", y))",
                           {.sizes = {{{"m", 1}}, {{"m", 37}}, {{"m", 0}}}});
}

/// Lines that make `name`, a byte, of the floats in `from`.
std::string rounded(std::string_view name, std::string_view from, DType dtype, int zero) {
  const int low = dtype == DType::u8 ? 0 : -128;
  return text(R"(
      {0}_whole = round({1})
      {0}_moved = add({0}_whole, {2})
      {0}_raised = max({0}_moved, {3})
      {0}_bounded = min({0}_raised, {4})
      {0} = cast({0}_bounded, to={5}))",
              name, from, zero, low, low + 255, dtype);
}

// Every factor is a power of two, so results must be exact, and many lie midway between two steps.
TEST(CpuBytes, EndsInBytesWhateverLiesBetween) {
  for (const auto& [dtype, zero] : {std::pair(DType::u8, 0), {DType::u8, 77}, {DType::i8, 0}, {DType::i8, -5}}) {
    const std::string real = "wide = cast(other, to=f32)\n centred = sub(wide, 9)\n real = mul(centred, 0.5)\n";
    const std::string through_byte =
        rounded("byte", "s", dtype, 3) + "\n back = cast(byte, to=f32)\n less = sub(back, 3)\n t = mul(less, 0.25)\n";
    for (const std::string& middle :
         {std::string("x = add(s, 0)"), std::string("x = max(s, 2.5)"), real + "x = add(real, s)",
          real + through_byte + "sum = add(t, real)\n x = max(sum, 0)", std::string("x = add(s, floats)"),
          std::string("x = add(s, s)")}) {
      for (const auto& [columns, depth] : {std::pair(112, 8), {16, 1100}}) {
        const std::string source = text(R"(
            a = input("a", u8[15, {1}])
            other = input("other", {2}[15, {0}])
            halves = input("halves", i8[15, {0}])
            b = constant(i8[{0}, {1}] {3})
            floats = cast(halves, to=f32)
            output("floats", floats)
            half = constant(f32[] {{0.5}})
            bias = broadcast(half, shape=[{0}])
            step = constant(f32[] {{{4}}})
            scale = broadcast(step, shape=[{0}])
            s = matmul(a, b, bias, scale)
            {5}{6}
            output("y", y))",
                                        columns, depth, dtype, listed_weights(int64_t{columns} * depth, 2),
                                        depth > 8 ? 0x1p-10 : 0.25, middle, rounded("y", "x", dtype, zero));
        const std::vector<Tensor> inputs = {any_bytes(DType::u8, {15, depth}), any_bytes(dtype, {15, columns}),
                                            any_bytes(DType::i8, {15, columns})};
        expect_matches_reference(source, {.inputs = inputs, .tolerance = 0});
      }
    }
  }
}

// The last row of windows lies wholly outside the image.
constexpr std::string_view max_pool =
    "reduction=max, taps=[3, 2], strides=[2, 1], dilations=[1, 2], pads=[1, 1], output=[6, 11]";

TEST(CpuBytes, PoolsWhateverTheChannels) {
  for (const DType dtype : {DType::u8, DType::i8}) {
    for (const int64_t channels : {3, 4, 64, 332}) {
      const Ints shape = {2, 8, 11, channels};
      for (const char* after :
           {R"(output("y", y))", "z = add(y, y)\n output(\"z\", z)", "z = cast(y, to=f32)\n output(\"z\", z)"}) {
        expect_matches_reference(text("x = input(\"x\", {}{})\n y = pool(x, {})\n {}", dtype, shape, max_pool, after),
                                 {.inputs = {any_bytes(dtype, shape)}, .tolerance = 0});
      }
    }
  }
}

TEST(CpuBytes, QuantisesBeforeAMaxPool) {
  for (const auto& [dtype, zero] : {std::pair(DType::u8, 0), {DType::i8, -5}}) {
    for (const int factor : {50, -50}) {
      const std::string source = text(R"(
          x = input("x", f16[2, 8, 11, 20])
          pooled = pool(x, {})
          wide = cast(pooled, to=f32)
          count = mul(wide, {}){}
          output("y", y))",
                                      max_pool, factor, rounded("y", "count", dtype, zero));
      expect_matches_reference(source, {.tolerance = 0});
      EXPECT_EQ(type_made_by<ops::Pool>(source), factor > 0 ? dtype : DType::f16);
    }
  }
}

TEST(CpuBytes, AddsTwoProductsWithoutNarrowingThem) {
  const std::string source = text(R"(
      a = input("a", u8[15, 8])
      b = constant(i8[16, 8] {})
      one = constant(f32[] {{1}})
      ones = broadcast(one, shape=[16])
      left = matmul(a, b, ones, ones)
      c = input("c", u8[15, 8])
      right = matmul(c, b, ones, ones)
      narrow_left = cast(left, to=f16)
      narrow_right = cast(right, to=f16)
      sum = add(narrow_left, narrow_right)
      y = cast(sum, to=f32)
      output("y", y))",
                                  listed_weights(128, 2));
  expect_matches_reference(source, {.tolerance = 0});
  EXPECT_EQ(type_made_by<ops::Elementwise>(source), DType::f32);
}

TEST(CpuBytes, FillsTheLastWordOfAnOddDepth) {
  for (const DType dtype : {DType::u8, DType::i8}) {
    expect_matches_reference(text(R"(
      a = input("a", {}[1, 9, 8, 3])
      b = constant(i8[16, 3, 3, 3])
      bias = constant(f32[16])
      scale = constant(f32[16])
      y = conv(a, b, bias, scale, taps=[3, 3], strides=[2, 2], dilations=[1, 1], pads=[1, 1], output=[5, 4])
      output("y", y))",
                                  dtype));
  }
}

TEST(CpuBytes, RoundsAndSaturates) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> numbers = {0.5,  1.5,   2.5,      -0.5,      -1.5, 126.5, 127.5, 254.5, 255.5, -128.5,
                                       1e10, -1e10, infinity, -infinity, 3,    -7,    449,   0.001, 17};
  const Tensor x = Tensor::from_numbers(DType::f32, {19}, numbers);
  for (const auto& [dtype, low, high] : {std::tuple("u8", 0, 255), {"i8", -128, 127}, {"f8e4m3", -448, 448}}) {
    for (const char* steps : {"steps = round(x)", "whole = round(x)\n steps = add(whole, 3)", "steps = add(x, 0.25)"}) {
      expect_matches_reference(text(R"(
        x = input("x", f32[19])
        {}
        raised = max(steps, {})
        bounded = min(raised, {})
        y = cast(bounded, to={})
        back = cast(y, to=f32)
        output("y", y)
        output("back", back))",
                                    steps, low, high, dtype),
                               {.inputs = {x}, .tolerance = 0});
    }
  }
}

}  // namespace
}  // namespace ingot::cpu
