#include "onnxruntime/partition.hpp"

#include <set>
#include <utility>

#include "common/descriptions.hpp"
#include "onnxruntime/digest.hpp"
#include "onnxruntime/onnx_writer.hpp"

namespace ingot::integrations::ort {
namespace {

/// A message holds at most 2 GiB and is copied several times, so weights past this go to the network directly.
constexpr size_t most_embedded_bytes = 64 << 20;
/// A tensor this small may hold sizes or axes, and so always stays in the message.
constexpr size_t largest_shape_bytes = 1024;

class PartitionParser {
 public:
  explicit PartitionParser(const Ranks& ranks) : ranks_(ranks) {}

  void add_node(const OrtNode* node) {
    try {
      for (const OrtValueInfo* operand : operands_of(node)) {
        if (!defined_.contains(operand)) is_constant(operand) ? add_weight(operand) : add_input(operand);
        defined_.insert(operand);
      }
      graph_.nodes.push_back(node_message(node));
    } catch (const Error& error) {
      parsed_.problems.push_back(text(describe(node), ": ", error.what()));
    }
    for (const OrtValueInfo* result : results_of(node)) defined_.insert(result);
  }

  void add_output(const OrtValueInfo* output) { graph_.outputs.push_back(value_message(name_of(output))); }

  ParsedPartition finish(const OrtGraph* source) && {
    const std::string model = model_message(std::exchange(graph_, {}), source);
    parsed_.digest = digest_of(weight_digests_ + digest_of(model));
    try {
      parsed_.network.parse_memory(model.data(), model.size());
    } catch (const Error& error) {
      // A node that could not be written explains why its readers fail.
      if (parsed_.problems.empty()) parsed_.problems = problems_of(parsed_.network);
      if (parsed_.problems.empty()) parsed_.problems = {error.what()};
    }
    return std::move(parsed_);
  }

 private:
  void add_input(const OrtValueInfo* input) {
    graph_.inputs.push_back(value_message(name_of(input), input_type_of(input, ranks_)));
  }

  void add_weight(const OrtValueInfo* weight) {
    const std::string name = name_of(weight);
    const OrtValue* tensor = get(api->ValueInfo_GetInitializerValue, weight);
    const TensorView view = view_of(tensor);
    const size_t bytes = get(api->GetTensorSizeInBytes, tensor);
    if (bytes <= largest_shape_bytes || embedded_bytes_ + bytes <= most_embedded_bytes) {
      embedded_bytes_ += bytes;
      return graph_.initializers.push_back(tensor_message(name, tensor));
    }
    // The model lists it as an input, and the network then takes its own constant of that name.
    parsed_.network.add_constant(Tensor::wrap(view.element, view.shape, view.data), name);
    graph_.inputs.push_back(value_message(name, TensorType{view.element, view.shape}));
    weight_digests_ += digest_of({static_cast<const char*>(view.data), bytes});
  }

  const Ranks& ranks_;
  ParsedPartition parsed_;
  GraphMessages graph_;
  std::set<const OrtValueInfo*> defined_;
  size_t embedded_bytes_ = 0;
  std::string weight_digests_;
};

}  // namespace

std::optional<TensorType> input_type_of(const OrtValueInfo* value, const Ranks& ranks) {
  std::optional<TensorType> type = type_of(value);
  if (!type || type->element == INGOT_STRING || !ingot_dtype_name(type->element)) return std::nullopt;
  if (type->shape) return type;
  const auto rank = ranks.find(name_of(value));
  if (rank == ranks.end()) return std::nullopt;
  return TensorType{type->element, Shape(rank->second, INGOT_DYNAMIC), std::vector<std::string>(rank->second)};
}

ParsedPartition parse(const Partition& partition, Ranks& ranks) {
  PartitionParser parser(ranks);
  for (const OrtNode* node : partition.nodes) parser.add_node(node);
  for (const OrtValueInfo* output : partition.outputs) parser.add_output(output);
  ParsedPartition parsed = std::move(parser).finish(partition.graph);
  for (const Value& output : parsed.network.outputs()) ranks[output.name()] = output.shape().size();
  return parsed;
}

}  // namespace ingot::integrations::ort
