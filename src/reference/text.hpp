#pragma once

#include "graph/ops/host.hpp"

namespace ingot::reference {

/// Binds the op's fresh size, if it has one.
std::vector<Tensor> run_text(const ops::Text& op, const std::vector<Tensor>& inputs, Bindings& bindings);

}  // namespace ingot::reference
