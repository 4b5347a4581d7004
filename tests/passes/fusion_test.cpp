#include "graph/ops/control.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "passes/checks.hpp"
#include "passes/fusion/grouping.hpp"
#include "passes/fusion/horizontal.hpp"

namespace ingot::testing {
namespace {

using Kernels = std::vector<std::string>;

/// The ops of each kernel, leaving out sources and reshapes.
Kernels kernels_of(const Graph& fused) {
  Kernels kernels;
  for (const Node& node : fused.nodes()) {
    const auto* kernel = node.op.as<ops::Fused>();
    if (!kernel) continue;
    std::vector<std::string> names;
    for (const Node& member : kernel->body->nodes()) {
      if (member.op.role() == Role::source || member.op.as<ops::Reshape>()) continue;
      const auto* elementwise = member.op.as<ops::Elementwise>();
      names.push_back(elementwise ? to_string(elementwise->function) : std::string(member.op.name()));
    }
    kernels.push_back(join(names, " "));
  }
  return kernels;
}

/// With these, small graphs are fused as large ones would be.
FusionRules free_launches() {
  FusionRules rules = gpu_rules();
  rules.costs.operations_per_launch = 0;
  return rules;
}

Kernels fused(const std::string& source, const FusionRules& rules = free_launches()) {
  const GraphPtr graph = parse_graph(source);
  const GraphPtr result = fuse(*graph, rules);
  expect_same_results(*result, *graph);
  return kernels_of(*result);
}

Kernels compiled_for_f16(const std::string& source) {
  const GraphPtr graph = parse_graph(source);
  const GraphPtr result = fuse(*optimize(*graph, Precision::fp16, {}), gpu_rules());
  expect_same_results(*result, *graph, 1e-2);
  return kernels_of(*result);
}

/// A graph with the input x, the weights w and the output y.
std::string square(const std::string& lines) {
  return "x = input(\"x\", f32[6, 6])  w = constant(f32[6, 6])\n" + lines + " output(\"y\", y)";
}

TEST(Fusion, ADiamondStaysInOneEpilogue) {
  EXPECT_EQ(fused(square("p = matmul(x, w)  s = sigmoid(p)  y = mul(p, s)")), Kernels{"matmul sigmoid mul"});
}

TEST(Fusion, TheLaterOfTwoAnchorsTakesTheirSum) {
  EXPECT_EQ(fused(square("a = matmul(x, w)  b = softmax(x)  s = add(b, a)  y = abs(s)")),
            (Kernels{"matmul", "softmax add abs"}));
}

TEST(Fusion, AnEpilogueEndsAtASharedValue) {
  EXPECT_EQ(fused(square("p = matmul(x, w)  e = exp(p)  n = normalize(e, axes=[1])  y = add(n, e)")),
            (Kernels{"matmul exp", "normalize add"}));
}

TEST(Fusion, AnEpilogueKeepsTheNumberOfElements) {
  EXPECT_EQ(fused(square("e = abs(x)  r = reduce(e, axes=[1])  s = sqrt(r)  y = div(x, s)")),
            (Kernels{"abs reduce sqrt", "div"}));
}

TEST(Fusion, OperandsAbsorbWhatTheirAccessAllows) {
  const std::string rows = "s = slice(x, starts=[1, 0], steps=[2, 1], shape=[3, 6])  y = matmul(s, w)";
  EXPECT_EQ(fused(square(rows)), Kernels{"slice matmul"});
  EXPECT_EQ(fused(square("t = transpose(x, order=[1, 0])  y = matmul(t, w)")), (Kernels{"transpose", "matmul"}));
  FusionRules dense = gpu_rules();
  dense.access = [](const Node&, size_t) { return Access::dense; };
  EXPECT_EQ(fused(square(rows), dense), (Kernels{"slice", "matmul"}));
}

TEST(Fusion, ViewsAreDuplicatedAndSharedWorkIsNot) {
  const std::string readers = "a = softmax(t)  b = softmax(t, axis=1)  y = matmul(a, b)";
  EXPECT_EQ(fused(square("t = transpose(x, order=[1, 0])" + readers)),
            (Kernels{"transpose softmax", "transpose softmax", "matmul"}));
  EXPECT_EQ(fused(square("t = exp(x)" + readers)), (Kernels{"exp", "softmax", "softmax", "matmul"}));
}

TEST(Fusion, AValueThatIsReadAtSeveralPlacesIsStored) {
  EXPECT_EQ(fused(square("e = exp(x)  t = transpose(e, order=[1, 0])  y = add(e, t)")),
            (Kernels{"exp", "transpose add"}));
  EXPECT_EQ(fused(square("s = slice(x, starts=[0, 0], steps=[1, 1], shape=[6, 1])  e = exp(s)  y = add(e, x)")),
            (Kernels{"slice exp", "add"}));
}

TEST(Fusion, AnInterpolationAlongTwoAxesIsOneKernel) {
  const std::string source = square(R"(
      low = constant(i64[12])  high = constant(i64[12])
      a = gather(x, low)  b = gather(x, high)  rows = add(a, b)
      c = gather(rows, low, axis=1)  d = gather(rows, high, axis=1)  y = add(c, d))");
  EXPECT_EQ(fused(source), Kernels{"gather gather add gather gather add"});
  FusionRules whole = free_launches();
  whole.computes_by_element = false;
  EXPECT_EQ(fused(source, whole), (Kernels{"gather gather add", "gather gather add"}));
}

TEST(Fusion, ReadersOfDifferentPartsEachComputeTheirOwn) {
  EXPECT_EQ(fused(square(R"(
      e = exp(x)  a = slice(e, starts=[0, 0], steps=[1, 1], shape=[2, 6])  b = softmax(a)
      c = slice(e, starts=[2, 0], steps=[1, 1], shape=[4, 6])  y = concat(b, c))")),
            (Kernels{"exp slice softmax", "exp slice concat"}));
}

TEST(Fusion, EachTableThatFollowsFromSizesIsOneKernel) {
  EXPECT_EQ(fused(R"(
      x = input("x", f32[n, 64])
      size = sizes(values=[n])  real = cast(size)  i = iota(size=n)  place = cast(i)  share = div(place, real)
      a = sqrt(share)  b = exp(share)  first = reshape(a, shape=[n, 1])  second = reshape(b, shape=[n, 1])
      scaled = mul(x, first)  y = add(scaled, second)  output("y", y))"),
            (Kernels{"sizes cast iota cast div sqrt", "sizes cast iota cast div exp", "mul add"}));
}

TEST(Fusion, SmallArithmeticIsRepeatedToSaveALaunch) {
  const std::string source = square("t = mul(x, w)  a = softmax(t)  b = softmax(t, axis=1)  y = matmul(a, b)");
  EXPECT_EQ(fused(source), (Kernels{"mul", "softmax", "softmax", "matmul"}));
  EXPECT_EQ(fused(source, gpu_rules()), (Kernels{"mul softmax", "mul softmax", "matmul"}));
}

TEST(Fusion, WhatAVectorSharesIsComputedOnceForIt) {
  const auto scaled = [](int width) {
    return fused(text(
        R"(x = input("x", f32[6, {}])  s = input("s", f32[6, 1])  e = exp(s)  y = mul(x, e)  output("y", y))", width));
  };
  EXPECT_EQ(scaled(32), Kernels{"exp mul"});
  EXPECT_EQ(scaled(30), (Kernels{"exp", "mul"}));
  EXPECT_EQ(scaled(64), (Kernels{"exp", "mul"}));
}

TEST(Fusion, AMaskThatLayersShareIsStoredOnlyIfItFitsTheCache) {
  const std::string source = R"(
      x = input("x", f32[5, 6, 2, 4])  seen = input("seen", bool[5, 1, 1, 6])  bias = constant(f32[1, 2, 6, 6])
      mask = select(seen, bias, -10000)  a = attention(x, x, x, mask)  y = attention(a, a, a, mask)  output("y", y))";
  FusionRules small_cache = gpu_rules();
  small_cache.costs.cached_bytes = 1000;
  EXPECT_EQ(fused(source, gpu_rules()), (Kernels{"select", "attention", "attention"}));
  EXPECT_EQ(fused(source, small_cache), (Kernels{"select attention", "select attention"}));
}

TEST(Fusion, AMaskThatHeadsShareIsStored) {
  EXPECT_EQ(fused(R"(
      x = input("x", f32[5, 6, 2, 4])  seen = input("seen", f32[5, 1, 6, 6])
      mask = mul(seen, 3)  y = attention(x, x, x, mask)  output("y", y))",
                  gpu_rules()),
            (Kernels{"mul", "attention"}));
}

TEST(Fusion, ANormsEpilogueMovesElementsOnlyWithinRows) {
  const auto swapped = [](const std::string& second, const std::string& shape, int axis) {
    return fused(square(text(R"(
        n = normalize(x, axes=[1])  a = slice(n, starts=[0, 0], steps=[1, 1], shape={1})
        b = slice(n, starts={0}, steps=[1, 1], shape={1})  c = concat(b, a, axis={2})  y = add(n, c))",
                             second, shape, axis)));
  };
  EXPECT_EQ(swapped("[0, 3]", "[6, 3]", 1), Kernels{"normalize slice slice concat add"});
  EXPECT_EQ(swapped("[3, 0]", "[3, 6]", 0), (Kernels{"normalize", "slice slice concat add"}));
}

