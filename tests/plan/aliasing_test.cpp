#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.hpp"
#include "graph/text_form.hpp"
#include "plan/planner.hpp"
#include "plan/reference_device.hpp"

namespace ingot {
namespace {

/// Of a graph that has the inputs data, slots and rows.
int64_t copies_in(std::string_view nodes) {
  const GraphPtr graph = parse_graph(text(R"(
    data = input("data", f32[8, 4])
    slots = input("slots", i32[2])
    rows = input("rows", f32[2, 4])
    {})",
                                          nodes));
  const PlanSet set = make_plans(*graph, std::vector<Bindings>(1), *open_reference_device()->make_compiler({}), {});
  return std::ranges::count_if(set.plans[0].blocks[0],
                               [](const Step& step) { return std::holds_alternative<steps::Copy>(step); });
}

TEST(Aliasing, AStateIsWrittenWhereItLies) {
  EXPECT_EQ(copies_in(R"(
    next = write(data, slots, rows)
    y = neg(next)
    done = commit(data, next)
    output("y", y)
    output("done", done))"),
            0);
}

TEST(Aliasing, ATemporaryIsWrittenWhereItLies) {
  EXPECT_EQ(copies_in(R"(
    old = neg(data)
    y = write(old, slots, rows)
    output("y", y))"),
            0);
}

TEST(Aliasing, TheCallersInputIsCopiedFirst) {
  EXPECT_EQ(copies_in(R"(
    y = write(data, slots, rows)
    output("y", y))"),
            1);
}

TEST(Aliasing, AStateWhoseOldValueIsReadLaterIsCopiedBothWays) {
  EXPECT_EQ(copies_in(R"(
    next = write(data, slots, rows)
    y = sub(next, data)
    done = commit(data, next)
    output("y", y)
    output("done", done))"),
            2);
}

}  // namespace
}  // namespace ingot
