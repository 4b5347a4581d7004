#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace ingot {

/// Whether one kernel can compute two bodies, the first of which gives the second its `input`.
using ChainRule = std::function<bool(const Graph& first, const Graph& second, Value input)>;

/// In a fused graph, merges each Fused op into its only reader wherever the rule allows. Such a body may have several
/// anchors.
GraphPtr chain(const Graph& fused, const ChainRule& can_chain);

/// Does the same for every reader, so each computes the Fused op again. It stays only if something else still reads it.
GraphPtr chain_recomputing(const Graph& fused, const ChainRule& can_chain);

/// Does as `chain`, but an operand of both becomes one input, and the body that results must be accepted too.
GraphPtr chain_sharing_inputs(const Graph& fused, const ChainRule& can_chain,
                              const std::function<bool(const Graph&)>& accepts);

/// Does as `chain` for a Fused op that has further readers, with the first of them. The body has both their results.
GraphPtr chain_keeping_both(const Graph& fused, const ChainRule& can_chain);

/// Does as `chain_keeping_both`, but the body holds the two Fused ops themselves, so that it can still run as two
/// kernels.
GraphPtr pair_up(const Graph& fused, const ChainRule& can_chain);

/// Does as `chain_sharing_inputs`, but the body holds the two Fused ops themselves.
GraphPtr pair_up_sharing_inputs(const Graph& fused, const ChainRule& can_chain,
                                const std::function<bool(const Graph&)>& accepts);

}  // namespace ingot
