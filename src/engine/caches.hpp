#pragma once

#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace ingot {

/// An output that is an input with a few rows added or replaced, as a key-value cache is. Whatever their shapes, the
/// input is a dense [outer, before, inner], and the output is a dense [outer, after, inner].
struct KvCache {
  size_t input = 0;
  size_t output = 0;
  /// The Concat or the Write, which may have another float type than the input and the output.
  Value updated;
  Dim outer;
  Dim before;
  Dim after;
  Dim inner;

  /// The rows of a buffer in which it is updated in place. One that grows has some to spare.
  Dim capacity() const;
};

/// Those of the graph's inputs that nothing reads but the update.
std::vector<KvCache> find_caches(const Graph& graph);

/// A graph in which each cache's input is a state of [outer, capacity, inner], and its output is empty. It keeps the
/// symbols of the old inputs, so it runs with the bindings of the old graph.
GraphPtr with_caches_in_place(const Graph& graph, std::span<const KvCache> caches);

}  // namespace ingot
