#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "graph/graph.hpp"

// A graph is pure, so a Write gives a new value. A plan makes that in the old one's buffer if nothing else needs it.
namespace ingot {

/// The input that this result of a lowered node starts as, if its kernel only changes a part of it.
std::optional<size_t> updated_input(Value result);

/// Knows when the values of a lowered graph are last read.
class Liveness {
 public:
  explicit Liveness(const Graph& graph);

  /// Whether `node` may overwrite this input: a temporary or a state that nothing else reads, then or later.
  bool may_overwrite(const Node& node, size_t input) const;

 private:
  /// By value that has a buffer of its own, as a Reshape has not: the id of its last reader.
  std::unordered_map<Value, int> last_readers_;
  std::unordered_set<Value> states_;
};

}  // namespace ingot
