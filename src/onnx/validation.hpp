#pragma once

#include "onnx/network.hpp"
#include "onnx/scope.hpp"

namespace ingot::onnx {

/// Where a model breaks the rules of its own opsets, as onnx.checker finds. The importers take every opset's spelling,
/// so such a model may well run. `imported` has the values of its graph. A node that is in `known` is not listed again.
std::vector<Problem> validate(const ModelDef& model, const Scope& imported, const std::vector<Problem>& known);

}  // namespace ingot::onnx
