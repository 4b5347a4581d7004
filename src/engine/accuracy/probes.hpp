#pragma once

#include "engine/runtime/context.hpp"

// How the build looks inside a graph while it runs samples: on the CPU, so that an engine does not depend on where it
// was built.
namespace ingot {

/// Makes, from a node's results in the copy, the values that are to be seen.
using Probe = std::function<Values(const Node& node, const Values& results)>;

/// A context whose first outputs are what `probe` makes of each live node that does not follow from constants, in
/// order. Each is computed beside its node, so a run needs little more memory than the graph's own.
std::unique_ptr<Context> open_probed(const Graph& graph, const Probe& probe, int threads);

/// A context for a graph that is optimised already.
std::unique_ptr<Context> open_on_cpu(const GraphPtr& portable, int threads);

/// The largest finite magnitude of a float tensor along these axes, in f32; negative if it is empty.
Value largest_magnitude(Value x, const Ints& axes);
Value largest_magnitude(Value x);

}  // namespace ingot
