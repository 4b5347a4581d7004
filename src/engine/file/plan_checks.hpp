#pragma once

#include "plan/plan.hpp"

namespace ingot {

/// Throws unless every number in the plans stands for something that is there, and every task suits its op. What
/// the steps and kernels then do is taken on trust.
void require_consistent(const PlanSet& set, const Graph& portable);

}  // namespace ingot
