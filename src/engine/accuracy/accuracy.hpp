#pragma once

#include "engine/blueprint.hpp"
#include "engine/options.hpp"
#include "passes/constants.hpp"

namespace ingot {

/// Gives the blueprint its portable graph and its calibration cache: `optimize`, steered by pins, ranges and samples.
void optimize_accurately(const Graph& imported, const BuildOptions& options, Folding folding, Blueprint& blueprint,
                         const Log& log);

}  // namespace ingot
