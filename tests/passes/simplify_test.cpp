#include "passes/checks.hpp"

namespace ingot::testing {
namespace {

/// A graph with the input x and the output y.
std::string from_x(const std::string& type, const std::string& lines) {
  return "x = input(\"x\", " + type + ")\n" + lines + "\noutput(\"y\", y)";
}

void expect_rewritten(const std::string& type, const std::string& before, const std::string& after) {
  expect_optimized(from_x(type, before), from_x(type, after));
}

void expect_kept(const std::string& type, const std::string& lines) { expect_unchanged(from_x(type, lines)); }

TEST(Constants, AreFolded) {
  expect_rewritten("f32[2]", "c = constant(f32[2] {4, 9})  r = sqrt(c)  y = add(x, r)",
                   "r = constant(f32[2] {2, 3})  y = add(x, r)");
}

TEST(Constants, LargeWeightsAreFoldedToo) {
  expect_rewritten("f32[1, 300]", "w = constant(f32[300, 400])  t = transpose(w, order=[1, 0])  y = matmul(x, t)",
                   "t = constant(f32[400, 300])  y = matmul(x, t)");
}

TEST(Constants, EqualWeightsAreStoredOnce) {
  expect_rewritten("f32[1, 300]", R"(
      w = constant(f32[300, 300])  a = abs(w)  n = neg(w)  b = abs(n)  p = matmul(x, a)  y = matmul(p, b))",
                   "w = constant(f32[300, 300])  p = matmul(x, w)  y = matmul(p, w)");
}

TEST(Constants, AreNotBlownUp) {
  expect_kept("f32[1, 64]", "c = constant(f32[1, 64])  w = broadcast(c, shape=[64, 64])  y = matmul(x, w)");
  expect_kept("f32[1, 64]", "q = constant(i8[64, 64])  w = cast(q)  y = matmul(x, w)");
}

TEST(Algebra, DropsWhatChangesNothing) {
  expect_rewritten("f32[n, 2]", R"(
      ones = constant(f32[1, 2] {1, 1})
      a = mul(ones, x)  b = sub(a, 0)  c = neg(b)  d = neg(c)  e = cast(d, to=f64)  f = cast(e)  y = exp(f))",
                   "y = exp(x)");
}

TEST(Algebra, DropsTheZeroBiasThatWouldSplitAGroupNorm) {
  expect_rewritten("f32[n, 2, 8]", "a = normalize(x, axes=[2])  y = add(a, 0)", "y = normalize(x, axes=[2])");
}

TEST(Algebra, KeepsWhatChangesSomething) {
  expect_kept("f32[n]", "a = sub(0, x)  y = div(1, a)");
  expect_kept("f32[n]", "a = add(x, 0)  y = div(1, a)");
  expect_kept("f32[n]", "a = cast(x, to=f16)  y = cast(a)");
  expect_kept("i32[n]", "a = sub(x, 1)  b = cast(a, to=u64)  y = cast(b)");
}

TEST(Algebra, WorksBeforeBroadcasting) {
  expect_rewritten("f32[n, 1]", "b = broadcast(x, shape=[n, 5])  y = exp(b)",
                   "e = exp(x)  y = broadcast(e, shape=[n, 5])");
}

TEST(Movement, MergesSlices) {
  expect_rewritten("f32[20]", R"(
      a = slice(x, starts=[18], steps=[-2], shape=[9])
      y = slice(a, starts=[1], steps=[3], shape=[3]))",
                   "y = slice(x, starts=[16], steps=[-6], shape=[3])");
}

TEST(Movement, ASliceOfRepeatsUndoesTheirBroadcast) {
  const std::string repeated = "b = broadcast(x, shape=[4, 4])\n";
  expect_rewritten("f32[4, 1]", repeated + "s = slice(b, starts=[0, 2], steps=[1, 1], shape=[4, 1])  y = exp(s)",
                   "y = exp(x)");
  expect_kept("f32[4, 1]", repeated + "y = slice(b, starts=[0, 0], steps=[1, 1], shape=[1, 4])");
  expect_kept("f32[4, 1]", repeated + "y = slice(b, starts=[3, 0], steps=[-1, 1], shape=[4, 1])");
}

