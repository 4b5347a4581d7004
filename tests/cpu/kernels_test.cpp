#include <gtest/gtest.h>

#include <cmath>

#include "base/text.hpp"
#include "cpu/check.hpp"

namespace ingot::cpu {
namespace {

TEST(CpuMatMul, TakesAnyRowsWithPackedWeights) {
  std::vector<Bindings> rows;
  for (const int64_t m : {1, 2, 3, 4, 5, 6, 7, 8, 13, 0}) rows.push_back({{"m", m}});
  for (const auto& [columns, depth] : {std::pair(1, 1), {24, 7}, {139, 33}, {300, 530}}) {
    expect_matches_reference(text(R"(
      a = input("a", f32[m, {1}])
      b = constant(f32[{0}, {1}])
      bias = constant(f32[{0}])
      y = matmul(a, b, bias)
      output("y", y))",
                                  columns, depth),
                             {.sizes = rows});
  }
}

TEST(CpuMatMul, BroadcastsBatchesAndReadsTransposedOperands) {
  expect_matches_reference(
      R"(
    a = input("a", f32[2, 1, k, m])
    b = input("b", f32[1, 3, k, n])
    rows = transpose(a, order=[0, 1, 3, 2])
    columns = transpose(b, order=[0, 1, 3, 2])
    y = matmul(rows, columns)
    output("y", y))",
      {.sizes = {{{"m", 230}, {"n", 19}, {"k", 9}}, {{"m", 3}, {"n", 64}, {"k", 20}}, {{"m", 2}, {"n", 3}, {"k", 0}}}});
}

/// Each makes `y` from `s`, f32[.., channels], and `other`, which has the same type.
const std::vector<std::string> epilogues = {
    "y = max(s, 0)",
    "sum = add(other, s)\n raised = max(sum, -1)\n y = min(raised, 2)",
    "lowered = min(s, -1)\n y = max(lowered, 1)",
    "gate = sigmoid(s)\n gated = mul(s, gate)\n y = add(gated, other)",
    "sum = add(s, s)\n y = cast(sum, to=f16)",
};

TEST(CpuMatMul, RunsEpilogues) {
  for (const std::string& epilogue : epilogues) {
    expect_matches_reference(text(R"(
      a = input("a", f32[2, 120, 5])
      other = input("other", f32[2, 120, 275])
      b = constant(f32[275, 5])
      s = matmul(a, b)
      {}
      output("y", y))",
                                  epilogue));
  }
}

TEST(CpuMatMul, RunsAnEpilogueThatReshapes) {
  expect_matches_reference(R"(
    a = input("a", f16[10, 300])
    by_head = input("by_head", f16[1, 4, 1])
    b = constant(f16[36, 300])
    s = matmul(a, b)
    heads = reshape(s, shape=[10, 4, 9])
    y = mul(heads, by_head)
    output("y", y))");
}

TEST(CpuMatMul, KeepsNanThroughAClamp) {
  const std::vector<double> numbers = {NAN, -1, 9};
  expect_matches_reference(R"(
    a = input("a", f32[3, 1])
    b = constant(f32[40, 1])
    s = matmul(a, b)
    raised = max(s, 0)
    y = min(raised, 6)
    output("y", y))",
                           {.inputs = {Tensor::from_numbers(DType::f32, {3, 1}, numbers)}});
}

struct Convolution {
  Ints input;
  Ints weights;
  Ints output;
  Ints strides;
  Ints dilations;
  Ints pads;
  int groups = 1;
  bool transposed = false;
};

std::string source_of(const Convolution& conv, const std::string& weights, const std::string& epilogue) {
  Ints result = {conv.input[0]};
  result.insert(result.end(), conv.output.begin(), conv.output.end());
  result.push_back(conv.weights[0]);
  return text(R"(
    x = input("x", f32{})
    other = input("other", f32{})
    w = {}f32{})
    bias = constant(f32[{}])
    s = conv(x, w, bias, taps={}, strides={}, dilations={}, pads={}, output={}, groups={}, transposed={})
    {}
    output("y", y))",
              conv.input, result, weights, conv.weights, conv.weights[0],
              Ints(conv.weights.begin() + 1, conv.weights.end() - 1), conv.strides, conv.dilations, conv.pads,
              conv.output, conv.groups, conv.transposed, epilogue);
}

