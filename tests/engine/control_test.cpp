#include "engine/checks.hpp"

namespace ingot {
namespace {

using ::testing::HasSubstr;

Tensor flag(bool value) { return number(DType::boolean, value ? 1 : 0); }
Tensor count(int64_t value) { return number(DType::i64, value); }

/// The first `k` elements of x, and more work on them.
constexpr std::string_view prefix = R"(
  x = input("x", f32[n])
  k = input("k", i64[])
  bind(k, symbols=[m])
  a = slice(x, starts=[0], steps=[1], shape=[m])
  b = softmax(a)
  c = softmax(b)
  d = softmax(c)
  total = reduce(d, axes=[0])
  output("d", d)
  output("total", total))";

TEST(Bind, SizesComeFromData) {
  const Tensor x = ramp({500});
  expect_runs_everywhere(prefix, {{x, count(3)}, {x, count(500)}, {x, count(0)}, {x, count(7)}}, "softmax");
}

TEST(Bind, AnOutputOfUnknownSizeComesFromTheAllocator) {
  const auto gpu = std::make_shared<FakeDevice>();
  Context context(engine_on(gpu, prefix));
  context.set_input_shape(0, Ints{9});
  EXPECT_EQ(context.output_shape(0), Ints{-1});
  EXPECT_EQ(context.output_shape(1), Ints{1});
  context.run({ramp({9}), count(4)});
  EXPECT_EQ(context.output_shape(0), Ints{4});

  gpu->counts = {};
  context.run({ramp({9}), count(3)});
  EXPECT_EQ(gpu->counts.allocations, 0);
  EXPECT_EQ(gpu->counts.segments, 1);

  const std::shared_ptr<void> memory = gpu->allocate(256);
  const std::array<const void*, 2> inputs = {memory.get(), memory.get()};
  EXPECT_THAT(error_of([&] { context.enqueue(inputs, std::array<void*, 2>{}); }),
              HasSubstr("output \"d\" has a size that depends on data"));
}

TEST(Bind, DataThatBreaksAConditionIsRefusedBeforeAnyKernelSeesIt) {
  const auto gpu = std::make_shared<FakeDevice>();
  Context context(engine_on(gpu, prefix));
  EXPECT_THAT(error_of([&] { context.run({ramp({9}), count(10)}); }), HasSubstr("m = 10, from the data"));
  EXPECT_THAT(error_of([&] { context.run({ramp({9}), count(-1)}); }), HasSubstr("but the data gives -1"));
  EXPECT_EQ(gpu->counts.calls, 0);
}

TEST(If, BranchesMayDifferInSize) {
  const std::string_view source = R"(
    c = input("c", bool[])
    x = input("x", f32[n])
    grown, same = if(c, x, results=[f32[m], f32[n]], fresh=[m],
      then={
        x = input("x", f32[n])
        twice = concat(x, x)
        e = exp(x)
        output("grown", twice)
        output("same", e)
      },
      else={
        x = input("x", f32[n])
        k = constant(f32[3] {1, 2, 3})
        output("grown", k)
        output("same", x)
      })
    y = softmax(grown)
    output("y", y)
    output("same", same))";
  expect_runs_everywhere(source, {{flag(true), ramp({200})}, {flag(false), ramp({5})}, {flag(true), ramp({0})}});
}

TEST(If, OnlyTheBranchTakenMustFitTheShapes) {
  const std::string_view source = R"(
    c = input("c", bool[])
    x = input("x", f32[n])
    y = if(c, x, results=[f32[m]], fresh=[m],
      then={
        x = input("x", f32[n])
        tail = slice(x, starts=[4], steps=[1], shape=[n - 4])
        y = softmax(tail)
        output("y", y)
      },
      else={
        x = input("x", f32[n])
        output("y", x)
      })
    output("y", y))";
  expect_runs_everywhere(source, {{flag(false), ramp({2})}, {flag(true), ramp({6})}});
  Context context(engine_on(std::make_shared<FakeDevice>(), source));
  EXPECT_THAT(error_of([&] { context.run({flag(true), ramp({2})}); }), HasSubstr("n = 2, from input \"x\""));
}

