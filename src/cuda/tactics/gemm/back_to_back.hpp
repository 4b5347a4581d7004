#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"

namespace ingot::cuda {

/// Whether a narrow GEMM can take the result of the one before it while that is still on the chip. It pays where the
/// result is too large to wait in the L2 cache. This is the rule for `pair_up`.
bool can_run_back_to_back(const Graph& first, const Graph& second, Value input, const Architecture& architecture,
                          const Bindings& hint);

}  // namespace ingot::cuda
