#pragma once

#include "graph/graph.hpp"

namespace ingot::testing {

/// A valid graph of a few dozen nodes, the same for the same seed on every machine. It mixes single ops with the
/// spellings that exporters write, and may have symbolic sizes, each of which must be at least 1. Its values stay near
/// unit size and nothing in it jumps, so rounding errors stay small.
GraphPtr random_graph(uint64_t seed);

/// The same, but a chain of layers that each work out new sizes from a free length.
GraphPtr random_deep_graph(uint64_t seed, int layers);

}  // namespace ingot::testing