TEST(Loop, CarriedValuesMaySwapAndAreStacked) {
  const std::string_view source = R"(
    trips = input("trips", i64[])
    go = input("go", bool[])
    p = input("p", f32[n])
    q = input("q", f32[n])
    a, b, history, numbers = loop(trips, go, p, q, p, carried=2, fresh=[t],
      results=[f32[n], f32[n], f32[t, n], i64[t]],
      body={
        i = input("i", i64[])
        a = input("a", f32[n])
        b = input("b", f32[n])
        p = input("p", f32[n])
        s = add(b, p)
        yes = constant(bool[] {1})
        output("go", yes)
        output("a", s)
        output("b", a)
        output("history", b)
        output("numbers", i)
      })
    output("a", a)
    output("b", b)
    output("history", history)
    output("numbers", numbers))";
  const Tensor p = floats({3}, {1, 2, 3});
  const Tensor q = floats({3}, {10, 20, 30});
  expect_runs_everywhere(source, {{count(3), flag(true), p, q},
                                  {count(0), flag(true), p, q},
                                  {count(100), flag(true), p, q},
                                  {count(5), flag(false), p, q}});
}

/// Doubles x's length until its sum reaches 100, and keeps the first carried value as it is.
constexpr std::string_view doubling = R"(
  x = input("x", f32[n])
  most = constant(i64[] {20})
  yes = constant(bool[] {1})
  kept, y = loop(most, yes, x, x, carried=2, varying=[v], fresh=[m], results=[f32[n], f32[m]],
    body={
      i = input("i", i64[])
      kept = input("kept", f32[n])
      a = input("a", f32[v])
      b = concat(a, a)
      total = reduce(b, axes=[0])
      go = less(total, 100)
      output("go", go)
      output("kept", kept)
      output("a", b)
    })
  z = neg(y)
  output("kept", kept)
  output("z", z))";

TEST(Loop, CarriedValuesMayGrowUntilTheDataSaysStop) {
  expect_runs_everywhere(doubling, {{floats({2}, {0.125, 0.25})}, {floats({1}, {70})}, {floats({0}, {})}}, "reduce");
}

TEST(Loop, AProfileAddsUpTheTrips) {
  Context context(engine_on(std::make_shared<FakeDevice>(), doubling));
  const std::vector<KernelDescription> profile = context.profile({floats({1}, {20})}, 2);
  ASSERT_FALSE(profile.empty());
  EXPECT_EQ(profile[0].operation, "concat");
  EXPECT_EQ(profile[0].bytes, 4 * ((1 + 2) + (2 + 4) + (4 + 8)));
}

TEST(Loop, ATripCountThatFollowsFromShapesNeedsNoWait) {
  const std::string_view source = R"(
    x = input("x", f32[n, 2])
    trips = sizes(values=[n])
    yes = constant(bool[] {1})
    zero = constant(f32[2] {0, 0})
    last, sums = loop(trips, yes, zero, x, carried=1, results=[f32[2], f32[n, 2]],
      body={
        i = input("i", i64[])
        sum = input("sum", f32[2])
        x = input("x", f32[n, 2])
        row = gather(x, i)
        next = add(sum, row)
        yes = constant(bool[] {1})
        output("go", yes)
        output("sum", next)
        output("sums", next)
      })
    output("sums", sums)
    output("last", last))";
  expect_runs_everywhere(source, {{ramp({50, 2})}, {ramp({0, 2})}, {ramp({1, 2})}});
  const auto gpu = std::make_shared<FakeDevice>();
  Context context(engine_on(gpu, source));
  gpu->counts = {};
  context.run({ramp({50, 2})});
  EXPECT_EQ(gpu->counts.waits, 4) << "one for the input, one for the run, and one for each output";
}

TEST(Loop, NestsWithBranchesAndBoundSizes) {
  const std::string_view source = R"(
    x = input("x", f32[n])
    trips = input("trips", i64[])
    yes = constant(bool[] {1})
    none = constant(f32[0] {})
    y = loop(trips, yes, none, x, carried=1, varying=[v], fresh=[m], results=[f32[m]],
      body={
        i = input("i", i64[])
        all = input("all", f32[v])
        x = input("x", f32[n])
        bit = bit_and(i, 1)
        odd = equal(bit, 1)
        piece = if(odd, x, i, results=[f32[p]], fresh=[p],
          then={
            x = input("x", f32[n])
            i = input("i", i64[])
            bind(i, symbols=[k])
            head = slice(x, starts=[0], steps=[1], shape=[k])
            y = softmax(head)
            output("y", y)
          },
          else={
            x = input("x", f32[n])
            i = input("i", i64[])
            output("y", x)
          })
        more = concat(all, piece)
        yes = constant(bool[] {1})
        output("go", yes)
        output("all", more)
      })
    output("y", y))";
  expect_runs_everywhere(source, {{ramp({40}), count(9)}, {ramp({3}), count(0)}, {ramp({3}), count(4)}}, "softmax");
}

}  // namespace
}  // namespace ingot
