#pragma once

#include "onnx/call.hpp"
#include "onnx/model.hpp"

namespace ingot::onnx {

/// Whether the node is of no operator of Ingot's own, but of one that the user has registered.
bool is_custom(const NodeDef& node);
Values import_custom(const NodeDef& node, Call& call);

}  // namespace ingot::onnx
