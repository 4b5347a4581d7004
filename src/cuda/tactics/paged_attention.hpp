#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"

namespace ingot::cuda {

/// Whether the kernel takes this PagedAttention node. Any other is replaced by its definition.
bool has_paged_attention_kernel(const Node& attention, const Architecture& architecture);

}  // namespace ingot::cuda