TEST(Fusion, AProductsEpilogueMovesElementsOnlyWithinPairs) {
  const auto swapped = [](int rows, const std::string& split, int axis) {
    return fused(text(R"(
        x = input("x", f16[{0}, 8])  w = constant(f16[4, 8])  p = matmul(x, w)  s = reshape(p, shape=[{0}, 2, 2])
        a = slice(s, starts=[0, 0, 0], steps=[1, 1, 1], shape=[{0}, {1}])
        b = slice(s, starts=[0, {2}], steps=[1, 1, 1], shape=[{0}, {1}])  c = concat(b, a, axis={3})  y = max(s, c)
        output("y", y))",
                      rows, split, axis == 2 ? "0, 1" : "1, 0", axis));
  };
  const Kernels apart = {"matmul", "slice slice concat max"};
  EXPECT_EQ(swapped(20, "2, 1", 2), Kernels{"matmul slice slice concat max"});
  EXPECT_EQ(swapped(20, "1, 2", 1), apart);
  EXPECT_EQ(swapped(8, "2, 1", 2), apart);  // A GEMV finishes one column at a time.
}

TEST(Fusion, WorkOnConstantsStaysApart) {
  EXPECT_EQ(fused(square("e = exp(w)  y = add(e, x)")), (Kernels{"exp", "add"}));
  EXPECT_EQ(fused(square("p = matmul(w, w)  y = add(p, x)")), (Kernels{"matmul", "add"}));
  EXPECT_EQ(fused(square("t = transpose(w, order=[1, 0])  y = add(t, x)")), (Kernels{"transpose", "add"}));
}