TEST(Movement, SlicesThePartOfAConcat) {
  expect_rewritten("f32[n]", "e = exp(x)  c = concat(e, x)  s = slice(c, starts=[n], steps=[1], shape=[n])  y = abs(s)",
                   "y = abs(x)");
}

TEST(Movement, RejoinsWhatWasSplit) {
  const std::string halves = R"(
      a = slice(x, starts=[0, 0], steps=[1, 1], shape=[n, 2])  b = slice(x, starts=[0, 2], steps=[1, 1], shape=[n, 4]))";
  expect_rewritten("f32[n, 6]", halves + "e = exp(x)  y = concat(a, b, e, axis=1)",
                   "e = exp(x)  y = concat(x, e, axis=1)");
  expect_kept("f32[n, 6]", halves + "y = concat(b, a, axis=1)");
}

TEST(Movement, GatherOfARangeIsASlice) {
  expect_rewritten("f32[n, 4]", "i = constant(i64[] {-1})  y = gather(x, i, axis=1)",
                   "s = slice(x, starts=[0, 3], steps=[1, 1], shape=[n, 1])  y = reshape(s, shape=[n])");
  expect_kept("f32[n, 4]", "i = constant(i64[2] {3, 4})  y = gather(x, i, axis=1)");
}

TEST(Movement, CancelsTransposesAcrossReshapes) {
  expect_rewritten("f32[b, 5, 6]", R"(
      t = transpose(x, order=[1, 0, 2])
      r = reshape(t, shape=[5, 2*b, 3])
      u = transpose(r, order=[1, 0, 2])
      s = reshape(u, shape=[b, 2, 5, 3])
      y = transpose(s, order=[0, 2, 1, 3]))",
                   "y = reshape(x, shape=[b, 5, 2, 3])");
}

TEST(Movement, LeavesAReshapeThatCutsAcrossAxes) {
  expect_kept("f32[2, 3]",
              "t = transpose(x, order=[1, 0])  r = reshape(t, shape=[2, 3])  y = transpose(r, order=[1, 0])");
}

TEST(Formulas, Gelu) {
  const std::string gate = "s = div(x, 1.4142135)  e = erf(s)  g = add(e, 1)\n";
  expect_rewritten("f32[n]", gate + "p = mul(x, g)  y = mul(p, 0.5)", "y = gelu(x)");
  expect_rewritten("f32[n]", gate + "h = mul(0.5, x)  y = mul(g, h)", "y = gelu(x)");
  expect_rewritten("f32[n]", gate + "h = div(g, 2)  y = mul(x, h)", "y = gelu(x)");
  expect_kept("f32[n]", gate + "p = mul(x, g)  y = mul(p, 0.51)");
}

TEST(Formulas, GeluOfAProduct) {
  expect_rewritten("f32[n]",
                   "z = mul(x, 3)  s = mul(z, 0.70710678)  e = erf(s)  g = add(1, e)  p = mul(z, g)  y = mul(p, 0.5)",
                   "z = mul(x, 3)  y = gelu(z)");
}

TEST(Formulas, GeluWithTanh) {
  expect_rewritten("f32[n]", R"(
      h = mul(x, 0.5)  c = pow(x, 3)  k = mul(c, 0.044715)  s = add(x, k)  a = mul(s, 0.7978846)
      t = tanh(a)  g = add(t, 1)  y = mul(h, g))",
                   "y = gelu_tanh(x)");
}

TEST(Formulas, LayerNorm) {
  const std::string rest = R"(
      d = sub(x, m)  s = pow(d, 2)  v = reduce(s, reduction=mean, axes=[1])  e = add(v, 0.125)  r = sqrt(e)
      y = div(d, r))";
  expect_rewritten("f32[n, 7]", "m = reduce(x, reduction=mean, axes=[1])" + rest,
                   "y = normalize(x, axes=[1], epsilon=0.125)");
  expect_rewritten("f32[n, 7]", "m = reduce(x, reduction=mean, axes=[0])" + rest, R"(
      m = reduce(x, reduction=mean, axes=[0])  d = sub(x, m)
      y = normalize(d, axes=[1], epsilon=0.125, centered=false))");
}