void expect_convolves(const std::vector<Convolution>& cases) {
  for (const Convolution& conv : cases) {
    expect_matches_reference(source_of(conv, "input(\"w\", ", "y = neg(s)"));
    expect_matches_reference(source_of(conv, "constant(", epilogues[1]), {.tolerance = 1e-4});
    expect_matches_reference(source_of(conv, "constant(", epilogues[3]), {.tolerance = 2e-5});
  }
}

TEST(CpuConv, TakesAnyWindow) {
  expect_convolves({
      {{2, 17, 15, 3}, {20, 7, 7, 3}, {9, 8}, {2, 2}, {1, 1}, {3, 3}},
      {{1, 9, 9, 40}, {17, 1, 1, 40}, {5, 5}, {2, 2}, {1, 1}, {0, 0}},
      {{1, 6, 7, 100}, {5, 3, 3, 100}, {6, 5}, {1, 1}, {2, 3}, {2, 1}},
      {{1, 5, 5, 100}, {5, 2, 3, 100}, {3, 9}, {1, 1}, {1, 1}, {-1, 4}},
      {{2, 300, 6}, {8, 5, 3}, {100}, {3}, {1}, {2}, 2},
      {{1, 4, 5, 6, 2}, {3, 2, 3, 2, 2}, {4, 3, 5}, {1, 2, 1}, {1, 1, 1}, {1, 1, 0}},
  });
}

TEST(CpuConv, Depthwise) {
  expect_convolves({
      {{2, 9, 14, 43}, {43, 3, 3, 1}, {9, 14}, {1, 1}, {1, 1}, {1, 1}, 43},
      {{1, 11, 21, 32}, {32, 5, 5, 1}, {6, 11}, {2, 2}, {1, 2}, {2, 4}, 32},
      {{1, 900, 19}, {38, 4, 1}, {900}, {1}, {1}, {3}, 19},
      {{1, 3, 4, 2, 5}, {5, 3, 2, 3, 1}, {3, 3, 2}, {1, 1, 1}, {1, 1, 1}, {1, 0, 1}, 5},
  });
}

TEST(CpuConv, Transposed) {
  expect_convolves({
      {{2, 5, 6, 7}, {18, 4, 4, 7}, {10, 12}, {2, 2}, {1, 1}, {1, 1}, 1, true},
      {{1, 4, 4, 6}, {4, 2, 3, 3}, {13, 9}, {3, 1}, {1, 2}, {0, -1}, 2, true},
      {{1, 9, 10}, {10, 5, 1}, {33}, {4}, {2}, {3}, 10, true},
      {{1, 2, 3, 2, 4}, {3, 2, 2, 2, 4}, {4, 6, 4}, {2, 2, 2}, {1, 1, 1}, {0, 0, 0}, 1, true},
  });
}

TEST(CpuConv, Winograd) {
  expect_convolves({
      {{2, 13, 18, 19}, {21, 3, 3, 19}, {13, 18}, {1, 1}, {1, 1}, {1, 1}},
      {{1, 7, 7, 16}, {48, 3, 3, 16}, {7, 7}, {1, 1}, {1, 1}, {1, 1}},
      {{1, 40, 33, 16}, {16, 3, 3, 16}, {38, 39}, {1, 1}, {1, 1}, {0, 5}},
  });
}

TEST(CpuConv, TakesSymbolicSizesAndHalves) {
  expect_matches_reference(R"(
    x = input("x", f16[1, 16, h, w])
    last = transpose(x, order=[0, 2, 3, 1])
    weights = constant(f16[16, 3, 3, 16])
    y = conv(last, weights, taps=[3, 3], strides=[1, 1], dilations=[1, 1], pads=[1, 1], output=[h, w])
    output("y", y))",
                           {.sizes = {{{"h", 1}, {"w", 1}}, {{"h", 9}, {"w", 6}}}});
}

