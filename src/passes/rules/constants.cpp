#include "passes/rules/constants.hpp"

#include <algorithm>
#include <map>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/threads.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/weights.hpp"
#include "passes/driver/copier.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"
#include "reference/reference.hpp"

namespace ingot {
namespace {

/// A result of this size may always be stored.
constexpr int64_t small_bytes = 8192;
/// Rules need to see the elements of scalars, indices and per-channel vectors. Anything larger is a weight.
constexpr int64_t moderate_bytes = 262144;
/// Each holds the half-way copies of one weight.
constexpr int most_folding_threads = 8;
constexpr size_t folding_batch = 64;
/// Longer recipes may be parts of one another, and would then repeat their work.
constexpr size_t longest_recipe = 32;

using Known = std::unordered_map<Value, Tensor>;

/// As a double, since a broadcast may be too large for an integer.
double total_bytes(const Types& types) {
  double total = 0;
  for (const Type& type : types) {
    double bytes = bits_of(type.dtype) / 8.0;
    for (const Dim& size : type.shape) bytes *= static_cast<double>(size.constant());
    total += bytes;
  }
  return total;
}

bool is_plain_data(const Type& type) { return type.is_tensor() && type.dtype != DType::string; }

/// Of a node that follows from constants alone.
bool is_worth_folding(const Node& node) {
  if (node.op.as<ops::Weight>()) return false;
  Types inputs;
  for (const Value input : node.inputs) inputs.push_back(input.type());
  if (!std::ranges::all_of(node.types, is_plain_data) || !std::ranges::all_of(inputs, is_plain_data)) return false;
  // Weights are stored at the engine's precision, even if that is wider.
  if (node.op.as<ops::Cast>() && is_float(inputs[0].dtype) && bits_of(inputs[0].dtype) >= 16) return true;
  // No kernel reads a type that is narrower than a byte, so the host would convert it in every run.
  if (node.op.as<ops::Cast>() && bits_of(inputs[0].dtype) < 8) return true;
  return total_bytes(node.types) <= std::max<double>(small_bytes, total_bytes(inputs));
}

std::vector<Tensor> evaluate_node(const Node& node, const std::function<Tensor(Value)>& elements_of) {
  if (const auto* weight = node.op.as<ops::Weight>()) {
    return {weight->has_value() ? weight->value : Tensor(weight->type.dtype, evaluate(weight->type.shape, {}))};
  }
  std::vector<Tensor> inputs;
  for (const Value input : node.inputs) inputs.push_back(elements_of(input));
  Bindings none;
  return reference::evaluate(node.op, inputs, none);
}

/// By id: the nodes that lie between `known` and `value`, or more than `most` of them.
std::map<int, const Node*> nodes_between(const Known& known, Value value, size_t most = SIZE_MAX) {
  std::map<int, const Node*> needed;
  for (Values pending = {value}; !pending.empty() && needed.size() <= most;) {
    const Value next = pending.back();
    pending.pop_back();
    if (known.contains(next) || !needed.emplace(next.node->id, next.node).second) continue;
    pending.insert(pending.end(), next.node->inputs.begin(), next.node->inputs.end());
  }
  return needed;
}

/// Whatever lies between `known` and `value` is freed on return.
Tensor evaluate_from(const Known& known, Value value) {
  Known between;
  const auto elements_of = [&](Value input) { return (known.contains(input) ? known : between).at(input).transient(); };
  for (const auto& [id, node] : nodes_between(known, value)) {
    const std::vector<Tensor> results = evaluate_node(*node, elements_of);
    for (const Value result : node->results()) between[result] = results[result.index].transient();
  }
  for (const auto& [source, tensor] : between) evict_pages(tensor.bytes());
  return elements_of(value);
}

bool is_weight(Value value) { return total_bytes({value.type()}) > moderate_bytes; }

/// A weight that keeps the few nodes that make it, and not the graph that they are in.
std::optional<Tensor> deferred_weight(Value value) {
  const std::map<int, const Node*> needed = nodes_between({}, value, longest_recipe);
  if (!is_weight(value) || needed.size() > longest_recipe) return std::nullopt;
  if (const Tensor* stored = constant_of(value)) return *stored;
  const auto recipe = std::make_shared<Graph>();
  std::map<int, const Node*> copies;
  const auto copy_of = [&](Value original) { return Value{copies.at(original.node->id), original.index}; };
  for (const auto& [id, node] : needed) {
    Values inputs;
    std::ranges::transform(node->inputs, std::back_inserter(inputs), copy_of);
    copies[id] = &recipe->add(node->op, std::move(inputs));
  }
  return Tensor::deferred(value.dtype(), evaluate(value.shape(), {}),
                          [recipe, result = copy_of(value)] { return evaluate_from({}, result); });
}

Value fold_moderate(Value result, const Uses& uses) {
  const Node& node = *result.node;
  // A Broadcast says more about its elements than a table of them would.
  if (!uses.is_fixed(result) || constant_of(result) || result.as<ops::Broadcast>()) return {};
  if (!std::ranges::all_of(node.inputs, [](Value input) { return constant_of(input) != nullptr; })) return {};
  if (!is_worth_folding(node) || total_bytes(node.types) > moderate_bytes) return {};
  return constant(*node.graph, evaluate_node(node, [](Value input) { return *constant_of(input); }).front());
}

/// By node id: whether it becomes a constant, or part of one.
std::vector<bool> choose_folded(const Graph& graph, const UseLists& use_lists) {
  std::vector<bool> folds(graph.nodes().size());
  for (const Node* node : use_lists.nodes()) {
    folds[node->id] = use_lists.is_fixed(*node) &&
                      std::ranges::all_of(node->inputs, [&](Value input) -> bool { return folds[input.node->id]; }) &&
                      (node->op.as<ops::Constant>() || is_worth_folding(*node));
  }
  return folds;
}

class Folder {
 public:
  GraphPtr fold(const Graph& graph, Folding folding) {
    const UseLists use_lists(graph);
    const std::vector<bool> folds = choose_folded(graph, use_lists);
    const auto is_folded = [&](const Node* node) -> bool { return folds[node->id]; };
    Values wanted;
    for (const Node* node : use_lists.nodes()) {
      if (is_folded(node) &&
          (use_lists.is_output(*node) || !std::ranges::all_of(use_lists.readers(*node), is_folded))) {
        std::ranges::copy(node->results(), std::back_inserter(wanted));
      }
    }
    if (folding == Folding::deferred) std::erase_if(wanted, [&](Value value) { return defer(value); });
    evaluate_all(wanted);

    Copier copier(graph);
    for (const Node* node : use_lists.nodes()) {
      if (!is_folded(node)) {
        // Branches share weights, which only their contents show.
        const Op op = with_nested_graphs(node->op, [&](const Graph& nested) { return fold(nested, Folding::now); });
        copier.copy(*node, op, copier[node->inputs]);
      } else if (known_.contains(node->result())) {
        copier.target().set_origins(node->origins);
        Values results;
        for (const Value result : node->results()) results.push_back(constant(copier.target(), known_.at(result)));
        copier.set(*node, std::move(results));
      }
    }
    return copier.finish();
  }

