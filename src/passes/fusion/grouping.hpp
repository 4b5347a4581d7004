#pragma once

#include "passes/driver/copier.hpp"
#include "passes/fusion/fusion.hpp"

// The deciding half of fusion: which nodes each kernel computes.
namespace ingot {

/// Bounds on one body, which keep generated kernels quick to compile and their arguments few. A node that a whole
/// vector shares counts as one element of it.
inline constexpr int most_body_nodes = 160;
inline constexpr int most_body_inputs = 32;

struct Group {
  /// The node whose results the kernel stores.
  const Node* root = nullptr;
  const Node* anchor = nullptr;
  /// In order, the root last. The views between the anchor and its `bases` are not listed.
  std::vector<const Node*> members;
  /// By operand of the anchor: the value in memory that it, or each of its parts, is a view of. None if it may be
  /// computed.
  std::vector<Values> bases;
};

struct Grouping {
  std::vector<Group> groups;
  /// By node id: whether its results are in memory, because it is a group's root or stays outside all groups.
  std::vector<bool> is_stored;
  /// By node id: the group that it is the root of, or -1.
  std::vector<int> group_at;
};

Grouping group_nodes(const Graph& graph, const UseLists& use_lists, const FusionRules& rules);

/// Whether this is a constant that a body holds, instead of reading it from memory.
bool is_literal(Value value);

}  // namespace ingot
