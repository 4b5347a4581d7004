#pragma once

#include "passes/driver/copier.hpp"
#include "passes/fusion/demand.hpp"

namespace ingot {

/// Decides whether the kernels that want an injective node each compute it, or read it from memory.
class Recomputation {
 public:
  Recomputation(const Graph& graph, const UseLists& use_lists, const FusionRules& rules);

  /// `roots` has, for each demand, the node that its kernel stores.
  bool pays(const Node& node, std::span<const Demand> demands, std::span<const Node* const> roots) const;

 private:
  /// What a value can be computed from, without storing anything on the way.
  struct Recipe {
    double bytes_read = 0;
    int operations = 0;
  };

  void find_recipe(const Node& node);
  bool is_index_table(const Node& node, std::span<const Node* const> roots) const;
  bool costs_less_than_a_launch(const Node& node, std::span<const Demand> demands, double work) const;

  const UseLists& use_lists_;
  const FusionRules& rules_;
  // These are by node id.
  /// Whether it is injective work on constants and on the values of symbols.
  std::vector<bool> follows_from_sizes_;
  /// Whether it is too large for the cache, and made in a few steps from far less, as an outer sum is.
  std::vector<bool> is_expansion_;
  std::vector<Recipe> recipes_;
};

/// Work that is done again in less time than storing it would take.
bool is_simple(const Node& node);

}  // namespace ingot