TEST(Formulas, RmsNorm) {
  expect_rewritten("f32[n, 7]", R"(
      s = mul(x, x)  v = reduce(s, reduction=mean, axes=[1])  e = add(v, 0.125)  r = pow(e, -0.5)  y = mul(r, x))",
                   "y = normalize(x, axes=[1], epsilon=0.125, centered=false)");
}

TEST(Formulas, Softmax) {
  expect_rewritten("f32[n, 7]", R"(
      m = reduce(x, reduction=max, axes=[1])  d = sub(x, m)  e = exp(d)  s = reduce(e, axes=[1])  y = div(e, s))",
                   "y = softmax(x, axis=1)");
}

TEST(Weights, TakeInABatchNorm) {
  expect_rewritten("f32[n, 2]", R"(
      w = constant(f32[2, 2] {1, 2, 3, 4})  mean = constant(f32[1, 2] {1, 2})  deviation = constant(f32[1, 2] {2, 4})
      p = matmul(x, w)  d = sub(p, mean)  s = div(d, deviation)  y = add(s, 10))",
                   "w = constant(f32[2, 2] {0.5, 1, 0.75, 1})  b = constant(f32[2] {9.5, 9.5})  y = matmul(x, w, b)");
}

TEST(Weights, LeaveWhatIsNotPerChannelOrIsShared) {
  const std::string product = "w = constant(f32[3, 3])  p = matmul(x, w)\n";
  expect_kept("f32[3, 3]", product + "c = constant(f32[3, 1] {1, 2, 3})  y = mul(p, c)");
  expect_kept("f32[3, 3]", product + "s = mul(p, 2)  y = add(s, p)");
  expect_kept("f32[3, 3]", product + "s = mul(p, 2)  y = matmul(s, w)");
  expect_kept("f32[3, 3]", product + "y = mul(p, 1e-6)");
}

TEST(Weights, ConvolutionTakesInZeroPadding) {
  const auto conv = [](const std::string& input, int pad) {
    return text(
        "w = constant(f32[4, 3, 2])  y = conv({}, w, taps=[3], strides=[2], dilations=[1], pads=[{}], output=[5])",
        input, pad);
  };
  expect_rewritten("f32[n, 7, 2]", "p = pad(x, 0, before=[0, 1, 0], after=[0, 2, 0])" + conv("p", 1), conv("x", 2));
  expect_kept("f32[n, 7, 2]", "p = pad(x, 1, before=[0, 1, 0], after=[0, 2, 0])" + conv("p", 1));
  expect_kept("f32[n, 7, 2]", "p = pad(x, 0, before=[0, 1, 0], after=[0, -1, 0])" + conv("p", 1));
}

TEST(Weights, SummedConvolutionsKeepTheNanOfOpposedInfinities) {
  const GraphPtr graph = parse_graph(R"(
      x = input("x", f32[1, 1, 1])  w = constant(f32[1, 3, 1] {1, 2, 3})  v = constant(f32[1, 1, 1] {-10})
      wide = conv(x, w, taps=[3], strides=[1], dilations=[1], pads=[1], output=[1])
      narrow = conv(x, v, taps=[1], strides=[1], dilations=[1], pads=[0], output=[1])
      y = add(narrow, wide)  output("y", y))");
  const std::vector<Tensor> inputs = {Tensor::from_numbers(DType::f32, {1, 1, 1}, std::vector{HUGE_VAL})};
  EXPECT_TRUE(std::isnan(reference::evaluate(*optimize(*graph, Precision::model, {}), inputs)[0].number(0)));
}

TEST(Weights, SiblingsAreMerged) {
  expect_rewritten("f32[n, 4]", R"(
      u = constant(f32[8, 4])  a = matmul(x, u)
      v = constant(f32[8, 4])  bias = constant(f32[8])  b = matmul(x, v, bias)
      y = matmul(a, b))",
                   R"(
      w = constant(f32[16, 4])  bias = constant(f32[16])  p = matmul(x, w, bias)
      a = slice(p, starts=[0, 0], steps=[1, 1], shape=[n, 8])
      b = slice(p, starts=[0, 8], steps=[1, 1], shape=[n, 8])
      y = matmul(a, b))");
}

