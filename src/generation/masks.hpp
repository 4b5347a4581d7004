#pragma once

#include "generation/ports.hpp"

namespace ingot::generation {

/// Exporters spell a causal mask in many ways, so this evaluates the mask of an Attention node, at lengths up to
/// `context`. It returns how many of the latest keys each query sees, or 0 if that is all of them. It throws if the
/// mask does anything else.
int64_t causal_window_of(const Node& attention, const Ports& ports, int64_t context);

/// Throws unless each run writes its tokens to the places of this cache that follow the earlier ones.
void require_appending(const KvCache& cache, const Ports& ports, int64_t context);

}  // namespace ingot::generation
