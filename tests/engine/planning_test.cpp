#include "engine/build/planning.hpp"

#include <gmock/gmock.h>

namespace ingot {
namespace {

TEST(HintsBetween, FillOnlyWideGaps) {
  const std::vector<Bindings> between = hints_between(Graph(), {{{"n", 128}}, {{"n", 1}}, {{"n", 3}}, {{"n", 8}}});
  EXPECT_EQ(between, (std::vector<Bindings>{{{"n", 24}}, {{"n", 48}}}));
}

TEST(HintsBetween, KeepCommonFactorsAndConditions) {
  const std::vector<Bindings> ends = {{{"h", 224}, {"w", 224}}, {{"h", 640}, {"w", 640}}};
  Graph graph;
  EXPECT_EQ(hints_between(graph, ends), (std::vector<Bindings>{{{"h", 384}, {"w", 384}}}));
  graph.add_condition({1, Condition::Relation::at_most, floor_mod(Dim::symbol("h"), 3), "h is no multiple of 3"});
  EXPECT_THAT(hints_between(graph, ends), ::testing::IsEmpty());
}

}  // namespace
}  // namespace ingot
