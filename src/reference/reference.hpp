#pragma once

#include <vector>

#include "graph/graph.hpp"

// One plain implementation of each core op: the oracle for tests, the constant folder, and the last resort of every
// device. Inside a Fused body, narrow floats are carried as f32, and rounded by casts and at the end, as on a GPU.
namespace ingot::reference {

/// Symbols that the op binds are added to `bindings`; all others that it mentions must be there.
std::vector<Tensor> evaluate(const Op& op, const std::vector<Tensor>& inputs, Bindings& bindings);

/// The body of a Fused op. With `checks_overflow`, rounding a number that is too large for f16 throws OverflowError.
std::vector<Tensor> evaluate_body(const Graph& body, const std::vector<Tensor>& inputs, const Bindings& bindings,
                                  bool checks_overflow);

/// Binds the symbols in the graph's inputs from the shapes of `inputs`, and checks its conditions.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs, Bindings bindings = {});

}  // namespace ingot::reference
