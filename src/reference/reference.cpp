#include "reference/reference.hpp"

#include <numeric>

#include "graph/checks.hpp"
#include "graph/custom_operators.hpp"
#include "graph/definitions.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/decoding.hpp"
#include "graph/ops/sources.hpp"
#include "graph/quantized.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"
#include "reference/text.hpp"

namespace ingot::reference {
namespace {

using Tensors = std::vector<Tensor>;

/// How a graph's f16 and bf16 values are held between its nodes.
enum class Narrow : uint8_t { rounded, carried_as_f32, carried_and_checked };

using reference::compute;

bool is_narrow(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

void check(const Condition& condition, const Bindings& bindings) {
  if (condition.holds(bindings)) return;
  fail(Fault::invalid, "{}: expected {} to be {}{}", condition.meaning, condition.left.evaluate(bindings),
       condition.relation == Condition::Relation::equal ? "" : "at most ", condition.right.evaluate(bindings));
}

/// Checks the conditions whose symbols all have values, and drops them.
void check_ready(std::vector<Condition>& waiting, const Bindings& bindings) {
  std::erase_if(waiting, [&](const Condition& condition) {
    std::set<std::string> names;
    condition.left.collect_symbols(names);
    condition.right.collect_symbols(names);
    if (!std::ranges::all_of(names, [&](const std::string& name) { return bindings.contains(name); })) return false;
    check(condition, bindings);
    return true;
  });
}

/// Gives each bare symbol of `type` that has no value the tensor's size there.
void bind_sizes(const Type& type, const Tensor& tensor, Bindings& bindings) {
  require(type.rank() == std::ssize(tensor.shape()), "expected {}, found {}", type, tensor.type());
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (const std::string* name = type.shape[axis].symbol_name()) bindings.try_emplace(*name, tensor.shape()[axis]);
  }
}

void unbind(const Shape& symbols, Bindings& bindings) {
  for (const Dim& symbol : symbols) bindings.erase(*symbol.symbol_name());
}

void bind_inputs(const Graph& graph, const Tensors& inputs, Bindings& bindings) {
  require(inputs.size() == graph.inputs().size(), "expected {} inputs, found {}", graph.inputs().size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) bind_sizes(graph.inputs()[i].type(), inputs[i], bindings);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.inputs()[i];
    require(inputs[i].dtype() == input.dtype() && inputs[i].shape() == evaluate(input.shape(), bindings),
            "input {}: expected {}, found {}", quote(input.as<ops::Input>()->label), input.type(), inputs[i].type());
  }
}

/// By node id: the last live node that reads it, or one past the end for an output.
std::vector<size_t> last_readers(const Graph& graph, const std::vector<bool>& live) {
  std::vector<size_t> last(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    if (!live[node.id]) continue;
    for (const Value& input : node.inputs) last[input.node->id] = node.id;
  }
  for (const Graph::Output& output : graph.outputs()) last[output.value.node->id] = last.size();
  return last;
}

Tensor rounded(const Tensor& tensor, DType dtype, Narrow narrow) {
  if (narrow == Narrow::carried_and_checked && dtype == DType::f16 && tensor.dtype() != dtype) {
    const Tensor wide = converted(tensor, DType::f32);
    if (std::ranges::any_of(wide.elements<float>(), overflows_f16)) throw OverflowError();
  }
  return converted(tensor, dtype);
}

Tensors run_node(const Node& node, const Tensors& inputs, Bindings& bindings, Narrow narrow) {
  try {
    const auto* cast = node.op.as<ops::Cast>();
    if (narrow == Narrow::rounded || !cast || !is_narrow(cast->to)) return evaluate(node.op, inputs, bindings);
    return {is_rounding_cast(node.result()) ? rounded(inputs[0], cast->to, narrow) : inputs[0]};
  } catch (const Error& error) {
    if (node.origins.empty()) throw;
    throw error.within(text("node {}", quote(node.origins.front())));
  }
}

Tensors run_graph(const Graph& graph, const Tensors& inputs, Bindings bindings, Narrow narrow) {
  bind_inputs(graph, inputs, bindings);
  std::vector<Condition> conditions = graph.conditions();
  check_ready(conditions, bindings);

  const std::vector<bool> live = graph.live_nodes();
  const std::vector<size_t> last_reader = last_readers(graph, live);
  std::vector<Tensors> results(graph.nodes().size());
  for (size_t i = 0; i < inputs.size(); ++i) results[graph.inputs()[i].node->id] = {inputs[i]};
  const auto read = [&](Value value) { return results[value.node->id][value.index]; };

  for (const Node& node : graph.nodes()) {
    if (!live[node.id] || node.op.as<ops::Input>()) continue;
    Tensors operands;
    for (const Value& input : node.inputs) {
      // A body within a body takes and rounds its own types.
      const bool widens = narrow != Narrow::rounded && is_narrow(input.dtype()) && !node.op.as<ops::Fused>();
      operands.push_back(widens ? converted(read(input), DType::f32) : read(input));
    }
    results[node.id] = run_node(node, operands, bindings, narrow);
    for (const Value& input : node.inputs) {
      if (last_reader[input.node->id] == node.id) results[input.node->id].clear();
    }
    if (!node.op.binds().empty()) check_ready(conditions, bindings);
  }

  Tensors outputs;
  for (const Graph::Output& output : graph.outputs()) {
    outputs.push_back(rounded(read(output.value), output.value.dtype(), narrow));
  }
  return outputs;
}

Tensors run(const ops::Bind& op, const Tensors& inputs, Bindings& bindings) {
  for (int64_t i = 0; i < std::ssize(op.symbols); ++i) {
    const int64_t value = inputs[0].integer(i);
    const Bounds bounds = op.symbols[i].bounds();
    require(value >= bounds.low && value <= bounds.high, "expected a size from {} to {}, found {}", bounds.low,
            bounds.high, value);
    bindings[*op.symbols[i].symbol_name()] = value;
  }
  return {};
}

Tensors run(const ops::If& op, const Tensors& inputs, Bindings& bindings) {
  unbind(op.fresh, bindings);
  const Graph& branch = inputs[0].integer(0) != 0 ? *op.then_branch : *op.else_branch;
  Tensors results = evaluate(branch, {inputs.begin() + 1, inputs.end()}, bindings);
  for (size_t i = 0; i < results.size(); ++i) bind_sizes(op.results[i], results[i], bindings);
  return results;
}

/// The items along a new first axis. With none, `type` gives the sizes.
Tensor stacked(const Tensors& items, const Type& type, Bindings& bindings) {
  if (items.empty()) {
    bind_sizes(type, Tensor(type.dtype, Ints(type.rank())), bindings);
    Ints shape = evaluate(type.shape, bindings);
    shape[0] = 0;
    return {type.dtype, shape};
  }
  Ints shape = items[0].shape();
  shape.insert(shape.begin(), 1);
  Tensors rows;
  for (const Tensor& item : items) {
    require(item.shape() == items[0].shape(), "cannot stack {} on {}: every trip of a loop must give the same shape",
            item.type(), items[0].type());
    rows.push_back(item.reshaped(shape));
  }
  shape[0] = std::ssize(items);
  return compute(ops::Concat{0}, {rows, bindings, type.dtype, shape});
}

Tensors run(const ops::Loop& op, const Tensors& inputs, Bindings& bindings) {
  unbind(op.fresh, bindings);
  unbind(op.varying, bindings);
  Tensors arguments(inputs.begin() + 1, inputs.end());
  std::vector<Tensors> stacks(op.results.size() - op.carried);
  bool going = inputs[1].integer(0) != 0;
  for (int64_t trip = 0; going && trip < inputs[0].integer(0); ++trip) {
    arguments[0] = narrowed(Ints{trip}, DType::i64, {});
    Tensors made = evaluate(*op.body, arguments, bindings);
    for (const int64_t number : op.appended) {
      const Tensors parts = {arguments[1 + number], made[1 + number]};
      Ints shape = parts[0].shape();
      shape[0] += parts[1].shape()[0];
      made[1 + number] = compute(ops::Concat{0}, {parts, bindings, parts[0].dtype(), shape});
    }
    going = made[0].integer(0) != 0;
    std::copy_n(made.begin() + 1, op.carried, arguments.begin() + 1);
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(made[1 + op.carried + i]);
  }

  Tensors results(arguments.begin() + 1, arguments.begin() + 1 + op.carried);
  for (const Tensors& stack : stacks) results.push_back(stacked(stack, op.results[results.size()], bindings));
  for (size_t i = 0; i < results.size(); ++i) bind_sizes(op.results[i], results[i], bindings);
  return results;
}

Tensors run(const ops::Custom& op, const Tensors& inputs, const Bindings& bindings) {
  CustomCall call = {inputs};
  for (const Type& type : op.results) call.outputs.emplace_back(type.dtype, evaluate(type.shape, bindings));
  require_custom_operator(op, false)->instantiate(op)->run(call);
  return call.outputs;
}

/// Nothing if the op has no definition.
std::optional<Tensors> run_definition(const Op& op, const Tensors& inputs, const Bindings& bindings) {
  Graph graph;
  for (const Tensor& input : inputs) graph.add_input("", input.type());
  const Value result = definition_of(graph.add(op, graph.inputs()));
  if (!result) return std::nullopt;
  graph.add_output("", result);
  return evaluate(graph, inputs, bindings);
}

Work describe(const Op& op, const Tensors& inputs, const Bindings& bindings) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  std::vector<const Type*> pointers;
  for (const Type& type : types) pointers.push_back(&type);
  std::vector<Condition> conditions;
  const Type result = op.infer(Operands(pointers, conditions)).at(0);
  for (const Condition& condition : conditions) check(condition, bindings);
  return {inputs, bindings, result.dtype, evaluate(result.shape, bindings)};
}

