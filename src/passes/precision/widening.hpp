#pragma once

#include <set>
#include <string>

#include "graph/graph.hpp"

// Mends a graph whose f16 work has overflowed in a run.
namespace ingot {

/// Names, as in Origins.
using Layers = std::set<std::string>;

/// The layers that compute an f16 tensor.
Layers layers_in_f16(const Graph& graph);

struct Widened {
  GraphPtr graph;
  /// The layers whose work was in f16. If there are none, nothing has been gained.
  Layers layers;
};

/// Moves the layers that `overflowed` to f32, and the work that their large values flow into, up to whatever bounds
/// them, such as a norm. A matrix op's weights may well shrink them, so they are followed through only `depth` of
/// those.
Widened widen_from(const Graph& graph, const Layers& overflowed, int depth);

}  // namespace ingot
