// A convolution wants its channels in multiples of 8. Where another convolution makes them, zero filters added to that
// one spare the kernel that would pad its result.
#include <algorithm>
#include <map>

#include "cuda/lowering/rules.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/grouping.hpp"

namespace ingot::cuda {
namespace {

constexpr int64_t filter_multiple = 8;
constexpr size_t most_activation_nodes = 12;

/// By id: a convolution first, and then its activation.
using Producers = std::map<int, Value>;

/// Whether an epilogue does it cheaply.
bool is_activation_step(Value value) {
  using enum Function;
  const auto makes_it = [&](Function function) { return is_a(function, value); };
  return value.as<ops::Reshape>() ||
         std::ranges::any_of(std::array{add, sub, mul, min, max, tanh, sigmoid, gelu, gelu_tanh}, makes_it);
}

/// Empty unless `x` is an activation of one plain convolution, and nothing else reads any part of that.
Producers find_producers(Value x, const Uses& uses) {
  Producers found;
  int readings = 0;
  for (Values pending = {x}; !pending.empty() && found.size() <= most_activation_nodes;) {
    const Value value = pending.back();
    pending.pop_back();
    if (is_literal(value)) continue;
    ++readings;
    if (!found.emplace(value.node->id, value).second || value.as<ops::Conv>()) continue;
    if (!is_activation_step(value)) return {};
    pending.insert(pending.end(), value.node->inputs.begin(), value.node->inputs.end());
  }
  if (found.empty() || found.size() > most_activation_nodes) return {};
  const Value first = found.begin()->second;
  for (const auto& [id, value] : found) {
    if ((value.as<ops::Conv>() != nullptr) != (value == first) || value.type().count() != x.type().count()) return {};
    readings -= uses.count(value);
  }
  const bool is_plain = first.as<ops::Conv>()->groups == 1 && first.shape() == x.shape();
  return is_plain && readings == 0 ? found : Producers();
}

Value aligned_along(Value x, int axis) {
  Shape after(x.rank(), 0);
  after[axis] = round_up(x.size(axis), filter_multiple) - x.size(axis);
  return pad(x, Shape(x.rank(), 0), after);
}

/// Reshapes are left out: the activation starts and ends in one shape.
Value with_aligned_filters(const Producers& producers) {
  std::unordered_map<Value, Value> wide;
  for (const auto& [id, value] : producers) {
    Values inputs = value.node->inputs;
    if (value.as<ops::Conv>()) {
      for (Value& weights : std::span(inputs).subspan(1)) weights = aligned_along(weights, 0);
    } else {
      for (Value& input : inputs) input = is_literal(input) ? input : wide.at(input);
    }
    wide[value] = value.as<ops::Reshape>() ? inputs[0] : redo_as_its_layer(value, inputs);
  }
  return wide.at(producers.rbegin()->second);
}

}  // namespace

Value align_filters(Value result, const Uses& uses) {
  const auto* conv = result.as<ops::Conv>();
  if (conv == nullptr || conv->groups != 1 || channel_multiple(result.input(0)) != filter_multiple) return {};
  Values operands = result.node->inputs;
  const Dim channels = operands[0].size(-1);
  if (!channels.is_constant() || channels.is_multiple_of(filter_multiple)) return {};
  const Producers producers = find_producers(operands[0], uses);
  if (producers.empty()) return {};
  // A zero filter makes NaN of an infinity, which the zero weights that meet it next would spread.
  const Value wide = with_aligned_filters(producers);
  operands[0] = select(less(iota(*result.node->graph, wide.size(-1)), channels.constant()), wide, 0.0);
  result.node->graph->set_origins(result.node->origins);
  operands[1] = aligned_along(operands[1], result.rank() - 1);
  return redo(result, operands);
}

}  // namespace ingot::cuda