TEST(Weights, SiblingConvolutionsShareAnActivation) {
  const std::string window = "taps=[2], strides=[1], dilations=[1], pads=[0], output=[4])\n";
  const auto layer = [&](const std::string& name, int filters) {
    return text("w = constant(f32[{}, 2, 3])  c = conv(x, w, {} s = sigmoid(c)  {} = mul(c, s)\n", filters, window,
                name);
  };
  expect_rewritten("f32[n, 5, 3]", layer("a", 8) + layer("b", 16) + "y = concat(b, a, axis=2)", layer("p", 24) + R"(
      a = slice(p, starts=[0, 0, 0], steps=[1, 1, 1], shape=[n, 4, 8])
      b = slice(p, starts=[0, 0, 8], steps=[1, 1, 1], shape=[n, 4, 16])
      y = concat(b, a, axis=2))");
  expect_kept("f32[n, 5, 3]", layer("a", 8) + "v = constant(f32[16, 2, 3])  d = conv(x, v, " + window +
                                  "t = tanh(d)  b = mul(d, t)  y = concat(b, a, axis=2)");
}

TEST(Weights, SiblingsKeepTheirEpilogues) {
  expect_kept("f32[n, 4]", R"(
      u = constant(f32[8, 4])  a = matmul(x, u)  v = constant(f32[8, 4])  b = matmul(x, v)  g = gelu(a)  y = mul(g, b))");
}

/// How many products there are once the graph from x[n, 4] to y is optimised.
ptrdiff_t count_products(const std::string& lines) {
  const GraphPtr graph = parse_graph("x = input(\"x\", f32[n, 4])" + lines + " output(\"y\", y)");
  const GraphPtr optimized = optimize(*graph, Precision::model, {});
  expect_same_results(*optimized, *graph);
  return std::ranges::count_if(optimized->nodes(), [](const Node& node) { return node.op.as<ops::MatMul>(); });
}

TEST(Weights, SiblingsAreMergedWhereNoEpilogueIsLost) {
  const std::string both = "u = constant(f32[8, 4])  a = matmul(x, u)  v = constant(f32[8, 4])  b = matmul(x, v)\n";
  EXPECT_EQ(count_products(both + R"(
      pixels = input("pixels", f32[n, 3, 8])  c = reshape(a, shape=[n, 1, 8])  d = reshape(b, shape=[n, 1, 8])
      e = add(pixels, c)  y = mul(e, d))"),
            1);
  EXPECT_EQ(count_products(both + "places = constant(f32[5, 4])  p = matmul(places, u)  y = concat(b, p, a)"), 1);
}

TEST(Layout, ASliceComesBeforeHeadsAreMergedIntoTheBatch) {
  expect_rewritten("f32[5, 7, 3, 2, 4]", R"(
      t = transpose(x, order=[2, 0, 3, 1, 4])  r = reshape(t, shape=[3, 10, 7, 4])
      s = slice(r, starts=[1, 0, 0, 0], steps=[1, 1, 1, 1], shape=[1, 10, 7, 4])
      q = reshape(s, shape=[5, 2, 7, 4])  y = transpose(q, order=[0, 2, 1, 3]))",
                   R"(
      s = slice(x, starts=[0, 0, 1, 0, 0], steps=[1, 1, 1, 1, 1], shape=[5, 7, 1, 2, 4])
      y = reshape(s, shape=[5, 7, 2, 4]))");
}

TEST(Slices, ComeBeforeColumnsAreJoined) {
  expect_rewritten("f32[5, 6]",
                   "e = exp(x)  c = concat(x, e, axis=1)  y = slice(c, starts=[2, 0], steps=[1, 1], shape=[3, 12])", R"(
      e = exp(x)  a = slice(x, starts=[2, 0], steps=[1, 1], shape=[3, 6])
      b = slice(e, starts=[2, 0], steps=[1, 1], shape=[3, 6])  y = concat(a, b, axis=1))");
}

