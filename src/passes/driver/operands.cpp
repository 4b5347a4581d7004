#include "passes/driver/operands.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/view.hpp"

namespace ingot {

bool is_a(Function function, Value value) {
  const auto* op = value.as<ops::Elementwise>();
  return op != nullptr && op->function == function;
}

bool is_matrix_op(const Op& op) { return op.traits().multiplied_inputs > 0; }

bool is_norm_of_rows(Value value) {
  const auto* norm = value.as<ops::Normalize>();
  return norm != nullptr && norm->axes == Ints{value.rank() - 1};
}

bool is_by_column(Value operand) {
  return operand.rank() == 0 || product(std::span(operand.shape()).first(operand.rank() - 1)) == 1;
}

bool keeps_matrices(Value value) {
  return value.as<ops::Reshape>() && value.rank() >= 2 && value.input(0).rank() >= 2 &&
         std::ranges::equal(std::span(value.shape()).last(2), std::span(value.input(0).shape()).last(2));
}

bool swaps_last_axes(Value value) {
  const auto* transpose = value.as<ops::Transpose>();
  return transpose != nullptr && value.rank() >= 2 && transpose->order.back() == value.rank() - 2 &&
         std::is_sorted(transpose->order.begin(), transpose->order.end() - 1) &&
         transpose->order[value.rank() - 2] == value.rank() - 1;
}

Shape with_last_size(Value value, const Dim& size) {
  Shape shape = value.shape();
  shape.back() = size;
  return shape;
}

Value redo(Value value, const Values& inputs) { return add_op(value.node->op, inputs); }

Value redo_as_its_layer(Value value, const Values& inputs) {
  value.node->graph->set_origins(value.node->origins);
  return redo(value, inputs);
}

Value behind_views(Value value) {
  constexpr int longest_chain = 16;
  for (int step = 0; step < longest_chain && value.node->op.role() == Role::view; ++step) value = value.input(0);
  return value;
}

Values values_between(Value source, const Values& ends, const Uses& uses) {
  constexpr size_t most_values = 96;
  std::map<int, Value> earlier;
  for (Values pending = ends; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (value.node->id <= source.node->id || uses.is_fixed(value)) continue;
    if (earlier.emplace(value.node->id, value).second)
      std::ranges::copy(value.node->inputs, std::back_inserter(pending));
    if (earlier.size() > most_values) return {};
  }
  Values path = {source};
  const auto is_on_path = [&](Value value) { return std::ranges::count(path, value) > 0; };
  int64_t other_readers = uses.count(source) - std::ssize(ends);
  for (const auto& [id, value] : earlier) {
    const int64_t readings = std::ranges::count_if(value.node->inputs, is_on_path);
    if (readings == 0) continue;
    other_readers += uses.count(value) - readings;
    path.push_back(value);
  }
  return other_readers == 0 && std::ranges::all_of(ends, is_on_path) ? path : Values();
}

std::optional<double> uniform_value(Value value) {
  const Tensor* tensor = constant_of(behind_views(value));
  if (!tensor || tensor->count() == 0 || tensor->dtype() == DType::string || tensor->is_deferred()) return std::nullopt;
  const double first = tensor->number(0);
  // Past this, a double cannot tell integers apart.
  if (is_integer(tensor->dtype()) && std::abs(first) >= 0x1p53) return std::nullopt;
  for (int64_t index = 1; index < tensor->count(); ++index) {
    const double other = tensor->number(index);
    if (other != first || std::signbit(other) != std::signbit(first)) return std::nullopt;
  }
  return first;
}

Value unbroadcast(Value value) {
  if (!value.as<ops::Broadcast>()) return value;
  const Value small = value.input(0);
  for (int axis = 0; axis < small.rank(); ++axis) {
    if (small.size(axis) != 1 && small.size(axis) != value.size(axis)) return value;
  }
  return small;
}

Value leading_operand(Value result, const Uses& uses) {
  // Of two views of one value, the plainer leads. Rewrites keep this order, so they cannot undo one another.
  const auto rank = [](Value value) { return std::pair(behind_views(value).node->id, !value.as<ops::Transpose>()); };
  Value leader;
  for (const Value operand : result.node->inputs) {
    const bool is_whole = result.as<ops::Concat>() || operand.shape() == result.shape();
    if (!is_whole || uses.is_fixed(behind_views(operand)) || unbroadcast(operand) != operand) continue;
    if (!leader || rank(operand) > rank(leader)) leader = operand;
  }
  return leader;
}

Value reshape_operand(Value operand, const Shape& from, const Shape& to) {
  if (operand.rank() == 0) return operand;
  Shape grown = operand.shape();
  Shape shape = to;
  for (const AxisGroup& group : reshape_groups(from, to)) {
    const auto sizes = std::span(grown).subspan(group.from_begin, group.from_end - group.from_begin);
    if (product(sizes) == 1) {
      std::fill(shape.begin() + group.to_begin, shape.begin() + group.to_end, 1);
    } else {
      std::copy_n(from.begin() + group.from_begin, sizes.size(), sizes.begin());
    }
  }
  return reshape(broadcast(operand, grown), shape);
}

std::optional<Dim> largest_of_even_indices(Value indices) {
  const Values terms = is_a(Function::add, indices) ? indices.node->inputs : Values{indices};
  Dim largest = 0;
  for (const Value term : terms) {
    const std::optional<View> view = behind_views(term).as<ops::Iota>() ? view_of(term) : std::nullopt;
    if (!view) return std::nullopt;
    largest += view->base.size(0) - 1;
  }
  return largest;
}

std::optional<Scaled> as_scaled(Value value) {
  const bool divides = is_a(Function::div, value);
  if ((!divides && !is_a(Function::mul, value)) || !is_float(value.dtype())) return std::nullopt;
  for (int side = divides ? 1 : 0; side < 2; ++side) {
    const Value other = value.input(1 - side);
    const std::optional<double> number = value.input(side).rank() == 0 ? scalar_of(value.input(side)) : std::nullopt;
    if (number && std::isnormal(*number)) return Scaled{other, divides ? 1 / *number : *number};
  }
  return std::nullopt;
}

}  // namespace ingot
