#pragma once

#include <functional>

#include "onnx/call.hpp"

namespace ingot::onnx {

/// Makes a value from outside a loop usable inside it.
using Capture = std::function<Value(Value outer)>;

/// Returns the next state, with the same types, and then any values to stack.
using Step = std::function<Values(Value trip, const Values& state, const Capture& capture)>;

/// A Loop that runs `trips` times. Returns the last state, then the stacks, each with a new first axis.
Values repeat(Call& in, const Dim& trips, const Values& state, const Step& step);

}  // namespace ingot::onnx
