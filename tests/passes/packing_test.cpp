#include "graph/ops/control.hpp"
#include "passes/checks.hpp"
#include "passes/encoders.hpp"
#include "passes/rules/token_packing.hpp"

namespace ingot::testing {
namespace {

GraphPtr packed(const Graph& graph, bool skips_hidden_keys, PackingOptions options = {}) {
  Bindings hint = {{"b", 4}, {"s", 9}};
  options.skips_hidden_keys = [=](const Node& /*attention*/) { return skips_hidden_keys; };
  return pack_tokens(graph, options, hint);
}

/// The first axes of each product's result, and of each attention's.
std::string work_of(const Graph& graph) {
  std::vector<Shape> shapes;
  const std::vector<bool> live = graph.live_nodes();
  for (const Node& node : graph.nodes()) {
    if (live[node.id] && node.op.traits().multiplied_inputs > 0)
      shapes.push_back({node.result().size(0), node.result().size(1)});
  }
  return text("{}", shapes);
}

/// The results must be the same, NaNs included.
void expect_kept(const Graph& changed, const Graph& original, const std::vector<Tensor>& inputs) {
  const Tensor found = reference::evaluate(changed, inputs)[0];
  const Tensor expected = reference::evaluate(original, inputs)[0];
  ASSERT_EQ(found.type(), expected.type());
  for (int64_t i = 0; i < expected.count(); ++i) {
    ASSERT_EQ(std::isnan(found.number(i)), std::isnan(expected.number(i))) << i;
    if (std::isnan(expected.number(i))) continue;
    ASSERT_NEAR(found.number(i), expected.number(i), 1e-5) << i;
  }
}

TEST(Packing, KeepsEveryKindOfPoolingUnderEveryKindOfMask) {
  for (const std::string_view pooling : {mean_pooling, max_pooling, first_token}) {
    for (const std::string_view hidden : {"-10000", "-3e38", "-inf", "-2"}) {
      const GraphPtr graph = pooled_encoder(pooling, hidden);
      for (const bool skips_hidden_keys : {false, true}) {
        const GraphPtr changed = packed(*graph, skips_hidden_keys, {.row_multiple = 8});
        ASSERT_NE(changed, nullptr);
        const GraphPtr fused = fuse(*changed, gpu_rules());
        for (const Ints& shape : {Ints{6, 9}, {1, 1}, {0, 9}}) expect_kept(*fused, *graph, padded_batch(shape));
      }
    }
  }
}

TEST(Packing, KeepsPaddingWhoseScoresOvercomeAMildMask) {
  const std::string_view large = "words = constant(f32[50, 16])  found = gather(words, ids)  x = mul(found, 1000)";
  const GraphPtr graph = pooled_encoder(first_token, "-100000", large);
  const GraphPtr changed = packed(*graph, false, {.row_multiple = 8});
  ASSERT_NE(changed, nullptr);
  expect_kept(*changed, *graph, padded_batch({6, 9}));
}

TEST(Packing, UnpacksForAttentionUnlessThatSkipsHiddenKeys) {
  const GraphPtr graph = pooled_encoder(mean_pooling, "-3e38");
  EXPECT_EQ(work_of(*packed(*graph, false)), "[[1, packed_tokens], [b, s], [packed_tokens, 16]]");
  EXPECT_EQ(work_of(*packed(*graph, true)), "[[1, packed_tokens], [1, packed_tokens], [packed_tokens, 16]]");
}

// The reference heeds only the mask, and a GPU only the ranges.
TEST(Packing, RangesOfKeysSayWhatTheMaskDoes) {
  const GraphPtr changed = packed(*pooled_encoder(first_token, "-3e38"), true, {.row_multiple = 8});
  const auto attention =
      std::ranges::find_if(changed->nodes(), [](const Node& node) { return node.op.as<ops::Attention>(); });
  for (const size_t operand : {3, 4}) attention->graph->add_output(text("{}", operand), attention->inputs[operand]);
  const std::vector<Tensor> results = reference::evaluate(*changed, padded_batch({6, 9}));
  const int64_t tokens = results[1].shape().back();
  int64_t ranged = 0;
  for (int64_t query = 0; query < tokens; ++query) {
    const int64_t first = results[2].integer(2 * query);
    const int64_t end = results[2].integer(2 * query + 1);
    ranged += end >= 0 ? 1 : 0;
    for (int64_t key = 0; end >= 0 && key < tokens; ++key)
      EXPECT_EQ(results[1].number(query * tokens + key), key >= first && key < end ? 0 : -HUGE_VAL);
  }
  // Three sequences are full or padded on the right. The others hide the first token, which the pool still reads.
  EXPECT_EQ(tokens, 40);
  EXPECT_EQ(ranged, tokens - (5 + 4 + 9));
}

TEST(Packing, CountsOnlyTheRealTokens) {
  const GraphPtr changed = packed(*pooled_encoder(mean_pooling, "-3e38"), true);
  const auto bind = std::ranges::find_if(changed->nodes(), [](const Node& node) { return node.op.as<ops::Bind>(); });
  bind->graph->add_output("count", bind->inputs[0]);
  EXPECT_EQ(reference::evaluate(*changed, padded_batch({3, 9}))[1].integer(0), 9 + 1 + 5);
}

TEST(Packing, PassesOnANanInThePaddingToItsOwnSequenceAlone) {
  const GraphPtr graph = pooled_encoder(mean_pooling, "-3e38", R"(x = input("x", f32[b, s, 16]))");
  std::vector<Tensor> inputs = padded_batch({3, 9});
  inputs.push_back(random_inputs(*parse_graph(R"(x = input("x", f32[3, 9, 16])  output("y", x))"), 1)[0]);
  inputs[2].set_number((9 + 7) * 16, NAN);
  const GraphPtr changed = packed(*graph, true);
  EXPECT_EQ(work_of(*changed), "[[1, packed_tokens], [b, s], [packed_tokens, 16]]");
  expect_kept(*changed, *graph, inputs);
  EXPECT_TRUE(std::isnan(reference::evaluate(*changed, inputs)[0].number(16)));
}

TEST(Packing, KeepsAPositionBias) {
  for (const std::string mask : {"mask = add(padding, bias)", "mask = select(keys, bias, -3e38)"}) {
    const GraphPtr graph = pooled_encoder(mean_pooling, "-3e38", embedding, R"(
        table = constant(f32[2, 20])  place = iota(size=s)  row = reshape(place, shape=[1, s, 1])
        column = reshape(place, shape=[1, 1, s])  distance = sub(row, column)  by_head = gather(table, distance, axis=1)
        bias = reshape(by_head, shape=[1, 2, s, s]) )" + mask);
    const GraphPtr changed = packed(*graph, true);
    ASSERT_NE(changed, nullptr);
    expect_kept(*changed, *graph, padded_batch({6, 9}));
  }
}

TEST(Packing, LeavesPaddingThatReachesAnOutput) {
  EXPECT_EQ(packed(*pooled_encoder("y = abs(h)", "-3e38"), true), nullptr);
  EXPECT_EQ(packed(*pooled_encoder("y = reduce(h, axes=[1])", "-3e38"), true), nullptr);
  // These weights follow from the tokens themselves.
  EXPECT_EQ(packed(*pooled_encoder("w = reduce(h, axes=[2])  t = mul(h, w)  y = reduce(t, axes=[1])", "-3e38"), true),
            nullptr);
}

TEST(Packing, LeavesWhatWouldNotPay) {
  const GraphPtr graph = pooled_encoder(mean_pooling, "-3e38");
  EXPECT_EQ(packed(*graph, true, {.least_tokens = 37}), nullptr);
  EXPECT_EQ(packed(*graph, true, {.least_work = 1e6}), nullptr);
  EXPECT_EQ(packed(*graph, false, {.least_work_per_copy = 100}), nullptr);
  EXPECT_NE(packed(*graph, true, {.least_work_per_copy = 100}), nullptr);
}

}  // namespace
}  // namespace ingot::testing