TEST(Fusion, LeavesWhatTheBackEndDeclines) {
  FusionRules rules = gpu_rules();
  rules.accepts = [](const Node& node) { return !node.op.as<ops::Softmax>(); };
  EXPECT_EQ(fused(square("e = exp(x)  s = softmax(e)  y = abs(s)"), rules), (Kernels{"exp", "abs"}));
}

TEST(Fusion, KeepsNodesAfterTheBindersOfTheirSymbols) {
  EXPECT_EQ(fused(R"(
      x = input("x", f32[6])  count = input("count", i64[1])
      e = softmax(x)  more = add(count, 2)  bind(more, symbols=[n])
      s = slice(e, starts=[0], steps=[1], shape=[n])  y = abs(s)  output("y", y))"),
            (Kernels{"softmax", "add", "slice abs"}));
}

TEST(Fusion, BoundsEachBody) {
  std::string lines = "v0 = abs(x)\n";
  std::vector<std::string> parts;
  for (int i = 0; i < 300; ++i) {
    lines += text("v{} = sin(v{})  c{} = constant(f32[2, 6])\n", i + 1, i, i);
    parts.push_back(text("c{}", i));
  }
  const GraphPtr graph = parse_graph(square(lines + text("y = concat(v300, {})", join(parts))));
  const GraphPtr result = fuse(*graph, gpu_rules());
  expect_same_results(*result, *graph);
  for (const Node& node : result->nodes()) {
    if (const auto* kernel = node.op.as<ops::Fused>()) {
      EXPECT_LE(node.inputs.size(), most_body_inputs);
      EXPECT_LE(kernel->body->nodes().size() - node.inputs.size(), most_body_nodes);
    }
  }
}

TEST(Fusion, EqualKernelsShareABodyAndKeepTheirOwnOrigins) {
  const GraphPtr result =
      fuse(*parse_graph(square("p = matmul(x, w)  a = abs(p)  q = matmul(a, w)  y = abs(q)")), gpu_rules());
  const Value second = result->outputs()[0].value;
  EXPECT_EQ(second.as<ops::Fused>()->body, second.input(0).as<ops::Fused>()->body);
  EXPECT_EQ(second.node->origins, (Origins{"q", "y"}));
}

TEST(KernelCount, ResidualConvolutionBlock) {
  const auto convolution = [](const std::string& from, const std::string& to) {
    return text(R"(
        t = transpose({}, order=[0, 2, 3, 1])  w = constant(f32[4, 4, 3, 3])  u = transpose(w, order=[0, 2, 3, 1])
        c = conv(t, u, taps=[3, 3], strides=[1, 1], dilations=[1, 1], pads=[1, 1], output=[5, 5])
        f = transpose(c, order=[0, 3, 1, 2])
        gain = constant(f32[1, 4, 1, 1])  shift = constant(f32[1, 4, 1, 1])  g = mul(f, gain)  {} = add(g, shift))",
                from, to);
  };
  EXPECT_EQ(compiled_for_f16("x = input(\"x\", f32[n, 4, 5, 5])" + convolution("x", "a") + "b = max(a, 0)" +
                             convolution("b", "d") + R"(
        s = add(d, b)  r = max(s, 0)  m = reduce(r, reduction=mean, axes=[2, 3])  flat = reshape(m, shape=[n, 4])
        head = constant(f32[3, 4])  y = matmul(flat, head)  output("y", y))"),
            (Kernels{"cast transpose conv max", "conv add max", "reduce", "matmul cast"}));
}

