#pragma once

#include "engine/build/blueprint.hpp"
#include "engine/build/options.hpp"
#include "passes/rules/constants.hpp"

namespace ingot {

/// Gives the blueprint its portable graph and its calibration cache: `optimize`, steered by pins, ranges and samples.
void optimize_accurately(const Graph& imported, const BuildOptions& options, Folding folding, Blueprint& blueprint,
                         const Log& log);

}  // namespace ingot
