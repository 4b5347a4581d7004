#include "onnx/knowledge.hpp"

#include <algorithm>

#include "graph/free_size_error.hpp"
#include "graph/known_sizes.hpp"
#include "graph/ops/control.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "onnx/arithmetic.hpp"
#include "reference/reference.hpp"

namespace ingot::onnx {
namespace {

/// No tensor of sizes, axes or scales is longer.
constexpr int64_t most_elements = 4096;
/// How far `elements` looks through the nodes that put a tensor of sizes together.
constexpr int deepest_look = 16;

bool is_small(const Type& type) {
  const Dim count = type.count();
  return count.is_constant() && count.constant() <= most_elements;
}

bool mentions_symbols(const Op& op) {
  std::set<std::string> names;
  op.collect_symbols(names);
  return !names.empty();
}

/// Ops of the importer's own, which stand for sequences and optionals, are control ops too.
bool can_fold(const Node& node) {
  return !node.op.as<ops::Input>() && node.op.role() != Role::control && !mentions_symbols(node.op);
}

bool keeps_integers(Value value) {
  const bool widens = value.as<ops::Cast>() && is_integer(value.input(0).dtype()) && bits_of(value.dtype()) >= 32;
  return widens || value.as<ops::Reshape>();
}

/// PyTorch reorders a list of pads by reversing and transposing it.
bool is_permutation(Value value) {
  return (value.as<ops::Transpose>() || value.as<ops::Slice>()) && can_fold(*value.node) &&
         value.input(0).type().count() == value.type().count();
}

Shape permuted(const Shape& elements, Value permutation) {
  const Tensor places = Tensor::from_integers(DType::i64, evaluate(permutation.input(0).shape(), {}),
                                              axes_between(0, std::ssize(elements)));
  Bindings none;
  const Tensor order = reference::evaluate(permutation.node->op, {places}, none)[0];
  Shape result;
  for (int64_t i = 0; i < order.count(); ++i) result.push_back(elements[order.integer(i)]);
  return result;
}

}  // namespace

Knowledge::Constancy Knowledge::constancy(Value value) {
  const Graph& graph = graph_of(value);
  std::vector<Constancy>& known = constancy_[&graph];
  while (std::ssize(known) <= value.node->id) {
    const Node& node = graph.nodes()[known.size()];
    Constancy worst = Constancy::cheap;
    for (const Value input : node.inputs) worst = std::max(worst, known[input.node->id]);
    if (worst != Constancy::variable && !node.op.as<ops::Constant>()) {
      if (!can_fold(node)) worst = Constancy::variable;
      if (node.op.as<ops::Weight>() || !std::ranges::all_of(node.types, is_small))
        worst = std::max(worst, Constancy::costly);
    }
    known.push_back(worst);
  }
  return known[value.node->id];
}

std::optional<Tensor> Knowledge::constant(Value value) {
  if (const Tensor* tensor = constant_of(value)) return *tensor;
  if (constancy(value) == Constancy::variable) return std::nullopt;
  return evaluate(value, {});
}

Value Knowledge::folded(Value value) {
  if (constant_of(value) || constancy(value) != Constancy::cheap || value.type().count().constant() > 64) return value;
  return ingot::constant(graph_of(value), evaluate(value, {}));
}

Tensor Knowledge::fixed(Value value, std::string_view meaning) { return evaluate(value, meaning); }

Tensor Knowledge::evaluate(Value value, std::string_view meaning) {
  return evaluate_with(value, [&](const Node& node, const Tensors& operands) -> Tensors {
    if (node.op.as<ops::Input>()) return {take_offer(node, meaning)};
    if (const auto* weight = node.op.as<ops::Weight>()) return {frozen_weights_[weight->label] = weight->value};
    if (const auto* known = node.op.as<ops::Sizes>()) {
      const auto free = std::ranges::find_if_not(known->values, &Dim::is_constant);
      if (free != known->values.end()) throw FreeSizeError(*free);
    }
    if (!can_fold(node))
      fail(Fault::unsupported, "{} must not depend on sizes that vary; export the model with those sizes fixed",
           meaning);
    Bindings none;
    return reference::evaluate(node.op, operands, none);
  });
}

bool Knowledge::assumptions_hold(const Offers& inputs) const {
  return std::ranges::all_of(assumptions_, [&](const auto& assumption) {
    const auto& [value, expected] = assumption;
    const std::optional<Tensor> found = likely(value, inputs);
    return !found || (found->type() == expected.type() && std::ranges::equal(found->bytes(), expected.bytes()));
  });
}

void Knowledge::fail_for_want_of_inputs(const std::string& message) {
  wants_.insert(message);
  fail(Fault::unsupported, "{}", message);
}

bool Knowledge::is_for_want_of_inputs(std::string_view message) const {
  return std::ranges::any_of(wants_, [&](const std::string& want) { return message.ends_with(want); });
}

std::optional<Tensor> Knowledge::likely(Value value, const Offers& offers) const {
  Bindings offered_sizes;
  for (const auto& [input, offer] : offers) {
    for (size_t axis = 0; axis < std::min(offer.shape().size(), input->types[0].shape.size()); ++axis) {
      if (const std::string* name = input->types[0].shape[axis].symbol_name())
        offered_sizes[*name] = offer.shape()[axis];
    }
  }
  try {
    return evaluate_with(value, [&](const Node& node, const Tensors& operands) -> Tensors {
      if (offers.contains(&node)) return {offers.at(&node)};
      if (const auto* weight = node.op.as<ops::Weight>()) return {weight->value};
      const bool is_cheap = node.op.role() != Role::control && std::ranges::all_of(node.types, is_small);
      require(is_cheap && !node.op.as<ops::Input>(), "it takes a run to know");
      return reference::evaluate(node.op, operands, offered_sizes);
    });
  } catch (const Error&) {
    return std::nullopt;
  }
}

Tensor Knowledge::evaluate_with(Value value, const Evaluator& evaluator) const {
  std::unordered_map<const Node*, Tensors> done;
  const auto result = [&](Value made) { return done.at(made.node)[made.index]; };
  for (std::vector<const Node*> pending = {value.node}; !pending.empty();) {
    const Node& node = *pending.back();
    const auto alias = aliases_.find(&node);
    const Values inputs = alias == aliases_.end() ? node.inputs : Values{alias->second};
    const auto missing = std::ranges::find_if(inputs, [&](Value input) { return !done.contains(input.node); });
    if (missing != inputs.end()) {
      pending.push_back(missing->node);
      continue;
    }
    pending.pop_back();
    Tensors operands;
    for (const Value input : inputs) operands.push_back(result(input));
    done[&node] = alias == aliases_.end() ? evaluator(node, operands) : operands;
  }
  return result(value);
}

Tensor Knowledge::take_offer(const Node& input, std::string_view meaning) {
  const std::string label = quote(input.op.as<ops::Input>()->label);
  const auto offer = offers_.find(&input);
  if (offer == offers_.end()) {
    fail_for_want_of_inputs(
        text("the input {} decides {}, so give its value when building, or make it a constant", label, meaning));
  }
  const Tensor& value = offer->second;
  require(value.dtype() == input.result().dtype(), "expected {} for the input {}, but found {}", input.types[0], label,
          value.type());
  assume(input.result(), value);
  if (value.count() == 0) return value;

  Graph& graph = *input.graph;
  const Value same = equal(reshape(input.result(), {value.count()}), flatten(ingot::constant(graph, value)));
  const Dim differences = bind(reduce(Reduction::sum, cast(inverted(same), DType::i64), {0}), Sign::never_negative)[0];
  graph.add_condition({differences, Condition::Relation::equal, 0,
                       text("the input {} decides {}, so none of its elements may differ from those it was built with",
                            label, meaning)});
  return value;
}

int64_t Knowledge::offered_size(Graph& graph, const Dim& size, const std::string& meaning) {
  const Value number = ingot::sizes(graph, {size}, {});
  const std::optional<Tensor> offered = likely(number);
  if (!offered) fail_for_want_of_inputs(meaning + ", so give the inputs when building");
  assume(number, *offered);
  graph.add_condition(
      {size, Condition::Relation::equal, offered->integer(0), meaning + ", so it must be as it was when building"});
  return offered->integer(0);
}

void Knowledge::add_input_sizes(const Shape& shape) {
  for (const Dim& size : shape) size.collect_symbols(input_symbols_);
}

Values Knowledge::with_fixed_symbols(Values values, const Dim& size) {
  std::set<std::string> symbols;
  size.collect_symbols(symbols);
  if (!std::ranges::includes(input_symbols_, symbols)) return values;
  for (Value& value : values) {
    if (!value || !value.type().is_tensor()) continue;
    Graph& graph = graph_of(value);
    const auto number = [&](const std::string& name) -> std::optional<Dim> {
      if (!symbols.contains(name)) return std::nullopt;
      return offered_size(graph, Dim::symbol(name), text("it needs the size {} to be fixed", Dim::symbol(name)));
    };
    const auto fixed = [&](Shape shape) {
      for (Dim& each : shape) each = each.substitute(number);
      return shape;
    };
    if (const auto* known = value.as<ops::Sizes>()) {
      value = ingot::sizes(graph, fixed(known->values), ingot::evaluate(value.shape(), {}), value.dtype());
    } else {
      value = reshape(value, fixed(value.shape()));
    }
  }
  return values;
}

Shape Knowledge::elements(Value value, Sign sign, int depth) {
  require(!is_float(value.dtype()), "expected integers, but found {}", value.type());
  if (std::optional<Shape> known = known_sizes(value)) return std::move(*known);
  if (const Dim count = value.type().count(); !count.is_constant()) {
    const std::string meaning = text("the length of the list of sizes {} decides a rank", value.type());
    value = reshape(value, {offered_size(graph_of(value), count, meaning)});
  }
  if (!is_small(value.type())) {
    fail(Fault::unsupported,
         "a list of sizes may have {} elements, but this is {}; check the order of the node's inputs", most_elements,
         value.type());
  }
  Shape result;
  if (value.type().count() == 0) return result;
  if (const std::optional<Tensor> tensor = constant(value)) {
    for (int64_t i = 0; i < tensor->count(); ++i) result.emplace_back(tensor->integer(i));
    return result;
  }
  if (depth < deepest_look && is_permutation(value)) return permuted(elements(value.input(0), sign, depth + 1), value);
  const auto* concat = value.as<ops::Concat>();
  const auto has_fixed_length = [](Value part) { return part.type().count().is_constant(); };
  const bool looks_through = (keeps_integers(value) || (concat && concat->axis == 0)) &&
                             std::ranges::all_of(value.node->inputs, has_fixed_length);
  if (depth == deepest_look || !looks_through) return bind(value, sign);
  for (const Value part : value.node->inputs) {
    const Shape more = elements(part, sign, depth + 1);
    result.insert(result.end(), more.begin(), more.end());
  }
  return result;
}

Shape Knowledge::bind(Value value, Sign sign) {
  Shape& symbols = bound_.at(static_cast<size_t>(sign))[value];
  if (!symbols.empty()) return symbols;
  for (int64_t i = 0; i < value.type().count().constant(); ++i) {
    symbols.push_back(sign == Sign::any ? Dim::signed_symbol(fresh_name("integer")) : fresh_size());
  }
  // Exporters write "to the end" as the largest integer.
  const auto limit = static_cast<double>(largest_symbol);
  const Value wide = cast(value, DType::i64);
  graph_of(value).add(ops::Bind{symbols}, {sign == Sign::any ? clamp(wide, -limit, limit) : wide});
  return symbols;
}

Dim Knowledge::named(Graph& graph, const Dim& size) {
  if (size.is_constant()) return size;
  return bind(ingot::sizes(graph, {size}, {}), Sign::never_negative)[0];
}

std::string Knowledge::fresh_name(const std::string& stem) {
  std::string name;
  do {
    name = text("{}_{}", stem, fresh_count_++);
  } while (!names_.insert(name).second);
  return name;
}

}  // namespace ingot::onnx
