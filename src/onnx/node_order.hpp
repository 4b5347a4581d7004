#pragma once

#include <functional>

#include "onnx/model.hpp"

namespace ingot::onnx {

/// Visits a node's inputs, and every name that its nested graphs read.
void for_each_name_read(const NodeDef& node, const std::function<void(const std::string&)>& visit);

/// The graph with each node after those that it reads, in nested graphs too. Nothing if that is so already.
/// ONNX asks for this order, but tools that edit a model often append their nodes. Nodes in a cycle stay out of order.
std::optional<GraphDef> topologically_sorted(const GraphDef& graph);

}  // namespace ingot::onnx