TEST(CpuPool, LeavesOutWhatIsOutside) {
  for (const char* reduction : {"max", "sum"}) {
    expect_matches_reference(text(R"(
      x = input("x", f32[2, 9, 23, c])
      s = pool(x, taps=[3, 2], strides=[2, 1], dilations=[1, 2], pads=[1, 1], output=[5, 23], reduction={})
      y = mul(s, 0.25)
      output("y", y))",
                                  reduction),
                             {.sizes = {{{"c", 3}}, {{"c", 70}}}});
  }
}

TEST(CpuPool, OfFewChannelsTakesABiasOrAResidual) {
  for (const char* added : {"residual", "bias"}) {
    expect_matches_reference(text(R"(
      x = input("x", f32[2, 9, 150, c])
      residual = input("residual", f32[2, 9, 150, c])
      bias = input("bias", f32[1, 1, 1, c])
      s = pool(x, taps=[3, 5], strides=[1, 1], dilations=[1, 1], pads=[1, 2], output=[9, 150], reduction=max)
      y = add(s, {})
      output("y", y))",
                                  added),
                             {.sizes = {{{"c", 1}}, {{"c", 3}}}});
  }
}

TEST(CpuAttention, SharesKeyHeadsAndMasks) {
  const std::vector<Bindings> sizes = {{{"n", 1}, {"m", 70}}, {{"n", 53}, {"m", 53}}, {{"n", 9}, {"m", 2}}};
  for (const char* rest : {"", ", causal=true", ", by_key", ", by_query, causal=true"}) {
    expect_matches_reference(text(R"(
      q = input("q", f32[2, n, 4, 12])
      k = input("k", f32[2, m, 2, 12])
      v = input("v", f32[2, m, 2, 21])
      by_key = input("by_key", f32[2, 1, 1, m])
      by_query = input("by_query", f32[1, 4, n, 1])
      s = attention(q, k, v{}, scale=0.7)
      y = cast(s, to=f16)
      z = attention(q, k, k{})
      output("y", y)
      output("z", z))",
                                  rest, rest),
                             {.sizes = sizes});
  }
}

TEST(CpuAttention, GivesZerosToAQueryThatSeesNothing) {
  expect_matches_reference(
      R"(
    mask = input("mask", f32[1, 1, 2, 2])
    q = input("q", f32[1, 2, 1, 8])
    y = attention(q, q, q, mask)
    output("y", y))",
      {.inputs = {Tensor::from_numbers(DType::f32, {1, 1, 2, 2}, std::vector{-HUGE_VAL, -HUGE_VAL, 0., -HUGE_VAL})}});
}

TEST(CpuAttention, SkipsOnlyTheKeysThatAMaskHides) {
  // A query sees the keys from `near` to `far` places after it. Some see none, and weigh all alike or give zeros.
  for (const char* hidden : {"-inf", "-3.4e38", "-20"}) {
    for (const char* rest : {"", ", causal=true"}) {
      for (const auto& [near, far] : {std::pair(-70, 30), {400, 600}}) {
        expect_matches_reference(text(R"(
          q = input("q", f32[2, 530, 2, 8])
          k = input("k", f32[2, 601, 1, 8])
          queries = iota(size=530)
          query = reshape(queries, shape=[1, 1, 530, 1])
          keys = iota(size=601)
          key = reshape(keys, shape=[1, 1, 1, 601])
          ahead = sub(key, query)
          is_early = less(ahead, {0})
          is_late = less({1}, ahead)
          is_hidden = bit_or(is_early, is_late)
          bias = input("bias", f32[2, 1, 530, 601])
          mask = select(is_hidden, {2}, bias)
          y = attention(q, k, k, mask{3}, scale=3)
          output("y", y))",
                                      near, far, hidden, rest));
      }
    }
  }
}

void expect_each_cell_in_each_direction(int units, const Check& check) {
  const double gain = 43. / units;  // Or a wide layer would magnify each step's rounding many times.
  for (const auto& [cell, gates] : {std::pair("plain", 1), {"gru", 3}, {"lstm", 4}}) {
    for (const auto& [direction, count] : {std::pair("forward", 1), {"backward", 1}, {"both", 2}}) {
      const bool has_c = gates == 4;
      expect_matches_reference(text(R"(
        x = input("x", f32[batch, 4, {0}, {1}])
        first = input("first", f32[{0}, batch, {8}])
        lengths = input("lengths", i32[batch])
        raw = constant(f32[{0}, {1}, {8}])
        w = mul(raw, {9})
        bias = constant(f32[{0}, {1}])
        y, h{2} = recurrent(x, w, bias, first{3}{4}, cell={5}, direction={6})
        output("y", y)
        output("h", h)
        output("last", {7}))",
                                    count, units * gates, has_c ? ", c" : "", has_c ? ", first" : "",
                                    count == 2 ? ", lengths" : "", cell, direction, has_c ? "c" : "h", units, gain),
                               check);
    }
  }
}

