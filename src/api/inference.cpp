#include <algorithm>

#include "api/handles.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/custom.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/reductions.hpp"
#include "graph/ops/sources.hpp"
#include "plan/shapes.hpp"
#include "reference/reference.hpp"

using namespace ingot;
using namespace ingot::api;

namespace {

/// What the shapes of a graph's inputs, and the elements of some small ones, say of its other values.
class Inference {
 public:
  Inference(const Graph& graph, Bindings bindings, std::unordered_map<Value, Tensor> inputs)
      : bindings_(std::move(bindings)), known_(std::move(inputs)) {
    for (const Node& node : graph.nodes()) {
      if (can_evaluate(node)) {
        evaluate_node(node);
      } else if (const auto* bind = node.op.as<ops::Bind>()) {
        for (const Dim& symbol : bind->symbols) limit(symbol, largest_element(node.inputs[0]));
      }
    }
    for (const Condition& condition : graph.conditions()) {
      if (is_bound(symbols_in(condition), bindings_)) {
        check_conditions({&condition, 1}, bindings_, graph);
      } else {
        limit(condition.left, largest(condition.right));
      }
    }
  }

  const Tensor* elements(Value value) const { return known_.contains(value) ? &known_.at(value) : nullptr; }

  std::optional<int64_t> exactly(const Dim& size) const {
    return is_bound(symbols_in(Shape{size}), bindings_) ? std::optional(size.evaluate(bindings_)) : std::nullopt;
  }

  std::optional<int64_t> largest(const Dim& size) const {
    const Dim limited = size.substitute([&](const std::string& name) -> std::optional<Dim> {
      if (bindings_.contains(name)) return bindings_.at(name);
      return limits_.contains(name) ? std::optional(limits_.at(name)) : std::nullopt;
    });
    return limited.bounds().high < largest_symbol ? std::optional(limited.bounds().high) : std::nullopt;
  }

 private:
  bool can_evaluate(const Node& node) const {
    constexpr int64_t most_elements = 4096;
    const bool is_opaque = node.op.role() == Role::control || node.op.as<ops::Custom>() || node.op.as<ops::Input>() ||
                           node.op.as<ops::Weight>();
    if (is_opaque && !node.op.as<ops::Bind>()) return false;
    if (!std::ranges::all_of(node.inputs, [&](Value input) { return known_.contains(input); })) return false;
    std::set<std::string> symbols;
    node.op.collect_symbols(symbols);
    const auto is_small = [&](const Type& type) { return exactly(type.count()).value_or(INT64_MAX) <= most_elements; };
    return is_opaque || (is_bound(symbols, bindings_) && std::ranges::all_of(node.types, is_small));
  }

  void evaluate_node(const Node& node) {
    std::vector<Tensor> operands;
    for (const Value input : node.inputs) operands.push_back(known_.at(input));
    const std::vector<Tensor> results = reference::evaluate(node.op, operands, bindings_);
    for (int index = 0; index < std::ssize(results); ++index) known_[node.result(index)] = results[index];
  }

  /// A size that depends on data is usually a count of the true elements of a mask.
  std::optional<int64_t> largest_element(Value value) const {
    if (value.dtype() == DType::boolean) return 1;
    if (value.as<ops::Cast>() || value.as<ops::Reshape>()) return largest_element(value.input(0));
    const auto* reduce = value.as<ops::Reduce>();
    const bool is_sum = reduce && reduce->reduction == Reduction::sum;
    const std::optional<int64_t> each = is_sum ? largest_element(value.input(0)) : std::nullopt;
    return each ? largest(value.input(0).type().count() * *each) : std::nullopt;
  }

  void limit(const Dim& size, std::optional<int64_t> most) {
    if (!size.symbol_name() || !most) return;
    Dim& limited = limits_.try_emplace(*size.symbol_name(), size).first->second;
    limited = min(limited, *most);
  }

  Bindings bindings_;
  std::unordered_map<Value, Tensor> known_;
  std::map<std::string, Dim> limits_;
};

Inference infer_from(const Graph& graph, std::span<const int64_t* const> shapes,
                     std::span<const ingot_tensor* const> elements) {
  require(shapes.size() == graph.inputs().size(), "the engine has {} inputs, but {} were given", graph.inputs().size(),
          shapes.size());
  std::vector<std::optional<Ints>> sizes;
  std::unordered_map<Value, Tensor> known;
  for (const Value input : graph.inputs()) {
    const ingot_tensor* tensor = elements[sizes.size()];
    const Ints shape = given_shape(shapes[sizes.size()], input.rank());
    check_input_shape(input, shape);
    sizes.emplace_back(shape);
    if (!tensor) continue;
    require(tensor->tensor.dtype() == input.dtype() && tensor->tensor.shape() == shape,
            "input {} is {} with the shape {}, but was given {}", quote(label_of(input)), input.dtype(), shape,
            tensor->tensor.type());
    known[input] = tensor->tensor;
  }
  return {graph, bind_inputs(graph, sizes), std::move(known)};
}

}  // namespace

ingot_status ingot_engine_infer_output(const ingot_engine* engine, const int64_t* const* input_shapes,
                                       const ingot_tensor* const* inputs, size_t input_count, size_t output,
                                       int64_t* shape, int64_t* largest, ingot_tensor** elements) {
  return guard([&] {
    given(elements, "elements") = nullptr;
    const Graph& graph = *given(engine, "engine").engine.portable_graph();
    require(output < graph.outputs().size(), "there is no output {}: the engine has {}", output,
            graph.outputs().size());
    const Value value = graph.outputs()[output].value;
    const Inference inference =
        infer_from(graph, given(input_shapes, input_count, "input_shapes"), given(inputs, input_count, "inputs"));
    for (int axis = 0; axis < value.rank(); ++axis) {
      given(shape, value.rank(), "shape")[axis] = inference.exactly(value.size(axis)).value_or(INGOT_DYNAMIC);
      given(largest, value.rank(), "largest")[axis] = inference.largest(value.size(axis)).value_or(INGOT_DYNAMIC);
    }
    if (const Tensor* known = inference.elements(value)) {
      const ingot_tensor shared = {*known};
      *elements = new ingot_tensor{copy_of(&shared)};
    }
  });
}