Tensor compute(const ops::Sizes& op, const Work& work) {
  return narrowed(evaluate(op.values, work.bindings), work.dtype, work.shape);
}

Tensor compute(const ops::Iota& /*op*/, const Work& work) {
  Tensor result(DType::i64, work.shape);
  const std::span<int64_t> elements = result.elements<int64_t>();
  std::iota(elements.begin(), elements.end(), int64_t{0});
  return result;
}

Tensor compute(const ops::Cast& op, const Work& work) { return converted(work.inputs[0], op.to); }
Tensor compute(const ops::Reshape& /*op*/, const Work& work) { return work.inputs[0].reshaped(work.shape); }
Tensor compute(const ops::Broadcast& /*op*/, const Work& work) { return broadcasted(work.inputs[0], work.shape); }

Tensor compute(const ops::Reinterpret& op, const Work& work) {
  Tensor result(op.to, work.shape);
  std::ranges::copy(work.inputs[0].bytes(), result.bytes().begin());
  return result;
}

template <OpStruct First, OpStruct... Rest>
Tensors compute_one_of(const Op& op, const Work& work) {
  if (const auto* typed = op.as<First>()) return {compute(*typed, work)};
  if constexpr (sizeof...(Rest) > 0) {
    return compute_one_of<Rest...>(op, work);
  } else {
    if (const std::optional<Tensors> results = run_definition(op, work.inputs, work.bindings)) return *results;
    fail(Fault::internal, "the reference cannot compute the op {}", op.name());
  }
}

}  // namespace

