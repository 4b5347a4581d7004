#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "base/text.hpp"
#include "cpu/check.hpp"

namespace ingot::cpu {
namespace {

/// Elements for the text form. Weights up to 64 have pairs that fit 16 bits.
std::string listed_weights(int64_t count, int reach) {
  std::mt19937 generator(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same on every run
  Ints weights(count);
  for (int64_t& weight : weights) weight = static_cast<int64_t>(generator() % (2 * reach)) - reach;
  return "{" + join(weights) + "}";
}

Tensor any_bytes(DType dtype, const Ints& shape) {
  Tensor tensor(dtype, shape);
  std::mt19937 generator(3);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(generator());
  return tensor;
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
  expect_matches_reference(source, {.inputs = {any_bytes(dtype, input)}, .tolerance = 0, .on_bytes = true});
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
                           {.sizes = {{{"m", 1}}, {{"m", 37}}, {{"m", 0}}}, .on_bytes = true});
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
