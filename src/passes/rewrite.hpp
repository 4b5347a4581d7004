#pragma once

#include <functional>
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
  /// How many node inputs and graph outputs read `value`.
  virtual int count(Value value) const = 0;
};

struct Rule {
  std::string_view name;
  /// Returns one value for each of the node's results, of the same types, or none to decline.
  std::function<Values(const Node& node, const Uses& uses)> propose;
};

/// Applies the rules until none proposes anything, in nested graphs too, and drops dead nodes.
GraphPtr rewrite(const Graph& graph, std::span<const Rule> rules);

}  // namespace ingot
