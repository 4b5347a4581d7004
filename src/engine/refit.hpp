#pragma once

#include "engine/build/blueprint.hpp"

// What a build and a refit do about weights before any device is involved.
namespace ingot {

/// Makes constants of the weights in the blueprint's `constant_digests`, and adds there those of `imported` that are
/// no longer used.
void settle_weights(const Graph& imported, Blueprint& blueprint);

/// Throws, naming some that there are, if there is no such one.
const ops::Weight& find_weight(const Weights& weights, const std::string& name);

/// Copies of the `given` tensors, in the types of the weights that they replace. Throws if one does not fit. A tensor
/// that cannot be refitted is passed over if it is unchanged or unused.
NamedTensors checked_copies(const NamedTensors& given, const Weights& weights, const ConstantDigests& constants);

}  // namespace ingot