/// `lines` go from t, which is x with its channels first, to u, whose channels are then put last again.
void expect_no_transposes(const std::string& lines, const std::string& after) {
  expect_rewritten("f32[n, 5, 6]",
                   "t = transpose(x, order=[0, 2, 1])\n" + lines + "\ny = transpose(u, order=[0, 2, 1])", after);
}

TEST(Layout, TransposesCancelThroughEachKindOfOp) {
  expect_no_transposes("c = constant(f32[1, 6, 1] {1, 2, 3, 4, 5, 6})  m = mul(t, c)  u = add(m, t)",
                       "c = constant(f32[1, 1, 6] {1, 2, 3, 4, 5, 6})  m = mul(x, c)  y = add(m, x)");
  expect_no_transposes("u = reduce(t, axes=[2])", "y = reduce(x, axes=[1])");
  expect_no_transposes("u = softmax(t, axis=1)", "y = softmax(x, axis=2)");
  expect_no_transposes("e = exp(t)  u = concat(t, e, axis=1)", "e = exp(x)  y = concat(x, e, axis=2)");
  expect_no_transposes("u = pad(t, 2, before=[0, 0, 1], after=[0, 3, 0])",
                       "y = pad(x, 2, before=[0, 1, 0], after=[0, 0, 3])");
  expect_no_transposes("u = slice(t, starts=[0, 1, 0], steps=[1, 2, 1], shape=[n, 3, 4])",
                       "y = slice(x, starts=[0, 0, 1], steps=[1, 1, 2], shape=[n, 4, 3])");
  expect_no_transposes("i = constant(i64[2] {3, 0})  u = gather(t, i, axis=2)",
                       "i = constant(i64[2] {3, 0})  y = gather(x, i, axis=1)");
}

TEST(Layout, AConcatFollowsMostOfItsParts) {
  expect_no_transposes("e = exp(t)  r = reshape(x, shape=[n, 6, 5])  odd = abs(r)  u = concat(t, e, odd, axis=1)", R"(
      e = exp(x)  r = reshape(x, shape=[n, 6, 5])  odd = abs(r)  o = transpose(odd, order=[0, 2, 1])
      y = concat(x, e, o, axis=2))");
}

TEST(Layout, GroupNormStaysChannelsLast) {
  expect_no_transposes(
      "g = reshape(t, shape=[n, 2, 15])  m = normalize(g, axes=[2])  u = reshape(m, shape=[n, 6, 5])",
      "g = reshape(x, shape=[n, 5, 2, 3])  m = normalize(g, axes=[1, 3])  y = reshape(m, shape=[n, 5, 6])");
}

TEST(Layout, FlatteningIsFoldedIntoWeights) {
  expect_rewritten("f32[n, 5, 6]", R"(
      t = transpose(x, order=[0, 2, 1])  f = reshape(t, shape=[n, 30])  w = constant(f32[4, 30])  y = matmul(f, w))",
                   "f = reshape(x, shape=[n, 30])  w = constant(f32[4, 30])  y = matmul(f, w)");
}

TEST(Layout, RowsOfAProductStayInPlace) {
  expect_rewritten("f32[n, 5, 6]", R"(
      t = transpose(x, order=[1, 0, 2])  f = reshape(t, shape=[5*n, 6])  w = constant(f32[4, 6])  p = matmul(f, w)
      r = reshape(p, shape=[5, n, 4])  y = transpose(r, order=[1, 0, 2]))",
                   "w = constant(f32[4, 6])  y = matmul(x, w)");
}

TEST(Slices, ComeBeforeWorkOnEachRow) {
  expect_rewritten("f32[n, 5, 6]", R"(
      m = normalize(x, axes=[2])  w = constant(f32[6, 6])  p = matmul(m, w)  a = add(p, x)
      y = slice(a, starts=[0, 4, 0], steps=[1, 1, 1], shape=[n, 1, 6]))",
                   R"(
      s = slice(x, starts=[0, 4, 0], steps=[1, 1, 1], shape=[n, 1, 6])
      m = normalize(s, axes=[2])  w = constant(f32[6, 6])  p = matmul(m, w)  y = add(p, s))");
  expect_kept("f32[n, 5, 6]",
              "m = normalize(x, axes=[1])  y = slice(m, starts=[0, 4, 0], steps=[1, 1, 1], shape=[n, 1, 6])");
}

