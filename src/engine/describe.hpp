#pragma once

#include "engine/build/blueprint.hpp"
#include "engine/description.hpp"

namespace ingot {

KernelDescription describe_kernel(const WorkItem& item, const Bindings& bindings);

/// Those that run at these input symbols. Symbols that depend on data take the plan's guesses.
std::vector<KernelDescription> describe_kernels(const PlanSet& set, const Plan& plan, Bindings bindings);

EngineDescription describe_blueprint(const Blueprint& blueprint);

}  // namespace ingot
