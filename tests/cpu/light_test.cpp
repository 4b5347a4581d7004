#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "base/text.hpp"
#include "cpu/check.hpp"

namespace ingot::cpu {
namespace {

const std::vector<Bindings> lengths = {{{"n", 1}}, {{"n", 37}}, {{"n", 0}}, {{"n", 20011}}};

/// Both signs of every size that matters, and the values that are no numbers.
std::vector<double> awkward_numbers() {
  std::vector<double> numbers = {NAN};
  for (const double x : {0., 1e-20, 1e-6, 1e-3, 0.5, 1.5, 2.5, 40., 86., 200., 65504., 65520., 1e30, HUGE_VAL}) {
    numbers.insert(numbers.end(), {x, -x});
  }
  for (int step = -700; step <= 700; ++step) numbers.push_back(step / 67.0);
  return numbers;
}

Tensor tensor_of(const std::vector<double>& numbers, DType dtype = DType::f32) {
  return Tensor::from_numbers(dtype, {std::ssize(numbers)}, numbers);
}

std::string unary(const std::string& formula, const Tensor& x) {
  return text("x = input(\"x\", {})\n y = {}\n output(\"y\", y)", x.type(), formula);
}

TEST(CpuFunctions, AreAccurateOverTheirWholeRange) {
  const Tensor x = tensor_of(awkward_numbers());
  for (const char* name : {"neg",  "abs",   "sign", "floor", "ceil",    "round", "sqrt",  "exp",   "expm1",
                           "log",  "log1p", "erf",  "tanh",  "sigmoid", "sin",   "cos",   "tan",   "asin",
                           "acos", "atan",  "sinh", "cosh",  "asinh",   "acosh", "atanh", "is_nan"}) {
    expect_matches_reference(unary(text("{}(x)", name), x), {.inputs = {x}, .tolerance = 1e-6, .relative = true});
  }
}

TEST(CpuFunctions, SineAndCosineAreAccurateNearTheirZeros) {
  std::vector<double> numbers;
  for (int turn = -6000; turn < 6000; turn += 7) {
    numbers.insert(numbers.end(), {turn * std::numbers::pi, (turn + 0.5) * std::numbers::pi, turn * 2.5});
  }
  const Tensor x = tensor_of(numbers);
  for (const char* formula : {"sin(x)", "cos(x)"}) {
    expect_matches_reference(unary(formula, x), {.inputs = {x}, .tolerance = 1e-6, .relative = true});
  }
}

TEST(CpuFunctions, LogarithmsAreAccurateFromSubnormalsToTheLargestFloat) {
  std::vector<double> numbers = {std::numeric_limits<float>::max()};
  for (int step = -149 * 37; step < 128 * 37; ++step) {
    const double x = std::exp2(step / 37.0);
    numbers.insert(numbers.end(), {x, -x, 1 - x, x - 1});
  }
  const Tensor x = tensor_of(numbers);
  for (const char* formula : {"log(x)", "log1p(x)", "expm1(x)"}) {
    expect_matches_reference(unary(formula, x), {.inputs = {x}, .tolerance = 1e-6, .relative = true});
  }
}

TEST(CpuFunctions, KeepTheSignOfZero) {
  for (const char* name : {"expm1", "log1p", "sin"}) {
    expect_matches_reference(
        text("x = input(\"x\", f32[2])\n zero = {}(x)\n y = div(1, zero)\n output(\"y\", y)", name),
        {.inputs = {tensor_of({0., -0.})}, .tolerance = 0});
  }
}

TEST(CpuFunctions, GeluIsAccurate) {
  std::vector<double> numbers = awkward_numbers();
  std::erase_if(numbers, [](double x) { return std::abs(x) > 5; });
  const Tensor x = tensor_of(numbers);
  for (const char* formula : {"gelu(x)", "gelu_tanh(x)"}) {
    expect_matches_reference(unary(formula, x), {.inputs = {x}, .tolerance = 5e-7});
  }
}

TEST(CpuFunctions, OfTwoFloatsKeepNanAndInfinity) {
  const std::vector<double> numbers = {NAN, HUGE_VAL, -HUGE_VAL, 0, 1, -2, 0.5, 3, -7.25};
  const Tensor x = tensor_of(numbers);
  for (const char* name : {"add", "sub", "mul", "div", "rem", "pow", "min", "max", "equal", "less", "less_equal"}) {
    expect_matches_reference(text(R"(
      x = input("x", f32[9])
      column = reshape(x, shape=[9, 1])
      row = reshape(x, shape=[1, 9])
      y = {}(column, row)
      output("y", y))",
                                  name),
                             {.inputs = {x}, .relative = true});
  }
}

TEST(CpuFunctions, OfIntegersWrapRound) {
  for (const char* dtype : {"i8", "u8", "i16", "u32", "i64"}) {
    for (const char* name : {"add", "sub", "mul", "div", "rem", "min", "max", "bit_and", "bit_or", "bit_xor",
                             "shift_left", "shift_right", "equal", "less", "less_equal"}) {
      expect_matches_reference(text(R"(
        a = input("a", {0}[150])
        b = input("b", {0}[150])
        large = mul(a, 100)
        y = {1}(large, b)
        output("y", y))",
                                    dtype, name));
    }
  }
}

