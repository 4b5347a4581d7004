#pragma once

#include "plan/plan.hpp"

namespace ingot::cuda {

/// Gives random inputs, in which operands such as slots, pages and experts are what the task's anchor allows.
std::vector<Tensor> trial_inputs(const Task& task);

/// Gives the one of a body's inputs that this value is a view of.
const Tensor& input_behind(Value value, const std::vector<Tensor>& inputs);

}  // namespace ingot::cuda