TEST(Gathers, ComeBeforeWorkOnEachRow) {
  const std::string places = "i = input(\"i\", i64[2])\n";
  const std::string layer = "m = normalize(x, axes=[2])  w = constant(f32[6, 6])  p = matmul(m, w)  a = add(p, x)\n";
  expect_rewritten("f32[n, 5, 6]", places + layer + "y = gather(a, i, axis=1)", places + R"(
      g = gather(x, i, axis=1)  m = normalize(g, axes=[2])  w = constant(f32[6, 6])  p = matmul(m, w)  y = add(p, g))");
  expect_kept("f32[n, 3, 6]", places + layer + "y = gather(a, i, axis=1)");
  expect_kept("f32[n, 5, 6]", places + layer + "y = gather(a, i, axis=2)");
  expect_kept("f32[n, 5, 6]", places + "m = normalize(x, axes=[1])  y = gather(m, i, axis=1)");
}

/// q, k and v have their heads before their tokens, and `lines` go from them and the mask m to the weights p.
std::string spelled_attention(const std::string& lines) {
  return R"(
      x = input("x", f32[b, s, 2, 4])  z = input("z", f32[b, s, 2, 4])  m = input("m", bool[b, 1, 1, s])
      q = transpose(x, order=[0, 2, 1, 3])  k = transpose(z, order=[0, 2, 1, 3])  v = transpose(z, order=[0, 2, 3, 1])
      )" +
         lines + R"(
      o = matmul(p, v)  y = transpose(o, order=[0, 2, 1, 3])  output("y", y))";
}

void expect_attention(const std::string& spelled, const std::string& recognised) {
  expect_optimized(
      spelled_attention(spelled),
      R"(x = input("x", f32[b, s, 2, 4])  z = input("z", f32[b, s, 2, 4])  m = input("m", bool[b, 1, 1, s]))" +
          recognised + R"( output("y", y))");
}

TEST(Attention, TakesItsScaleFromAnywhere) {
  expect_attention("a = mul(q, 0.5)  c = div(k, 4)  d = matmul(a, c)  e = mul(d, 2)  p = softmax(e, axis=3)",
                   "y = attention(x, z, z, scale=0.25, safe_softmax=false)");
}

TEST(Attention, MayTakeEitherProductInF32) {
  const std::string inputs = R"(q = input("q", f16[1, 1, s, 4])  v = input("v", f16[1, 1, 4, s]))";
  for (const char* spelled :
       {"d = matmul(q, q)  e = cast(d)  p = softmax(e, axis=3)  w = cast(v)  o = matmul(p, w)  y = cast(o, to=f16)",
        "w = cast(q)  d = matmul(w, w)  e = softmax(d, axis=3)  p = cast(e, to=f16)  y = matmul(p, v)"}) {
    const std::string found =
        to_string(*optimize(*parse_graph(inputs + spelled + R"( output("y", y))"), Precision::model, {}));
    EXPECT_NE(found.find("attention("), std::string::npos) << found;
    EXPECT_EQ(found.find("cast("), std::string::npos) << found;
  }
}

TEST(Attention, LeavesItsMaskSmall) {
  expect_attention(R"(
      zero = constant(f32[] {0})  wide = broadcast(m, shape=[b, 1, s, s])  never = constant(f32[] {-inf})
      mask = select(wide, zero, never)
      d = matmul(q, k)  e = add(d, mask)  f = softmax(e, axis=3)  bad = is_nan(f)  p = select(bad, 0, f))",
                   R"(
      zero = constant(f32[] {0})  never = constant(f32[] {-inf})  mask = select(m, zero, never)
      y = attention(x, z, z, mask, zeroes_nans=true))");
}

TEST(Attention, TurnsASelectIntoAMask) {
  expect_attention("d = matmul(q, k)  e = select(m, -1e4, d)  p = softmax(e, axis=3)", R"(
      keep = invert(m)  never = constant(f32[] {-1e4})  zero = constant(f32[] {0})  mask = select(m, never, zero)
      y = attention(x, z, z, mask, keep, safe_softmax=false))");
}

