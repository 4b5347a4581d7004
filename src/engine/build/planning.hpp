#pragma once

#include "engine/build/blueprint.hpp"
#include "engine/build/options.hpp"

// The steps of a build.
namespace ingot {

/// The input symbols' values for each distinct entry of `shapes`, or one likely choice if there is none.
std::vector<Bindings> hints_for(const Graph& graph, const std::vector<NamedShapes>& shapes, const Log& log);

/// A GPU's kernels suit only sizes near their own. These fill the wide gaps between the hints.
std::vector<Bindings> hints_between(const Graph& graph, std::vector<Bindings> hints);

/// Plans for each of the blueprint's hints. Logs any work that falls back on the host.
PlanSet plan_for(const Blueprint& blueprint, Compiler& compiler, const Log& log);

/// Null if there are none. Plans for the device's own target come before others that it can run.
const PlanSet* plans_for(const Blueprint& blueprint, const Device& device);
std::string explain_lack_of_plans(const Blueprint& blueprint, const Device& device);

/// Takes the place of any plans for the same target.
void put_plans(Blueprint& blueprint, PlanSet set);

}  // namespace ingot
