#include "onnxruntime/capability.hpp"

#include <algorithm>
#include <set>

namespace ingot::integrations::ort {
namespace {

bool has_value(Network& network, const OrtValueInfo* value) {
  const ingot_value* found = nullptr;
  return ingot_network_find(network.handle(), name_of(value).c_str(), &found) == INGOT_OK;
}

/// Given no inputs, an operator that Ingot has is invalid, and any other is unsupported.
bool lacks_operator(const OrtNode* node) {
  try {
    Network().add(Node(get(api->Node_GetOperatorType, node)).opset(get(api->Node_GetDomain, node), 0), {}, 1);
    return false;
  } catch (const Error& error) {
    return error.status() == INGOT_ERROR_UNSUPPORTED;
  }
}

std::string full_type(const OrtNode* node) {
  return text(get(api->Node_GetDomain, node), '.', get(api->Node_GetOperatorType, node));
}

/// A Squeeze that names no axes drops each size that is 1 in a run, but an engine's outputs have one rank.
bool has_varying_rank(const OrtNode* node, Network& network) {
  if (full_type(node) != ".Squeeze" || operands_of(node).size() > 1) return false;
  if (get(api->Node_GetNumAttributes, node) > 0) return false;
  return std::ranges::count(network.find(name_of(inputs_of(node).front())).shape(), INGOT_DYNAMIC) > 0;
}

/// Starts with every node, and gives up nodes until all the partitions can be imported.
class CapabilitySearch {
 public:
  explicit CapabilitySearch(const OrtGraph* graph) : graph_(graph), nodes_(nodes_of(graph)) {
    for (const OrtNode* node : nodes_) {
      const char* owner = get(api->Node_GetEpName, node);
      if (!owner || *owner == 0) taken_.insert(node);
      for (const OrtValueInfo* result : results_of(node)) producers_[result] = node;
    }
  }

  Capability run() && {
    do {
      capability_ = {split()};
    } while (!std::ranges::all_of(capability_.partitions, [&](const Partition& each) { return accepts(each); }));
    if (!left_.empty()) capability_.report = report();
    return std::move(capability_);
  }

 private:
  /// A node's stage is the most times that a path to it leaves Ingot's nodes. So no path leaves a stage and returns.
  std::map<const OrtNode*, size_t> find_stages() const {
    std::map<const OrtNode*, size_t> stages;
    for (const OrtNode* node : nodes_) {
      size_t& stage = stages[node];
      for (const OrtValueInfo* operand : operands_of(node)) {
        const OrtNode* producer = producer_of(operand);
        if (producer) stage = std::max(stage, stages[producer] + (taken_.contains(producer) && !taken_.contains(node)));
      }
    }
    return stages;
  }

  std::vector<Partition> split() const {
    std::map<const OrtNode*, size_t> stages = find_stages();
    const Values outputs = list(api->Graph_GetNumOutputs, api->Graph_GetOutputs, graph_);
    std::set<const OrtValueInfo*> crossing(outputs.begin(), outputs.end());
    for (const OrtNode* node : nodes_) {
      for (const OrtValueInfo* operand : operands_of(node)) {
        if (!taken_.contains(node) || stages[producer_of(operand)] != stages[node]) crossing.insert(operand);
      }
    }
    std::vector<Partition> partitions;
    for (const OrtNode* node : nodes_) {
      if (!taken_.contains(node)) continue;
      partitions.resize(std::max(partitions.size(), stages[node] + 1), {graph_});
      Partition& partition = partitions[stages[node]];
      partition.nodes.push_back(node);
      std::ranges::copy_if(results_of(node), std::back_inserter(partition.outputs),
                           [&](const OrtValueInfo* result) { return crossing.contains(result); });
    }
    std::erase_if(partitions, [](const Partition& partition) { return partition.nodes.empty(); });
    return partitions;
  }

  /// If it does not, it has given up at least one node.
  bool accepts(const Partition& partition) {
    const size_t before = left_.size();
    check_boundary(partition);
    if (left_.size() == before) check_import(partition);
    return left_.size() == before;
  }

  void check_boundary(const Partition& partition) {
    std::set<const OrtValueInfo*> inside;
    for (const OrtNode* node : partition.nodes) {
      for (const OrtValueInfo* operand : operands_of(node)) {
        if (inside.contains(operand) || is_constant(operand) || input_type_of(operand, capability_.ranks)) continue;
        give_up(node, text("its input ", quote(name_of(operand)), " is not a tensor of numbers with a known rank"));
      }
      if (taken_.contains(node)) std::ranges::copy(results_of(node), std::inserter(inside, inside.end()));
    }
    for (const OrtValueInfo* output : partition.outputs) {
      const std::optional<TensorType> type = type_of(output);
      if (type && type->element != INGOT_STRING) continue;
      give_up(producer_of(output), text("its output ", quote(name_of(output)), " is not a tensor of numbers"));
    }
  }

  void check_import(const Partition& partition) {
    const size_t before = left_.size();
    ParsedPartition parsed = parse(partition, capability_.ranks);
    const auto is_imported = [&](const OrtValueInfo* value) { return has_value(parsed.network, value); };
    const auto is_ready = [&](const OrtValueInfo* value) { return !producer_of(value) || is_imported(value); };
    for (const OrtNode* node : partition.nodes) {
      if (parsed.problems.empty() || std::ranges::all_of(results_of(node), is_imported)) {
        if (has_varying_rank(node, parsed.network)) give_up(node, "its result's rank may differ from run to run");
      } else if (std::ranges::all_of(operands_of(node), is_ready)) {
        lacks_operator(node) ? give_up_all_like(node) : give_up(node, "");
      }
    }
    if (!parsed.problems.empty() && left_.size() == before) {
      for (const OrtNode* node : partition.nodes) give_up(node, "");
    }
    std::ranges::move(parsed.problems, std::back_inserter(reasons_));
  }

  /// This spares an import for each of the others.
  void give_up_all_like(const OrtNode* example) {
    for (const OrtNode* node : nodes_) {
      if (full_type(node) == full_type(example)) give_up(node, "");
    }
  }

  /// The reason is empty if the import has given one.
  void give_up(const OrtNode* node, const std::string& reason) {
    if (taken_.erase(node) == 0) return;
    left_.push_back(node);
    if (!reason.empty()) reasons_.push_back(text(describe(node), ": ", reason));
  }

  const OrtNode* producer_of(const OrtValueInfo* value) const {
    const auto found = producers_.find(value);
    return found == producers_.end() ? nullptr : found->second;
  }

  std::string report() const {
    constexpr size_t most_reasons = 20;
    std::map<std::string, size_t> counts;
    for (const OrtNode* node : left_) ++counts[get(api->Node_GetOperatorType, node)];
    std::string lines = text(left_.size(), " of ", nodes_.size(), " nodes stay with onnxruntime:");
    for (const auto& [type, count] : counts) lines += text(lines.ends_with(':') ? " " : ", ", count, ' ', type);
    std::set<std::string> listed;
    for (const std::string& reason : reasons_) {
      if (listed.size() < most_reasons && listed.insert(reason).second) lines += "\n  " + reason;
    }
    return lines;
  }

  const OrtGraph* graph_;
  Nodes nodes_;
  std::map<const OrtValueInfo*, const OrtNode*> producers_;
  std::set<const OrtNode*> taken_;
  Nodes left_;
  std::vector<std::string> reasons_;
  Capability capability_;
};

}  // namespace

Capability find_capability(const OrtGraph* graph) { return CapabilitySearch(graph).run(); }

}  // namespace ingot::integrations::ort
