#include "onnx/node_order.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ingot::onnx {
namespace {

/// For each node, the nodes that make what it reads.
std::vector<std::vector<size_t>> producers_of_nodes(const GraphDef& graph) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) producers.emplace(name, i);
  }
  producers.erase("");
  std::vector<std::vector<size_t>> lists(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for_each_name_read(graph.nodes[i], [&](const std::string& name) {
      if (const auto found = producers.find(name); found != producers.end()) lists[i].push_back(found->second);
    });
  }
  return lists;
}

/// A depth-first search, which moves a node only as far forward as its first reader.
std::vector<size_t> order_of_nodes(const GraphDef& graph) {
  std::vector<std::vector<size_t>> waits_for = producers_of_nodes(graph);
  std::vector<bool> seen(graph.nodes.size());
  std::vector<size_t> order;
  std::vector<size_t> path;
  const auto enter = [&](size_t node) {
    if (!seen[node]) path.push_back(node);
    seen[node] = true;
  };
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      std::vector<size_t>& producers = waits_for[path.back()];
      if (producers.empty()) {
        order.push_back(path.back());
        path.pop_back();
      } else {
        enter(producers.back());
        producers.pop_back();
      }
    }
  }
  return order;
}

void for_each_outer_name(const GraphDef& graph, const std::function<void(const std::string&)>& visit) {
  std::unordered_set<std::string_view> own;
  for (const ValueDef& input : graph.inputs) own.insert(input.name);
  for (const NamedTensor& weight : graph.initializers) own.insert(weight.name);
  for (const NodeDef& node : graph.nodes) own.insert(node.outputs.begin(), node.outputs.end());
  const auto visit_outer = [&](const std::string& name) {
    if (!own.contains(name)) visit(name);
  };
  for (const NodeDef& node : graph.nodes) for_each_name_read(node, visit_outer);
  for (const ValueDef& output : graph.outputs) visit_outer(output.name);
}

}  // namespace

void for_each_name_read(const NodeDef& node, const std::function<void(const std::string&)>& visit) {
  std::ranges::for_each(node.inputs, visit);
  for (const auto& [name, value] : node.attributes) {
    if (const auto* body = std::get_if<std::shared_ptr<const GraphDef>>(&value)) for_each_outer_name(**body, visit);
  }
}

std::optional<GraphDef> topologically_sorted(const GraphDef& graph) {
  std::optional<GraphDef> sorted;
  const auto copy = [&]() -> GraphDef& { return sorted ? *sorted : sorted.emplace(graph); };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const auto& [name, value] : graph.nodes[i].attributes) {
      const auto* body = std::get_if<std::shared_ptr<const GraphDef>>(&value);
      std::optional<GraphDef> inner = body ? topologically_sorted(**body) : std::nullopt;
      if (inner) copy().nodes[i].attributes[name] = std::make_shared<const GraphDef>(std::move(*inner));
    }
  }
  const std::vector<size_t> order = order_of_nodes(graph);
  if (std::ranges::is_sorted(order)) return sorted;
  std::vector<NodeDef> nodes;
  for (const size_t position : order) nodes.push_back(std::move(copy().nodes[position]));
  copy().nodes = std::move(nodes);
  return sorted;
}

}  // namespace ingot::onnx