TEST(Attention, TakesAMaskWhoseLengthHasItsOwnSymbol) {
  const GraphPtr spelled = parse_graph(R"(
      q = input("q", f32[1, 2, 3, 4])  k = input("k", f32[1, 2, s, 4])
      v = input("v", f32[1, 2, 4, t])  m = input("m", f32[1, 1, 1, t])
      d = matmul(q, k)  e = mul(d, 0.5)  w = broadcast(e, shape=[1, 2, 3, t])  f = add(w, m)
      p = softmax(f, axis=3)  y = matmul(p, v)  output("y", y))");
  const GraphPtr optimized = optimize(*spelled, Precision::model, {});
  EXPECT_EQ(to_string(*optimized).find("softmax("), std::string::npos) << to_string(*optimized);
  const std::vector<Tensor> inputs = random_inputs(*spelled, 1, 1);  // One key is spread over a mask of two.
  EXPECT_TRUE(are_close(reference::evaluate(*optimized, inputs), reference::evaluate(*spelled, inputs), 1e-5));
}

TEST(Attention, TakesValuesWhoseBatchHasItsOwnSymbol) {
  const GraphPtr spelled = parse_graph(R"(
      q = input("q", f32[a, 2, 3, 4])  v = input("v", f32[b, 2, 4, 3])
      d = matmul(q, q)  f = softmax(d, axis=3)  bad = is_nan(f)  p = select(bad, 0, f)
      w = broadcast(p, shape=[b, 2, 3, 3])  y = matmul(w, v)  output("y", y))");
  const GraphPtr optimized = optimize(*spelled, Precision::model, {});
  EXPECT_EQ(to_string(*optimized).find("softmax("), std::string::npos) << to_string(*optimized);
  const std::vector<Tensor> inputs = random_inputs(*spelled, 1, 1);
  EXPECT_TRUE(are_close(reference::evaluate(*optimized, inputs), reference::evaluate(*spelled, inputs), 1e-5));
}

TEST(Attention, SeesThroughMergedHeads) {
  expect_optimized(R"(
      x = input("x", f32[s, b, 8])
      r = reshape(x, shape=[s, 2*b, 4])  q = transpose(r, order=[1, 0, 2])  v = transpose(r, order=[1, 2, 0])
      d = matmul(q, q)  p = softmax(d, axis=2)  o = matmul(p, v)
      t = transpose(o, order=[1, 0, 2])  u = reshape(t, shape=[s, b, 8])  y = transpose(u, order=[1, 0, 2])
      output("y", y))",
                   R"(
      x = input("x", f32[s, b, 8])
      r = reshape(x, shape=[s, b, 2, 4])  q = transpose(r, order=[1, 0, 2, 3])
      a = attention(q, q, q, safe_softmax=false)  y = reshape(a, shape=[b, s, 8])  output("y", y))");
}

TEST(Attention, IsCausalOnlyIfItHidesJustTheFuture) {
  const auto spelled = [](const std::string& comparison) {
    return "i = iota(size=s)  query = reshape(i, shape=[1, 1, s, 1])  key = reshape(i, shape=[1, 1, 1, s])\n" +
           comparison + " d = matmul(q, k)  e = select(seen, d, -inf)  p = softmax(e, axis=3)";
  };
  expect_attention(spelled("seen = less_equal(key, query)"), "y = attention(x, z, z, causal=true, safe_softmax=false)");
  const GraphPtr past = parse_graph(spelled_attention(spelled("seen = less_equal(query, key)")));
  expect_same_results(*optimize(*past, Precision::model, {}), *past);
}

TEST(Attention, KeepsOnlyThePaddingOfACausalMask) {
  const std::string choices = "zero = constant(f32[] {0})  never = constant(f32[] {-inf})\n";
  expect_attention(
      choices + R"(
      i = iota(size=s)  query = reshape(i, shape=[1, 1, s, 1])  key = reshape(i, shape=[1, 1, 1, s])
      past = less_equal(key, query)  seen = bit_and(past, m)  mask = select(seen, zero, never)
      d = matmul(q, k)  e = add(d, mask)  f = softmax(e, axis=3)  bad = is_nan(f)  p = select(bad, 0, f))",
      choices + "mask = select(m, zero, never)  y = attention(x, z, z, mask, causal=true, zeroes_nans=true)");
}

