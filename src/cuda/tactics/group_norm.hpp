#pragma once

#include "graph/graph.hpp"

namespace ingot::cuda {

/// Whether the node is a group norm or an instance norm of channels-last images that `propose_group_norm` takes.
bool has_group_norm_kernel(const Node& node);

}  // namespace ingot::cuda