Tensors evaluate(const Op& op, const Tensors& inputs, Bindings& bindings) {
  using namespace ops;
  if (const auto* constant = op.as<Constant>()) return {constant->value};
  if (const auto* fused = op.as<Fused>()) return evaluate_body(*fused->body, inputs, bindings, false);
  if (const auto* strings = op.as<Text>()) return run_text(*strings, inputs, bindings);
  if (const auto* draw = op.as<Draw>()) return {Tensor(draw->unseeded ? DType::i64 : DType::u32, {})};
  if (op.as<Commit>()) return {Tensor(DType::u8, {0})};
  if (const auto* bind = op.as<Bind>()) return run(*bind, inputs, bindings);
  if (const auto* branch = op.as<If>()) return run(*branch, inputs, bindings);
  if (const auto* loop = op.as<Loop>()) return run(*loop, inputs, bindings);
  if (const auto* custom = op.as<Custom>()) return run(*custom, inputs, bindings);
  return compute_one_of<Elementwise, Cast, Reshape, Transpose, Slice, Broadcast, Concat, Pad, Gather, Sizes, Iota,
                        Reduce, ArgReduce, Softmax, Normalize, MatMul, Conv, Pool, Attention, Recurrent, Scatter, Scan,
                        Sort, NonMaxSuppression, Reinterpret>(op, describe(op, inputs, bindings));
}

Tensors evaluate_body(const Graph& body, const Tensors& inputs, const Bindings& bindings, bool checks_overflow) {
  return run_graph(body, inputs, bindings, checks_overflow ? Narrow::carried_and_checked : Narrow::carried_as_f32);
}

Tensors evaluate(const Graph& graph, const Tensors& inputs, Bindings bindings) {
  return run_graph(graph, inputs, std::move(bindings), Narrow::rounded);
}

}  // namespace ingot::reference
