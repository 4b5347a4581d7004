#pragma once

#include <functional>
#include <limits>
#include <span>
#include <string_view>

#include "graph/graph.hpp"

// Rules propose, and one driver edits. The driver copies a graph node by node, and offers each copy to the rules. So a
// rule sees inputs that are already rewritten, builds its replacement with graph/build.hpp, and never rewires anything.
namespace ingot {

/// What a rule may ask about the rest of the graph.
class Uses {
 public:
  virtual ~Uses() = default;
  /// How many node inputs and graph outputs read `value`. It may decide whether a rewrite pays, never if it is right.
  virtual int count(Value value) const = 0;
  /// Whether `value` follows from constants alone, so that work on it costs nothing at run time.
  virtual bool is_fixed(Value value) const = 0;
};

struct Rule {
  std::string_view name;
  /// Returns one value for each of the node's results, of the same types, or none to decline.
  std::function<Values(const Node& node, const Uses& uses)> propose;
};

/// A rule for nodes with one result. `propose` returns null to decline.
Rule rule(std::string_view name, std::function<Value(Value result, const Uses& uses)> propose);

/// Counts rewrites across calls and stops them at a limit, so that the one which breaks a model can be bisected.
struct Tally {
  int64_t limit = std::numeric_limits<int64_t>::max();
  int64_t done = 0;
  /// The rule and the node of the rewrite that reached the limit.
  std::string last;
};

/// Applies the rules until none proposes anything, in nested graphs too. Nodes that were dead are dropped, but those
/// that the last rewrites replaced are left, dead, for the next pass to skip.
GraphPtr rewrite(const Graph& graph, std::span<const Rule> rules, Tally& tally);
GraphPtr rewrite(const Graph& graph, std::span<const Rule> rules);

/// New nodes have the origins of the node that they replace. A rule that also swallows `earlier` calls this first.
void merge_origins(Value earlier, Value replaced);
void merge_origins(const Values& earlier, Value replaced);

}  // namespace ingot
