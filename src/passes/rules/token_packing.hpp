#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace ingot {

/// How a device packs tokens, and when that pays.
struct PackingOptions {
  /// The number of packed tokens is rounded up to a multiple of this.
  int64_t row_multiple = 1;
  /// Going by the hint, the padded batch must have this many tokens, and its products this many multiplications.
  int64_t least_tokens = 0;
  double least_work = 0;
  /// If attention must see the padded batch, its operands are copied. Each element must be worth this many.
  double least_work_per_copy = 0;
  /// Whether an attention's kernel would use ranges of keys, and so can take the packed tokens as one sequence.
  std::function<bool(const Node& attention)> skips_hidden_keys = [](const Node& /*attention*/) { return false; };
};

/// Where padding cannot reach an output, as in a pooled sentence embedding, this lays the real tokens end to end and
/// computes only those. Their number is a new symbol, for which `hint` gets a guess. It gives null for other graphs.
GraphPtr pack_tokens(const Graph& graph, const PackingOptions& options, Bindings& hint);

}  // namespace ingot
