// format-1.bin is an engine that release 0.1.0 wrote. It must open for ever, so it is never written again.
#include "engine/checks.hpp"
#include "engine/file/index_checks.hpp"
#include "graph/text_form.hpp"

namespace ingot {
namespace {

/// What the file holds: every op that a portable graph of that release could, with few fields at their defaults.
constexpr std::string_view format_1_graph = R"(
  x = input("x", f32[n, 4, 2])
  k = input("k", i64[])
  w = constant(f32[2, 2, 1] {0.5, -1, 2, 0.25})
  a = conv(x, w, taps=[2], strides=[2], dilations=[3], pads=[1], output=[8], groups=2, transposed=true)
  b = pool(a, taps=[2], strides=[2], dilations=[2], pads=[1], output=[4], reduction=sum)
  c = normalize(b, axes=[1, 2], epsilon=0.125, centered=false)
  q = reshape(c, shape=[n, 4, 1, 2])
  d = attention(q, q, q, scale=0.5, causal=true)
  gates = concat(d, q, d, axis=3)
  r = constant(f32[1, 6, 2] {0.5, -0.5, 0.25, 1, -1, 0.75, 0.5, 0.5, -0.25, 1, 0, -0.75})
  bias = constant(f32[1, 6] {0, 1, 0, -1, 0.5, 0})
  half = constant(f32[] {0.5})
  h = broadcast(half, shape=[1, n, 2])
  steps, last = recurrent(gates, r, bias, h, cell=gru, direction=backward)
  e = reshape(steps, shape=[n, 8])
  table = constant(f16[8, 8])
  wide = cast(table)
  f = matmul(e, wide)
  g = softmax(f, axis=1, log=true)
  running = accumulate(g, reduction=product)
  order = sort(e, count=3, descending=true)
  best = arg_reduce(e, axis=1, largest=false, last=true)
  t = transpose(running, order=[1, 0])
  s = slice(t, starts=[2, 0], steps=[-1, 1], shape=[3, n])
  p = pad(s, half, before=[1, 0], after=[0, 0])
  m = reduce(p, reduction=max, axes=[1])
  places = iota(size=2)
  picked = gather(e, places, axis=1)
  rows = slice(picked, starts=[0, 0], steps=[1, 1], shape=[2, 1])
  scattered = scatter(m, places, rows, update=add)
  boxes = constant(f32[1, 2, 4] {0, 0, 2, 2, 0, 0, 2, 3})
  labels = constant(i64[1, 2] {1, 1})
  kept = suppress(boxes, labels, half)
  bits = reinterpret(half, to=i32)
  formulas = sizes(dtype=i32, shape=[3], values=[floor_div(2*n + 1, 3), min(n, 3), max(n, 5)])
  bind(k, symbols=[length])
  counted = iota(size=length)
  yes = constant(bool[] {1})
  grown = loop(k, yes, counted, carried=1, varying=[v], fresh=[total], results=[i64[total]],
    body={
      i = input("i", i64[])
      all = input("all", i64[v])
      first = less(i, 1)
      more = if(first, all, results=[i64[either]], fresh=[either],
        then={
          all = input("all", i64[v])
          twice = concat(all, all)
          output("more", twice)
        },
        else={
          all = input("all", i64[v])
          negated = neg(all)
          output("more", negated)
        })
      yes = constant(bool[] {1})
      output("go", yes)
      output("all", more)
    })
  output("scattered", scattered)
  output("order", order)
  output("best", best)
  output("kept", kept)
  output("bits", bits)
  output("formulas", formulas)
  output("grown", grown))";

TEST(FormatOne, StillHoldsTheSameGraphAndGivesTheSameResults) {
  const ScratchFolder cache;
  const std::string path = INGOT_FIXTURES "/format-1.bin";
  const Engine unplanned = Engine::load(path, {{"none"}});
  EXPECT_EQ(to_string(*unplanned.portable_graph()), to_string(*parse_graph(format_1_graph)));
  EXPECT_THAT(unplanned.default_shapes(), ::testing::ElementsAre(Ints{2, 4, 2}, Ints{}));
  EXPECT_THAT(unplanned.describe().stale_targets, ::testing::ElementsAre("reference"));

  const std::vector<std::vector<double>> expected = {{0.54385346, -7.4344406, 4.3761654, -1.6543037},
                                                     {6, 4, 2, 6, 0, 2},
                                                     {0, 5},
                                                     {1, 0},
                                                     {0x3f000000},
                                                     {1, 2, 5},
                                                     {0, -1, 0, -1}};
  for (const char* device : {"reference", "cpu"}) {
    const std::vector<Tensor> results =
        Context(Engine::load(path, {{device}})).run({ramp({2, 4, 2}), number(DType::i64, 2)});
    ASSERT_EQ(results.size(), expected.size());
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_THAT(numbers_in(results[i]), ::testing::Pointwise(::testing::DoubleNear(1e-5), expected[i])) << device;
    }
  }
}

TEST(FormatOne, GainsChecksOfTheIndicesThatAreInputs) {
  const GraphPtr checked = with_index_checks(*parse_graph(R"(
      ids = input("ids", i32[])
      table = constant(f32[3] {5, 6, 7})
      row = gather(table, ids, axis=0)
      output("row", row))"));
  Context context(Engine::plan(checked, {.device = {"cpu"}}));
  EXPECT_THAT(numbers_in(context.run({number(DType::i32, -1)})[0]), ::testing::ElementsAre(7));
  EXPECT_THROW(context.run({number(DType::i32, 3)}), Error);
}

}  // namespace
}  // namespace ingot
