#include "graph/batch.hpp"

#include <algorithm>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/ordering.hpp"
#include "graph/ops/reductions.hpp"
#include "graph/ops/sources.hpp"

namespace ingot {
namespace {

/// Proves, node by node, that a value either has no item's data in it, or has one axis whose size is a multiple of the
/// batch, along which each item has an equal stretch.
class Batch {
 public:
  explicit Batch(const Dim& count) : count_(count), symbol_(*count.symbol_name()) {}

  bool separates(const Graph& graph) const {
    const auto is_stacked = [&](Value value) { return axis_of(value) == 0 && grows_in_step(value.type().bytes()); };
    const std::vector<bool> live = graph.live_nodes();
    return std::ranges::none_of(graph.conditions(), [&](const Condition& c) { return is_in({c.left, c.right}); }) &&
           std::ranges::all_of(graph.inputs(), [&](Value input) { return is_shared(input) || is_stacked(input); }) &&
           std::ranges::all_of(graph.outputs(), is_stacked, &Graph::Output::value) &&
           std::ranges::all_of(graph.nodes(), [&](const Node& node) { return !live[node.id] || separates(node); });
  }

 private:
  bool is_in(const Shape& sizes) const {
    std::set<std::string> symbols;
    for (const Dim& size : sizes) size.collect_symbols(symbols);
    return symbols.contains(symbol_);
  }

  bool is_in_fields(const Op& op) const {
    std::set<std::string> symbols;
    op.collect_symbols(symbols);
    return symbols.contains(symbol_);
  }

  bool grows_in_step(const Dim& size) const {
    const auto one_item = [&](const std::string& name) {
      return name == symbol_ ? std::optional(Dim(1)) : std::nullopt;
    };
    return size == count_ * size.substitute(one_item);
  }

  bool is_shared(Value value) const { return !is_in(value.shape()); }

  /// -1 unless the value has such an axis.
  int axis_of(Value value) const {
    const Shape& shape = value.shape();
    const auto has_items = [&](const Dim& size) { return is_in({size}); };
    if (!value.type().is_tensor() || std::ranges::count_if(shape, has_items) != 1) return -1;
    const auto size = std::ranges::find_if(shape, has_items);
    return grows_in_step(*size) ? static_cast<int>(size - shape.begin()) : -1;
  }

  bool separates(const Node& node) const {
    if (node.op.role() == Role::control || !node.op.binds().empty()) return false;
    const auto shared = [&](Value value) { return is_shared(value); };
    if (std::ranges::all_of(node.inputs, shared) && !is_in_fields(node.op)) return true;
    return std::ranges::all_of(node.results(), [&](Value result) { return axis_of(result) >= 0; }) &&
           (node.op.as<ops::Input>() || (!node.inputs.empty() && keeps_items_apart(node, axis_of(node.result()))));
  }

  /// `axis` is the batch's in the first result.
  bool keeps_items_apart(const Node& node, int axis) const {
    const Op& op = node.op;
    const Value x = node.inputs[0];
    const Value y = node.result();
    if (op.as<ops::Reshape>()) {
      const auto before = [](Value value, int end) { return product(std::span(value.shape()).first(end)); };
      return !is_shared(x) && before(x, axis_of(x)) == before(y, axis);
    }
    if (op.as<ops::Broadcast>()) {
      return is_shared(x) ? x.rank() == 0 || x.size(axis) == 1 : x.size(axis) == y.size(axis);
    }
    if (const auto* slice = op.as<ops::Slice>()) {
      return x.size(axis) == y.size(axis) && slice->starts[axis] == 0 && slice->steps[axis] == 1 &&
             !is_in(slice->starts);
    }
    if (is_in_fields(op)) return false;

    if (const auto* concat = op.as<ops::Concat>()) return concat->axis != axis;
    if (const auto* pad = op.as<ops::Pad>()) return pad->before[axis] == 0 && pad->after[axis] == 0;
    if (const auto* gather = op.as<ops::Gather>()) return axis_of(x) != gather->axis;
    if (const std::optional<Ints> axes = op.reduced_axes()) return std::ranges::count(*axes, axis) == 0;
    if (op.as<ops::Scan>() || op.as<ops::Sort>()) return axis != y.rank() - 1;
    if (op.traits().is_batched) return axis == 0 && axis_of(x) == 0;
    // Had a MatMul summed over the batch, its result would have no such axis.
    return op.role() == Role::elementwise || op.as<ops::Transpose>() || op.as<ops::MatMul>();
  }

  const Dim& count_;
  const std::string& symbol_;
};

}  // namespace

std::optional<std::string> find_batch_symbol(const Graph& graph) {
  if (graph.outputs().empty() || graph.outputs()[0].value.rank() == 0) return std::nullopt;
  const Dim& count = graph.outputs()[0].value.size(0);
  if (count.symbol_name() == nullptr || !Batch(count).separates(graph)) return std::nullopt;
  return *count.symbol_name();
}

}  // namespace ingot
