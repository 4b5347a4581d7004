#pragma once

#include "cuda/toolchain/architecture.hpp"
#include "graph/graph.hpp"

// A gated layer, such as SwiGLU, combines two products of one input element by element. One kernel then computes both,
// and stores only their combination. These are the two rules for `pair_up_sharing_inputs`.
namespace ingot::cuda {

bool may_be_gated(const Graph& first, const Graph& second, Value input, const Architecture& architecture,
                  const Bindings& hint);

/// Whether the two products of a pair have the same A.
bool multiply_one_input(const Graph& pair);

}  // namespace ingot::cuda
