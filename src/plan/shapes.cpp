#include "plan/shapes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/ops/sources.hpp"

namespace ingot {
namespace {

/// Where a symbol is first seen in the inputs, as `input "x", axis 0`; empty if it is in none.
std::string source_of(const std::string& symbol, const Graph& graph) {
  for (const Value input : graph.inputs()) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      const std::string* name = input.size(axis).symbol_name();
      if (name && *name == symbol) return text("input {}, axis {}", quote(label_of(input)), axis);
    }
  }
  return {};
}

std::string describe_symbols(const std::set<std::string>& symbols, const Bindings& bindings, const Graph& graph) {
  std::vector<std::string> parts;
  for (const std::string& symbol : symbols) {
    const std::string source = source_of(symbol, graph);
    const int64_t value = bindings.at(symbol);
    parts.push_back(source.empty() ? text("{} = {}, from the data", symbol, value)
                                   : text("{} = {}, from {}", symbol, value, source));
  }
  return join(parts, "; ");
}

/// Guesses one image, sentence or clip of a common size. An image has few channels or two free sizes side by side,
/// which tells it from a cache of keys.
int64_t likely_size(const Shape& shape, int axis) {
  if (axis == 0) return 1;
  if (shape.size() != 4) return shape.size() > 4 ? 32 : 128;
  const bool has_channels_last = known_at_most(shape[3], 4);
  if (axis == 1 && !has_channels_last) return 32;
  const bool is_image =
      has_channels_last || known_at_most(shape[1], 4) || !(shape[2].is_constant() || shape[3].is_constant());
  return is_image ? 224 : 128;
}

/// Exporters name some sizes as sums of others, such as "past_length + length". Nothing for any other name.
std::optional<int64_t> sum_in_name(const std::string& symbol, const Bindings& hint) {
  const size_t plus = symbol.find(" + ");
  if (plus == std::string::npos) return std::nullopt;
  const auto left = hint.find(symbol.substr(0, plus));
  const auto right = hint.find(symbol.substr(plus + 3));
  return left == hint.end() || right == hint.end() ? std::nullopt : std::optional(left->second + right->second);
}

}  // namespace

const std::string& label_of(Value input) { return input.as<ops::Input>()->label; }

void check_input_shape(Value input, std::span<const int64_t> shape) {
  const auto refuse = [&](const std::string& reason) {
    fail(Fault::invalid, "input {} must have the shape {}, but was given [{}]: {}", quote(label_of(input)),
         input.shape(), join(shape), reason);
  };
  if (std::ssize(shape) != input.rank()) refuse(text("expected {} axes, found {}", input.rank(), shape.size()));
  for (int axis = 0; axis < input.rank(); ++axis) {
    const Dim& size = input.size(axis);
    if (shape[axis] < 0 || shape[axis] > largest_symbol) refuse(text("axis {} is out of range", axis));
    if (size.is_constant() && size != shape[axis]) refuse(text("the model fixes axis {} at {}", axis, size));
  }
}

Bindings bind_inputs(const Graph& graph, std::span<const std::optional<Ints>> shapes) {
  Bindings bindings;
  std::map<std::string, Value> binders;
  std::vector<Condition> formulas;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::optional<Ints>& shape = shapes[i];
    if (!shape) continue;
    const Value input = graph.inputs()[i];
    check_input_shape(input, *shape);
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Dim& size = input.size(axis);
      const int64_t given = (*shape)[axis];
      if (const std::string* name = size.symbol_name()) {
        const int64_t earlier = bindings.emplace(*name, given).first->second;
        const Value binder = binders.emplace(*name, input).first->second;
        require(earlier == given, "input {} has {} = {} on axis {}, but input {} has {} = {}: they must agree",
                quote(label_of(input)), size, given, axis, quote(label_of(binder)), size, earlier);
      } else if (!size.is_constant()) {
        formulas.push_back({size, Condition::Relation::equal, given,
                            text("axis {} of input {} must be {}", axis, quote(label_of(input)), size)});
      }
    }
  }
  std::erase_if(formulas, [&](const Condition& formula) { return !is_bound(symbols_in(formula), bindings); });
  check_conditions(formulas, bindings, graph);
  return bindings;
}

