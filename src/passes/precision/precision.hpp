#pragma once

#include <functional>

#include "graph/graph.hpp"

// All keep the types of inputs and outputs, and leave casts of constants for `fold_constants`.
namespace ingot {

/// Says which nodes may change. If it is empty, all may.
using NodeFilter = std::function<bool(const Node&)>;

/// Moves f32 work to f16, except where that is known to be unsafe: see passes/precision/half_safety.hpp.
GraphPtr narrow_to_f16(const Graph& graph, const NodeFilter& filter = {});

/// The same work to bf16: what is too large for f16 would lose too many digits.
GraphPtr narrow_to_bf16(const Graph& graph, const NodeFilter& filter = {});

/// Moves f16 and bf16 work to f32. A cast that is there only to round, with no 16-bit work after it, stays.
GraphPtr widen_to_f32(const Graph& graph, const NodeFilter& filter = {});

}  // namespace ingot
