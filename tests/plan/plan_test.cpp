#include <gmock/gmock.h>

#include <random>

#include "graph/build.hpp"
#include "graph/text_form.hpp"
#include "plan/arena.hpp"
#include "plan/cost.hpp"
#include "plan/planner.hpp"
#include "plan/reference_device.hpp"
#include "plan/shapes.hpp"

namespace ingot {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using Storage = Buffer::Storage;

PlanSet plans_of(const Graph& graph, const std::vector<Bindings>& hints = {{}}) {
  return make_plans(graph, hints, *open_reference_device()->make_compiler({}), {});
}

std::vector<Storage> output_homes(const Plan& plan) {
  std::vector<Storage> homes;
  for (const int buffer : plan.outputs) homes.push_back(plan.buffers[buffer].storage);
  return homes;
}

void expect_disjoint(const std::vector<Allocation>& allocations) {
  const ArenaLayout layout = lay_out(allocations);
  int faults = 0;
  for (size_t a = 0; a < allocations.size(); ++a) {
    const int64_t end = layout.offsets[a] + allocations[a].bytes;
    if (layout.offsets[a] % arena_alignment != 0 || end > layout.bytes) ++faults;
    for (size_t b = 0; b < a; ++b) {
      const Lifetime x = allocations[a].lifetime;
      const Lifetime y = allocations[b].lifetime;
      const int64_t shared =
          std::min(end, layout.offsets[b] + allocations[b].bytes) - std::max(layout.offsets[a], layout.offsets[b]);
      if (x.first <= y.last && y.first <= x.last && shared > 0) ++faults;
    }
  }
  EXPECT_EQ(faults, 0);
}

TEST(Arena, TenantsThatMeetNeverOverlap) {
  std::mt19937 random(1);
  for (const int count : {0, 1, 2, 50, 700}) {
    for (const int longest : {3, 1000}) {
      std::vector<Allocation> allocations;
      for (int i = 0; i < count; ++i) {
        const int first = static_cast<int>(random() % 100);
        allocations.push_back(
            {static_cast<int64_t>(random() % 20 * 100), {first, first + static_cast<int>(random() % longest)}});
      }
      expect_disjoint(allocations);
    }
  }
}

TEST(Arena, SmallTenantsFillTheGapsBetweenLargeOnes) {
  const std::vector<Allocation> residual_blocks = {{4096, {0, 3}}, {1024, {1, 2}}, {1024, {2, 3}}, {4096, {3, 6}},
                                                   {1024, {4, 5}}, {1024, {5, 6}}, {4096, {6, 7}}};
  EXPECT_EQ(lay_out(residual_blocks).bytes, 4096 + 1024 + 4096);
}

TEST(Arena, ALongChainNeedsTwoPlaces) {
  std::vector<Allocation> chain;
  for (int i = 0; i < 100000; ++i) chain.push_back({1024, {i, i + 1}});
  EXPECT_EQ(lay_out(chain).bytes, 2048);
}

TEST(Arena, PoolSlotsAreSharedOnlyByBuffersThatNeverMeet) {
  std::vector<Buffer> buffers = {
      {Storage::pool, 0, 1, {0, 1}}, {Storage::pool, 0, 1, {1, 2}}, {Storage::pool, 0, 1, {2, 3}}};
  EXPECT_EQ(assign_pool_slots(buffers), 2);
  EXPECT_EQ(buffers[0].index, buffers[2].index);
  EXPECT_NE(buffers[0].index, buffers[1].index);
}

TEST(Planner, EqualNodesShareATaskInOneStretch) {
  const PlanSet set = plans_of(*parse_graph(R"(
    x = input("x", f32[n, 8])
    a = softmax(x, axis=1)
    b = softmax(a, axis=1)
    c = softmax(b, axis=1)
    output("y", c))"),
                               {{{"n", 1}}, {{"n", 64}}});
  EXPECT_EQ(set.tasks.size(), 1);
  ASSERT_EQ(set.plans.size(), 2);
  ASSERT_EQ(set.plans[1].blocks[0].size(), 1);
  EXPECT_EQ(std::get<steps::Calls>(set.plans[1].blocks[0][0]).calls.size(), 3);
}

TEST(Planner, OnlyOutputsThatAliasSomethingNeedACopy) {
  const PlanSet set = plans_of(*parse_graph(R"(
    x = input("x", f32[2, 8])
    a = softmax(x, axis=1)
    flat = reshape(a, shape=[16])
    same = reshape(x, shape=[16])
    k = constant(f32[2] {1, 2})
    output("flat", flat)
    output("a", a)
    output("same", same)
    output("k", k))"));
  const Plan& plan = set.plans[0];
  EXPECT_THAT(output_homes(plan), ElementsAre(Storage::output, Storage::output, Storage::input, Storage::constant));
  EXPECT_EQ(plan.outputs[0], plan.outputs[1]);
  EXPECT_EQ(list_work(set, plan).size(), 1);
  EXPECT_EQ(lay_out_arena(plan, buffer_sizes(plan, {})).bytes, 0);
}

TEST(Planner, WorkOnConstantsIsDoneOnceForAllPlans) {
  const PlanSet set = plans_of(*parse_graph(R"(
    x = input("x", f32[n, 8])
    w = constant(f32[4, 8])
    packed = softmax(w, axis=1)
    y = matmul(x, packed)
    output("y", y))"),
                               {{{"n", 1}}, {{"n", 64}}});
  EXPECT_EQ(set.packings.size(), 1);
  EXPECT_EQ(set.constants.size(), 2);
  const std::vector<WorkItem> work = list_work(set, set.plans[1]);
  ASSERT_EQ(work.size(), 1);
  EXPECT_THAT(work[0].task->fixed, ElementsAre(false, true));
  EXPECT_EQ(operation_of(*work[0].task), "matmul");
  EXPECT_EQ(flops_of(*work[0].task, {{"n", 3}}), 2 * 3 * 4 * 8);
  EXPECT_EQ(traffic_of(*work[0].task, {{"n", 3}}), 4 * (3 * 8 + 4 * 8 + 3 * 4));
}

TEST(Planner, PlansALongGraph) {
  Graph graph;
  Value x = graph.add_input("x", {DType::f32, {64}});
  for (int i = 0; i < 20000; ++i) x = add_op(ops::Softmax{}, {x});
  graph.add_output("y", x);
  const PlanSet set = plans_of(graph);
  EXPECT_EQ(set.tasks.size(), 1);
  EXPECT_EQ(lay_out_arena(set.plans[0], buffer_sizes(set.plans[0], {})).bytes, 512);
}

TEST(Shapes, TheNearestPlanIsNearestByRatio) {
  const std::vector<Plan> plans = {{{{"n", 1}}}, {{{"n", 8}}}, {{{"n", 128}}}};
  std::vector<size_t> chosen;
  for (const int n : {0, 2, 3, 31, 33, 5000}) chosen.push_back(nearest_plan(plans, {{"n", n}}));
  EXPECT_THAT(chosen, ElementsAre(0, 0, 1, 1, 2, 2));
}

TEST(Shapes, ADefaultHintMeetsTheConditions) {
  Graph graph;
  const Dim length = Dim::symbol("length");
  const Dim past = Dim::symbol("past");
  graph.add_input("tokens", {DType::i64, {Dim::symbol("batch"), length}});
  graph.add_input("cache", {DType::f32, {2, past}});
  graph.add_input("mask", {DType::f32, {2, Dim::symbol("total")}});
  graph.add_condition({length, Condition::Relation::at_most, 77});
  graph.add_condition({Dim::symbol("total"), Condition::Relation::equal, length + past});
  Bindings hint = {{"past", 5}};
  complete_hint(graph, hint);
  EXPECT_THAT(hint, ElementsAre(Pair("batch", 1), Pair("length", 77), Pair("past", 5), Pair("total", 82)));
}

}  // namespace
}  // namespace ingot