 private:
  bool defer(Value value) {
    const std::optional<Tensor> weight = deferred_weight(value);
    if (weight) known_[value] = *weight;
    return weight.has_value();
  }

  /// A batch at a time, so that later values can start from earlier ones.
  void evaluate_all(std::span<const Value> values) {
    const int weights = static_cast<int>(std::ranges::count_if(values, is_weight));
    ThreadPool pool(weights > 1 ? std::min({weights, usable_cores(), most_folding_threads}) : 1);
    while (!values.empty()) {
      std::vector<Tensor> batch(std::min(values.size(), folding_batch));
      pool.for_each(std::ssize(batch), [&](int64_t i, int /*thread*/) { batch[i] = evaluate_from(known_, values[i]); });
      for (size_t i = 0; i < batch.size(); ++i) known_[values[i]] = shared(batch[i]);
      values = values.subspan(batch.size());
    }
  }

  /// Exporters write a tied embedding twice, and the branches of an If each fold the weights that they share.
  Tensor shared(const Tensor& tensor) {
    const auto bytes = tensor.bytes();
    if (std::ssize(bytes) <= small_bytes) return tensor;
    const Tensor& first = by_contents_.try_emplace(hash_bytes(bytes), tensor).first->second;
    const bool is_same = first.dtype() == tensor.dtype() && first.count() == tensor.count() &&
                         (first.bytes().data() == bytes.data() || std::ranges::equal(first.bytes(), bytes));
    return is_same ? first.reshaped(tensor.shape()) : tensor;
  }

  Known known_;
  std::unordered_map<uint64_t, Tensor> by_contents_;
};

}  // namespace

Rules constant_rules() { return {rule("fold-constant", fold_moderate)}; }

std::optional<Tensor> evaluate_constant(Value value) {
  return depends_on_weights(value) ? std::nullopt : std::optional(evaluate_from({}, value));
}

Tensor evaluate_present(Value value) { return evaluate_from({}, value); }

GraphPtr fold_constants(const Graph& graph, Folding folding) { return Folder().fold(graph, folding); }

std::optional<std::vector<double>> largest_of_each_row(Value weights) {
  const std::optional<Tensor> elements = evaluate_constant(weights);
  if (!elements) return std::nullopt;
  std::vector<double> rows(elements->shape().front());
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    const int64_t length = elements->count() / std::ssize(rows);
    for (int64_t i = 0; i < length; ++i) rows[row] = std::max(rows[row], std::abs(elements->number(row * length + i)));
  }
  return rows;
}

}  // namespace ingot
