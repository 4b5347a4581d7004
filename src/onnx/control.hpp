#pragma once

#include <functional>

#include "onnx/call.hpp"

// Builds the core's If and Loop, finding which sizes vary. Values may be sequences and optionals.
namespace ingot::onnx {

/// Adds one branch to the scope's graph and returns its results.
using Branch = std::function<Values(Scope& scope)>;

/// A branch may be added more than once. If the condition is known, the other is never looked at.
/// Throws RanksDiffer, which the Scope that is adding the node catches.
Values choose(Call& in, Value condition, const Branch& if_true, const Branch& if_false);

/// Adds a loop's body to the scope's graph. Returns whether to go on, the next state, and then any tensors to stack.
using Body = std::function<Values(Scope& scope, Value trip, const Values& state)>;

/// Returns the last state, then the stacks, each with a new first axis. The body is added again each time that it turns
/// out to change a size. `most_trips` and `start` may be null.
Values loop(Call& in, Value most_trips, Value start, const Values& state, const Body& body);

/// Returns the next state, and then any tensors to stack.
using Step = Body;

/// A loop that runs `trips` times.
Values repeat(Call& in, const Dim& trips, const Values& state, const Step& step);

}  // namespace ingot::onnx
