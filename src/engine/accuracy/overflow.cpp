#include "engine/accuracy/overflow.hpp"

#include <algorithm>

#include "engine/accuracy/probes.hpp"
#include "passes/precision/half_safety.hpp"
#include "passes/quantization/qdq_placement.hpp"

namespace ingot {
namespace {

/// Half of FP16's range, since other inputs may go further than the samples.
constexpr float largest_safe_half = 32752;

/// The f32 tensors that become f16 if the node is narrowed.
Values narrowed_with(const Node& node) {
  Values values = node.results();
  for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
    if (!is_addend(node, operand)) values.push_back(behind_rearrangement(node.inputs[operand]));
  }
  std::erase_if(values, [](Value value) { return value.dtype() != DType::f32 || !value.type().is_tensor(); });
  return values;
}

}  // namespace

OverflowFinder::OverflowFinder(const Graph& simplified, const LayerPrecisions& precisions, int threads) {
  const UseLists use_lists(simplified);
  const std::vector<bool> is_half = choose_half_nodes(simplified, use_lists);
  for (const Node* node : use_lists.nodes()) {
    if (!is_half[node->id] || node->op.role() == Role::view || !uses_f16(precisions.of(*node))) continue;
    half_nodes_.push_back(node);
    for (const Value value : narrowed_with(*node)) largest_[value] = 0;
  }
  const auto probe = [&](const Node& node, const Values& results) {
    Values seen;
    for (const Value value : node.results()) {
      if (!largest_.contains(value)) continue;
      watched_.push_back(value);
      seen.push_back(largest_magnitude(results[value.index]));
    }
    return seen;
  };
  context_ = open_probed(simplified, probe, threads);
}

void OverflowFinder::observe(const std::vector<Tensor>& batch) {
  const std::vector<Tensor> seen = context_->run(batch);
  for (size_t probe = 0; probe < watched_.size(); ++probe) {
    float& largest = largest_.at(watched_[probe]);
    largest = std::max(largest, seen[probe].elements<float>()[0]);
  }
}

void OverflowFinder::raise_layers(LayerPrecisions& precisions, const Log& log) const {
  for (const Node* node : half_nodes_) {
    const Values values = narrowed_with(*node);
    const auto worst = std::ranges::max_element(values, {}, [&](Value value) { return largest_.at(value); });
    if (worst == values.end() || largest_.at(*worst) <= largest_safe_half) continue;
    for (const std::string& layer : node->origins) {
      if (!precisions.raised.emplace(layer, Precision::fp32).second) continue;
      log.write(Severity::info, "keeping {} in FP32: its {} reaches {:.3g} on the samples, and FP16 overflows at 65504",
                quote(layer), worst->node == node ? "result" : "input", largest_.at(*worst));
    }
  }
}

}  // namespace ingot
