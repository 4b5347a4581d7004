#pragma once

#include <span>

#include "passes/precision/widening.hpp"
#include "plan/plan.hpp"

namespace ingot {

/// One plan for each hint, which has a value for each input symbol. Those for `untuned` come last.
/// The work of the `narrowed` layers reports when it overflows f16.
PlanSet make_plans(const Graph& portable, std::span<const Bindings> hints, Compiler& compiler, const Log& log,
                   std::span<const Bindings> untuned = {}, const Layers& narrowed = {}, Tuning tuning = Tuning::quick);

}  // namespace ingot
