#include "passes/precision/precision.hpp"

#include <algorithm>

#include "graph/build.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/precision/half_safety.hpp"

namespace ingot {
namespace {

bool is_tensor_of(Value value, DType dtype) { return value.dtype() == dtype && value.type().is_tensor(); }

bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

/// Copies a graph while changing the float type that its nodes work in.
class Retyper {
 public:
  explicit Retyper(const Graph& graph) : copier_(graph), computed_(graph.nodes().size()) {}

  /// The copy of `value`, in whatever type it was computed.
  Value computed(Value value) const { return computed_[value.node->id][value.index]; }

  /// The copy of `value`, as `dtype`. Narrowing comes before views, where it can join the kernel that makes the value.
  /// The cast of a value that no layer makes belongs to the `reader`.
  Value as(Value value, DType dtype, const Origins& reader = {}) {
    constexpr size_t longest_chain = 16;
    Value source = computed(value);
    if (source.dtype() == dtype) return source;
    if (source.as<ops::Cast>() && source.dtype() == DType::f32 && is_half(source.input(0).dtype())) {
      return cast(source.input(0), dtype);
    }
    const bool narrows = bits_of(dtype) < bits_of(source.dtype());
    std::vector<const Op*> views;
    for (; views.size() < longest_chain && source.node->op.role() == Role::view; source = source.input(0)) {
      if (!narrows && !source.as<ops::Broadcast>() && !constant_of(behind_views(source))) break;
      views.push_back(&source.node->op);
    }
    copier_.target().set_origins(source.node->origins.empty() ? reader : source.node->origins);
    Value result = cast(source, dtype);
    for (auto view = views.rbegin(); view != views.rend(); ++view) result = add_op(**view, {result});
    return result;
  }

  void add(const Node& node, const Op& op, Values inputs) {
    const Node& copy = copier_.copy(node, op, std::move(inputs));
    const bool is_idle_cast = op.as<ops::Cast>() && copy.types[0] == copy.inputs[0].type();
    computed_[node.id] = is_idle_cast ? copy.inputs : copy.results();
  }

  /// Adds a node that works in the types that it had.
  void add_unchanged(const Node& node, const std::function<GraphPtr(const Graph&)>& retype_nested) {
    Values inputs;
    for (const Value input : node.inputs) inputs.push_back(as(input, input.dtype()));
    add(node, with_nested_graphs(node.op, retype_nested), std::move(inputs));
  }

  GraphPtr finish(const Graph& graph) {
    for (const Graph::Output& output : graph.outputs()) {
      Values results = copier_[output.value.node->results()];
      results[output.value.index] = as(output.value, output.value.dtype());
      copier_.set(*output.value.node, std::move(results));
    }
    return copier_.finish();
  }

 private:
  Copier copier_;
  std::vector<Values> computed_;
};

/// Whether only casts read this value, as when a model rounds to 16 bits and goes straight back. The rounding is then
/// the point, and no arithmetic is done in the narrow type.
bool is_only_cast(const Node& node, const UseLists& use_lists) {
  return !use_lists.is_output(node) && std::ranges::all_of(use_lists.readers(node), [&](const Node* reader) {
    return reader->op.as<ops::Cast>() || (reader->op.role() == Role::view && is_only_cast(*reader, use_lists));
  });
}

GraphPtr narrow_to(DType narrow, const Graph& graph, const NodeFilter& filter) {
  const UseLists use_lists(graph);
  const std::vector<bool> narrowed = choose_half_nodes(graph, use_lists);
  Retyper retyper(graph);
  for (const Node* node : use_lists.nodes()) {
    if (node->op.role() == Role::view || node->op.as<ops::Cast>()) {
      retyper.add(*node, node->op, {retyper.computed(node->inputs[0])});
    } else if (narrowed[node->id] && (!filter || filter(*node))) {
      Values inputs;
      for (const Value input : node->inputs) {
        const bool narrows = is_tensor_of(input, DType::f32) && !is_addend(*node, inputs.size());
        inputs.push_back(retyper.as(input, narrows ? narrow : input.dtype(), node->origins));
      }
      retyper.add(*node, node->op, std::move(inputs));
    } else {
      retyper.add_unchanged(*node, [&](const Graph& nested) { return narrow_to(narrow, nested, filter); });
    }
  }
  return retyper.finish(graph);
}

}  // namespace

GraphPtr narrow_to_f16(const Graph& graph, const NodeFilter& filter) { return narrow_to(DType::f16, graph, filter); }

GraphPtr narrow_to_bf16(const Graph& graph, const NodeFilter& filter) { return narrow_to(DType::bf16, graph, filter); }

GraphPtr widen_to_f32(const Graph& graph, const NodeFilter& filter) {
  const auto is_narrow = [](Value value) {
    return is_tensor_of(value, DType::f16) || is_tensor_of(value, DType::bf16);
  };
  const UseLists use_lists(graph);
  Retyper retyper(graph);
  for (const Node* node : use_lists.nodes()) {
    const bool is_wanted = !filter || filter(*node);
    if (!is_wanted && (node->op.role() == Role::view || node->op.as<ops::Cast>())) {
      // Narrowing a widened value just to move it, or to cast it back, would undo the widening.
      retyper.add(*node, node->op, {retyper.computed(node->inputs[0])});
      continue;
    }
    if (!node->op.traits().takes_any_float || !is_wanted) {
      retyper.add_unchanged(*node, [&](const Graph& nested) { return widen_to_f32(nested, filter); });
      continue;
    }
    Values inputs;
    for (const Value input : node->inputs)
      inputs.push_back(retyper.as(input, is_narrow(input) ? DType::f32 : input.dtype()));
    const bool keeps_rounding = is_rounding_cast(node->result()) && is_only_cast(*node, use_lists);
    const bool narrows = node->op.as<ops::Cast>() && is_narrow(node->result()) && !keeps_rounding;
    retyper.add(*node, narrows ? ops::Cast{DType::f32} : node->op, std::move(inputs));
  }
  return retyper.finish(graph);
}

}  // namespace ingot