TEST(KernelCount, WindowsAreCopiedOnceForSeveralProjections) {
  EXPECT_EQ(compiled_for_f16(R"(
      x = input("x", f32[2, 3, 2, 3, 8])  t = transpose(x, order=[0, 2, 1, 3, 4])  r = reshape(t, shape=[4, 9, 8])
      u = constant(f32[8, 8])  p = matmul(r, u)  q = reshape(p, shape=[4, 9, 1, 8])
      w = constant(f32[8, 8])  s = matmul(r, w)  k = reshape(s, shape=[4, 9, 1, 8])
      y = attention(q, k, k)  output("y", y))"),
            (Kernels{"cast transpose", "matmul", "slice slice attention", "cast"}));
}

TEST(KernelCount, TransformerLayer) {
  const auto linear = [](const std::string& to, const std::string& from, int inputs, int outputs) {
    return text(R"(
        w = constant(f32[{2}, {3}])  t = transpose(w, order=[1, 0])  p = matmul({1}, t)
        bias = constant(f32[1, 1, {3}])  {0} = add(bias, p))",
                to, from, inputs, outputs);
  };
  const auto heads = [&](const std::string& name, const std::string& order) {
    return linear("l", "x", 8, 8) +
           text("r = reshape(l, shape=[b, s, 2, 4])  {} = transpose(r, order={})", name, order);
  };
  const auto norm = [](const std::string& to, const std::string& from) {
    return text("n = normalize({}, axes=[2], epsilon=1e-5)  gain = constant(f32[1, 1, 8])  {} = mul(n, gain)", from,
                to);
  };
  EXPECT_EQ(compiled_for_f16("x = input(\"x\", f32[b, s, 8])" + heads("q", "[0, 2, 1, 3]") +
                             heads("k", "[0, 2, 1, 3]") + heads("v", "[0, 2, 3, 1]") + R"(
        d = matmul(q, k)  e = div(d, 2)  f = softmax(e, axis=3)  o = matmul(f, v)
        u = transpose(o, order=[0, 2, 1, 3])  a = reshape(u, shape=[b, s, 8]))" +
                             linear("c", "a", 8, 8) + "h = add(c, x)" + norm("m", "h") + linear("up", "m", 8, 16) +
                             "g = gelu(up)" + linear("down", "g", 16, 8) + "z = add(down, m)" + norm("y", "z") +
                             " output(\"y\", y)"),
            (Kernels{"cast", "matmul", "slice slice slice attention", "matmul add", "normalize mul", "matmul gelu",
                     "matmul add", "normalize cast mul"}));
}

/// The kernels that are left if any two pointwise ones may share a body.
Kernels side_by_side(const std::string& lines) {
  const GraphPtr graph = parse_graph(R"(x = input("x", f32[n, 4])  e = exp(x)  output("e", e))" + lines);
  const auto are_pointwise = [](const Graph& first, const Graph& second) {
    return !anchor_of(first) && !anchor_of(second);
  };
  const GraphPtr result = fuse_horizontally(*fuse(*graph, free_launches()), are_pointwise);
  expect_same_results(*result, *graph);
  return kernels_of(*rewrite(*result, {}));
}

TEST(HorizontalFusion, MergesKernelsThatDoNotDependOnEachOther) {
  EXPECT_EQ(side_by_side(
                R"(s = softmax(x, axis=1)  output("s", s)  a = abs(x)  output("a", a)  t = tanh(x)  output("t", t))"),
            (Kernels{"softmax", "exp abs tanh"}));
  EXPECT_EQ(side_by_side(R"(s = softmax(e, axis=1)  output("s", s)  a = abs(s)  output("a", a))"),
            (Kernels{"exp", "softmax", "abs"}));
}

TEST(HorizontalFusion, MovesNoReaderPastAWriteInPlace) {
  EXPECT_EQ(side_by_side(R"(
      slots = input("slots", i32[1])  rows = input("rows", f32[1, 4])  w = write(x, slots, rows)  output("w", w)
      a = abs(rows)  output("a", a))"),
            (Kernels{"exp", "write", "abs"}));
}

}  // namespace
}  // namespace ingot::testing
