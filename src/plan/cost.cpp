#include "plan/cost.hpp"

#include <algorithm>

#include "graph/ops/control.hpp"
#include "graph/ops/custom.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"

namespace ingot {
namespace {

/// An input that is only sliced or gathered from is read no further than what is picked.
Dim bytes_read(const Graph& body, Value input) {
  Dim picked;
  for (const Node& node : body.nodes()) {
    if (std::find(node.inputs.begin(), node.inputs.end(), input) == node.inputs.end()) continue;
    const bool picks = (node.op.as<ops::Gather>() || node.op.as<ops::Slice>()) && node.inputs[0] == input;
    if (!picks) return input.type().bytes();
    picked += node.types[0].bytes();
  }
  return min(picked, input.type().bytes());
}

std::string name_of(const Op& op) {
  if (const auto* custom = op.as<ops::Custom>()) return custom->full_name();
  const auto* elementwise = op.as<ops::Elementwise>();
  return elementwise ? to_string(elementwise->function) : std::string(op.name());
}

/// In place of a Fused op come those of its body.
std::vector<const Node*> working_nodes(const Graph& body) {
  std::vector<const Node*> nodes;
  for (const Node& node : body.nodes()) {
    const auto* fused = node.op.as<ops::Fused>();
    std::ranges::copy(fused != nullptr ? working_nodes(*fused->body) : std::vector{&node}, std::back_inserter(nodes));
  }
  return nodes;
}

}  // namespace

double flops_of(const Task& task, const Bindings& bindings) {
  const auto* fused = task.op.as<ops::Fused>();
  if (fused == nullptr) return static_cast<double>(task.op.flops(task.inputs, task.results).evaluate(bindings));
  double flops = 0;
  for (const Node* node : working_nodes(*fused->body)) {
    Types inputs;
    for (const Value input : node->inputs) inputs.push_back(input.type());
    flops += static_cast<double>(node->op.flops(inputs, node->types).evaluate(bindings));
  }
  return flops;
}

int64_t traffic_of(const Task& task, const Bindings& bindings) {
  const auto* fused = task.op.as<ops::Fused>();
  int64_t bytes = 0;
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    bytes += (fused ? bytes_read(*fused->body, fused->body->inputs()[i]) : task.inputs[i].bytes()).evaluate(bindings);
  }
  for (const Type& type : task.results) bytes += type.bytes().evaluate(bindings);
  return bytes;
}

std::string operation_of(const Task& task) {
  const auto* fused = task.op.as<ops::Fused>();
  if (fused == nullptr) return name_of(task.op);
  std::vector<std::string> names;
  for (const Node* node : working_nodes(*fused->body)) {
    const bool is_free =
        node->op.role() == Role::source || node->op.as<ops::Reshape>() || node->op.as<ops::Broadcast>();
    if (is_free || std::find(names.begin(), names.end(), name_of(node->op)) != names.end()) continue;
    names.push_back(name_of(node->op));
  }
  return names.empty() ? "copy" : join(names, " + ");
}

}  // namespace ingot