TEST(Attention, ReadsGroupedHeadsOnce) {
  expect_optimized(R"(
      q = input("q", f32[b, s, 6, 4])  z = input("z", f32[b, 2, s, 4])
      r = reshape(z, shape=[b, 2, 1, s, 4])  w = broadcast(r, shape=[b, 2, 3, s, 4])  h = reshape(w, shape=[b, 6, s, 4])
      k = transpose(h, order=[0, 2, 1, 3])  y = attention(q, k, k)  output("y", y))",
                   R"(
      q = input("q", f32[b, s, 6, 4])  z = input("z", f32[b, 2, s, 4])
      k = transpose(z, order=[0, 2, 1, 3])  y = attention(q, k, k)  output("y", y))");
}

/// `lines` go from the product p, in f32 or f16, to z, which a last product reads.
void expect_narrowed(const std::string& before, const std::string& after) {
  expect_optimized(from_x("f32[n, 3]", "w = constant(f32[3, 3])  p = matmul(x, w)\n" + before + "\ny = matmul(z, w)"),
                   from_x("f32[n, 3]", "h = cast(x, to=f16)  w = constant(f16[3, 3])  p = matmul(h, w)\n" + after +
                                           "\nl = matmul(z, w)  y = cast(l)"),
                   Precision::fp16);
}

TEST(Precision, NarrowsWhatLiesBetweenProducts) { expect_narrowed("z = max(p, 0)", "z = max(p, 0)"); }

TEST(Precision, KeepsBiasesWide) {
  expect_optimized(
      from_x("f32[n, 3]", "w = constant(f32[9, 3])  b = constant(f32[9])  y = matmul(x, w, b)"),
      from_x("f32[n, 3]",
             "h = cast(x, to=f16)  w = constant(f16[9, 3])  b = constant(f32[9])  p = matmul(h, w, b)  y = cast(p)"),
      Precision::fp16);
}

TEST(Precision, KeepsConstantsOutsideItsRangeWide) {
  expect_narrowed("a = abs(p)  b = mul(a, 1e6)  z = tanh(b)",
                  "a = abs(p)  f = cast(a)  b = mul(f, 1e6)  t = tanh(b)  z = cast(t, to=f16)");
  expect_narrowed("a = abs(p)  b = add(a, 1e-12)  z = div(p, b)",
                  "a = abs(p)  f = cast(a)  b = add(f, 1e-12)  g = cast(p)  d = div(g, b)  z = cast(d, to=f16)");
}

TEST(Precision, KeepsSquaresAndExponentialsWide) {
  expect_narrowed(
      "s = mul(p, p)  t = reduce(s, axes=[1])  r = sqrt(t)  z = div(p, r)",
      "f = cast(p)  s = mul(f, f)  t = reduce(s, axes=[1])  r = sqrt(t)  d = div(f, r)  z = cast(d, to=f16)");
  expect_narrowed("e = exp(p)  a = add(e, 1)  z = log(a)",
                  "f = cast(p)  e = exp(f)  a = add(e, 1)  g = log(a)  z = cast(g, to=f16)");
}

TEST(Precision, KeepsAnglesWide) {
  const std::string angles =
      "p = cast(x)  rates = constant(f32[3, 1] {1, 0.1, 0.01})  a = matmul(p, rates)  s = sin(a)\n";
  expect_optimized(from_x("i64[n, 1]", angles + "y = matmul(s, s)"),
                   from_x("i64[n, 1]", angles + "h = cast(s, to=f16)  m = matmul(h, h)  y = cast(m)"), Precision::fp16);
}

TEST(Precision, WidensAHalfModel) {
  expect_optimized(
      from_x("f16[n, 3]", "w = constant(f16[3, 3])  p = matmul(x, w)  y = tanh(p)"),
      from_x("f16[n, 3]", "f = cast(x)  w = constant(f32[3, 3])  p = matmul(f, w)  t = tanh(p)  y = cast(t, to=f16)"),
      Precision::fp32);
}

}  // namespace
}  // namespace ingot::testing