void check_conditions(std::span<const Condition> conditions, const Bindings& bindings, const Graph& graph) {
  for (const Condition& condition : conditions) {
    if (condition.holds(bindings)) continue;
    const std::string symbols = describe_symbols(symbols_in(condition), bindings, graph);
    // A choice between sizes is written as a product that must be zero, whose value would tell the reader nothing.
    if (condition.relation == Condition::Relation::equal && condition.right == 0)
      fail(Fault::invalid, "{} ({})", condition.meaning, symbols);
    fail(Fault::invalid, "{}, but found {} and {} ({})", condition.meaning, condition.left.evaluate(bindings),
         condition.right.evaluate(bindings), symbols);
  }
}

void complete_hint(const Graph& graph, Bindings& hint) {
  std::vector<std::string> guessed;
  for (const Value input : graph.inputs()) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      for (const std::string& symbol : symbols_in(Shape{input.size(axis)})) {
        if (hint.contains(symbol)) continue;
        guess(symbol, likely_size(input.shape(), axis), graph.conditions(), hint);
        guessed.push_back(symbol);
      }
    }
  }
  for (const std::string& symbol : guessed) {
    if (const std::optional<int64_t> sum = sum_in_name(symbol, hint)) guess(symbol, *sum, graph.conditions(), hint);
  }
}

void guess(const std::string& symbol, int64_t likely, std::span<const Condition> conditions, Bindings& hint) {
  int64_t& value = hint[symbol] = likely;
  Ints candidates = {likely};
  std::vector<const Condition*> completed;
  for (const Condition& condition : conditions) {
    const std::set<std::string> symbols = symbols_in(condition);
    if (!symbols.contains(symbol) || !is_bound(symbols, hint)) continue;
    completed.push_back(&condition);
    // One of these meets the condition exactly, if it is a sum with this symbol as a term.
    const int64_t excess = (condition.left - condition.right).evaluate(hint);
    candidates.insert(candidates.end(), {likely - excess, likely + excess});
  }
  candidates.insert(candidates.end(), {256, 512, 1024, 64, 32, 16, 8, 4, 3, 2, 1, 16000, 0});

  const auto holds = [&](const Condition* condition) {
    try {
      return condition->holds(hint);
    } catch (const Error&) {
      return false;  // The candidate is so large that a size overflows.
    }
  };
  for (const int64_t candidate : candidates) {
    value = candidate;
    if (candidate >= 0 && std::all_of(completed.begin(), completed.end(), holds)) return;
  }
  value = likely;
}

size_t nearest_plan(std::span<const Plan> plans, const Bindings& bindings) {
  const auto magnitude = [](int64_t size) { return std::log(std::max(static_cast<double>(size), 0.5)); };
  size_t nearest = 0;
  double least = std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < plans.size(); ++i) {
    double distance = 0;
    for (const auto& [symbol, value] : bindings) {
      distance += std::abs(magnitude(value) - magnitude(plans[i].hint.at(symbol)));
    }
    if (distance < least) {
      least = distance;
      nearest = i;
    }
  }
  return nearest;
}

std::set<std::string> symbols_in(const Shape& dims) {
  std::set<std::string> symbols;
  for (const Dim& dim : dims) dim.collect_symbols(symbols);
  return symbols;
}

std::set<std::string> symbols_in(const Condition& condition) {
  return symbols_in(Shape{condition.left, condition.right});
}

bool is_bound(const std::set<std::string>& symbols, const Bindings& bindings) {
  return std::all_of(symbols.begin(), symbols.end(), [&](const std::string& name) { return bindings.contains(name); });
}

}  // namespace ingot
