#pragma once

#include <functional>

#include "graph/graph.hpp"
#include "graph/ops/sources.hpp"

// What every pass shares: facts about a finished graph, and the bookkeeping of building another from it.
namespace ingot {

/// The live nodes of a graph and who reads them.
class UseLists {
 public:
  explicit UseLists(const Graph& graph);

  /// The live nodes, in order.
  const std::vector<const Node*>& nodes() const { return nodes_; }
  /// The live nodes that read any result of `node`, in order, and once for each operand.
  const std::vector<const Node*>& readers(const Node& node) const { return readers_[node.id]; }
  bool is_output(const Node& node) const { return is_output_[node.id]; }
  /// Whether it follows from constants and weights alone.
  bool is_fixed(const Node& node) const { return is_fixed_[node.id]; }

 private:
  std::vector<const Node*> nodes_;
  std::vector<std::vector<const Node*>> readers_;
  std::vector<bool> is_output_;
  std::vector<bool> is_fixed_;
};

/// Whether `node` follows from constants alone, given the answers for the nodes before it.
bool follows_from_constants(const Node& node, const std::vector<bool>& is_fixed);

/// Builds a graph with the inputs, outputs and conditions of `source`.
class Copier {
 public:
  explicit Copier(const Graph& source);

  Graph& target() const { return *target_; }

  /// What stands for a value of the source; null if nothing does yet.
  Value operator[](Value value) const;
  Values operator[](const Values& values) const;
  void set(const Node& node, Values results) { results_[node.id] = std::move(results); }

  /// Adds `op` in place of `node`, with its origins.
  const Node& copy(const Node& node, const Op& op, Values inputs);
  const Node& copy(const Node& node) { return copy(node, node.op, (*this)[node.inputs]); }

  GraphPtr finish();

 private:
  const Graph& source_;
  std::shared_ptr<Graph> target_;
  std::vector<Values> results_;
};

/// `op`, with `change` applied to the graphs that it runs if it is a control op.
Op with_nested_graphs(const Op& op, const std::function<GraphPtr(const Graph&)>& change);

/// A copy of the graph, and of those nested in it, with another source in the place of each Weight.
GraphPtr replace_weights(const Graph& graph, const std::function<Op(const ops::Weight&)>& replacement);

/// Adds those of `more` that are new, up to a limit that keeps long chains of merges linear.
void append_origins(Origins& origins, const Origins& more);

}  // namespace ingot