TEST(CpuRecurrent, RunsEachCellInEachDirection) {
  expect_each_cell_in_each_direction(43, {.sizes = {{{"batch", 1}}, {{"batch", 7}}}, .tolerance = 1e-4});
}

TEST(CpuRecurrent, SharesTheWeightsOfFewSequencesAmongThreads) {
  expect_each_cell_in_each_direction(419, {.sizes = {{{"batch", 1}}, {{"batch", 2}}}, .tolerance = 1e-4, .threads = 5});
}

TEST(CpuReduce, TakesAnyAxes) {
  for (const char* dtype : {"f32", "f16", "i8"}) {
    for (const char* reduction : {"sum", "mean", "min", "max"}) {
      for (const char* axes : {"[2]", "[1]", "[0, 2]", "[0, 1, 2]"}) {
        expect_matches_reference(text(R"(
          x = input("x", {}[2, 131, 37])
          y = reduce(x, reduction={}, axes={})
          output("y", y))",
                                      dtype, reduction, axes));
      }
    }
  }
}

TEST(CpuRows, NormalizeAndOrder) {
  for (const char* op :
       {"softmax(x, axis=2)", "softmax(x, axis=1, log=true)", "normalize(x, axes=[2], epsilon=0.001)",
        "normalize(x, axes=[0, 1], epsilon=0.5, centered=false)", "reduce(x, reduction=product, axes=[0])",
        "arg_reduce(x, axis=1)", "arg_reduce(x, axis=2, largest=false, last=true)", "accumulate(x)", "sort(x, count=n)",
        "sort(x, count=1, descending=true)"}) {
    expect_matches_reference(text(R"(
      fine = input("fine", f32[3, 20, n])
      spread = mul(fine, 20)
      x = round(spread)
      s = {}
      y = add(s, s)
      output("y", y))",
                                  op),
                             {.sizes = {{{"n", 1}}, {{"n", 7}}, {{"n", 300}}}});
  }
}

TEST(CpuRows, NormalizeGroupsOfChannels) {
  for (const char* axes : {"[1, 2, 4]", "[1, 2]", "[2]", "[2, 4]", "[1, 3]"}) {
    expect_matches_reference(text(R"(
      noise = input("noise", f32[2, 3, n, 7, 5])
      means = input("means", f32[2, 3, 1, 7, 5])
      far = mul(means, 9)
      x = add(noise, far)
      s = normalize(x, axes={}, epsilon=0.001)
      gain = input("gain", f32[1, 1, 1, 7, 5])
      y = mul(s, gain)
      output("y", y))",
                                  axes),
                             {.sizes = {{{"n", 2}}, {{"n", 64}}, {{"n", 131}}}});
  }
}

TEST(CpuScatter, LandsUpdatesInOrder) {
  for (const char* dtype : {"f32", "i16"}) {
    for (const char* update : {"replace", "add", "mul", "min", "max"}) {
      expect_matches_reference(text(R"(
        data = input("data", {0}[6, n])
        rows = input("rows", i64[30])
        updates = input("updates", {0}[30, n])
        y = scatter(data, rows, updates, update={1})
        output("y", y))",
                                    dtype, update),
                               {.sizes = {{{"n", 1}}, {{"n", 1030}}}});
    }
  }
}

TEST(CpuSuppress, KeepsTheBoxesThatTheReferenceKeeps) {
  expect_matches_reference(R"(
    low = input("low", f32[2, 200, 2])
    labels = input("labels", i64[2, 200])
    threshold = constant(f32[] {0.3})
    high = add(low, 1)
    boxes = concat(low, high, axis=2)
    y = suppress(boxes, labels, threshold)
    output("y", y))");
}

}  // namespace
}  // namespace ingot::cpu
