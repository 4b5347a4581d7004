#pragma once

#include <span>

#include "plan/plan.hpp"

namespace ingot {

/// One plan for each hint, which has a value for each input symbol. Those for `untuned` come last.
PlanSet make_plans(const Graph& portable, std::span<const Bindings> hints, Compiler& compiler, const Log& log,
                   std::span<const Bindings> untuned = {});

}  // namespace ingot