TEST(CpuFunctions, CarryBooleansBetweenFloatsAndIntegers) {
  expect_matches_reference(R"(
    x = input("x", f32[n])
    i = input("i", i32[n])
    flag = input("flag", bool[n])
    negative = less(x, 0)
    either = bit_xor(negative, flag)
    neither = invert(either)
    size = abs(i)
    picked = select(neither, i, size)
    some = cast(picked, to=bool)
    both = bit_and(some, flag)
    wide = cast(picked, to=f32)
    y = select(both, wide, x)
    output("y", y))",
                           {.sizes = lengths});
}

TEST(CpuCast, ConvertsBetweenAllCarriedTypes) {
  const auto dtypes = {DType::f32, DType::f16, DType::bf16, DType::boolean,
                       DType::u8,  DType::i16, DType::i32,  DType::i64};
  for (const DType from : dtypes) {
    const Tensor x = tensor_of(awkward_numbers(), from);
    for (const DType to : dtypes) {
      expect_matches_reference(unary(text("cast(x, to={})", to), x), {.inputs = {x}, .relative = true});
    }
  }
}

TEST(CpuViews, MoveElementsOfEveryWidth) {
  for (const char* dtype : {"u8", "f16", "f32", "f64"}) {
    expect_matches_reference(text(R"(
      x = input("x", {}[2, c, 9, w])
      last = transpose(x, order=[0, 2, 3, 1])
      reversed = transpose(x, order=[3, 2, 1, 0])
      cut = slice(x, starts=[1, 0, 8, 1], steps=[1, 1, -2, 1], shape=[1, c, 4, w - 1])
      regrouped = reshape(reversed, shape=[6, 3*c*w])
      twisted = transpose(regrouped, order=[1, 0])
      output("last", last)
      output("cut", cut)
      output("twisted", twisted))",
                                  dtype),
                             {.sizes = {{{"c", 3}, {"w", 70}}, {{"c", 45}, {"w", 13}}, {{"c", 1}, {"w", 1}}}});
  }
}

TEST(CpuViews, BroadcastAlongAnyAxes) {
  expect_matches_reference(R"(
    x = input("x", f32[3, h, w])
    by_row = input("by_row", f32[1, h, 1])
    by_column = input("by_column", f32[3, 1, w])
    one = input("one", f32[])
    grown = exp(by_row)
    a = mul(x, grown)
    b = add(a, by_column)
    c = sub(b, one)
    y = transpose(c, order=[0, 2, 1])
    output("y", y))",
                           {.sizes = {{{"h", 50}, {"w", 3}}, {{"h", 7}, {"w", 1100}}, {{"h", 33}, {"w", 40}}}});
}

TEST(CpuViews, RepeatAnElementAlongRowsOfAnyLength) {
  for (const char* dtype : {"u8", "f16", "f32", "i64"}) {
    expect_matches_reference(
        text(R"(
        x = input("x", {0}[5, 43, n])
        by_row = input("by_row", {0}[5, 43, 1])
        by_plane = input("by_plane", {0}[5, 1, 1])
        repeated = broadcast(by_row, shape=[5, 43, n])
        larger = max(by_row, x)
        y = min(larger, by_plane)
        wide = cast(repeated, to=f32)
        output("repeated", repeated)
        output("y", y)
        output("wide", wide))",
             dtype),
        {.sizes = {{{"n", 7}}, {{"n", 16}}, {{"n", 31}}, {{"n", 32}}, {{"n", 75}}, {{"n", 1100}}}, .tolerance = 0});
  }
}

TEST(CpuIndexing, ConcatenatesPadsAndGathers) {
  for (const char* dtype : {"f32", "f16", "i32"}) {
    expect_matches_reference(text(R"(
      a = input("a", {0}[3, n, 5])
      b = input("b", {0}[3, 4, 5])
      filler = input("filler", {0}[])
      places = input("places", i32[2, 3])
      doubled = add(b, b)
      joined = concat(a, doubled, a, axis=1)
      padded = pad(joined, filler, before=[1, -2, 3], after=[0, 2, -1])
      across = gather(padded, places, axis=2)
      down = gather(a, places, axis=1)
      turned = transpose(b, order=[2, 1, 0])
      planes = gather(turned, places, axis=0)
      output("across", across)
      output("down", down)
      output("planes", planes))",
                                  dtype),
                             {.sizes = {{{"n", 1}}, {{"n", 0}}, {{"n", 300}}}});
  }
}

TEST(CpuSort, OrdersLongRowsWithTiesAndNans) {
  std::vector<double> numbers = awkward_numbers();
  numbers.insert(numbers.end(), 300, NAN);
  for (int step = 0; step < 3000; ++step) numbers.push_back((step * 7919 % 401 - 200) * (step % 3 == 0 ? 0x1p40 : 1));
  for (const DType dtype : {DType::f32, DType::i64}) {
    const Tensor x = tensor_of(numbers, dtype);
    for (const int64_t count : {int64_t{1}, int64_t{290}, int64_t{900}, x.count()}) {
      for (const bool descending : {false, true}) {
        expect_matches_reference(unary(text("sort(x, count={}, descending={})", count, descending), x),
                                 {.inputs = {x}, .tolerance = 0});
      }
    }
  }
}

TEST(CpuIndexing, CountsAlongASymbolicSize) {
  expect_matches_reference(R"(
    x = input("x", i64[n])
    places = iota(size=n)
    size = sizes(values=[n])
    left = sub(size, places)
    y = mul(left, x)
    output("y", y))",
                           {.sizes = lengths});
}

}  // namespace
}  // namespace ingot::cpu
