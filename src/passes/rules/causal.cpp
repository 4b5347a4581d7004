#include <cmath>

#include "graph/checks.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"
#include "passes/rules/rules.hpp"

namespace ingot {
namespace {

constexpr int64_t longest_table_side = 4096;

/// Whether the last two axes are the only ones.
bool is_matrix(Value value) {
  return value.rank() >= 2 && product(std::span(value.shape()).first(value.rank() - 2)) == 1;
}

/// The matrix of which `value` is the top left corner.
Value uncut(Value value) {
  const auto is_corner = [](Value x) {
    if (x.node->op.role() != Role::view || !is_matrix(x) || !is_matrix(x.input(0))) return false;
    const auto* slice = x.as<ops::Slice>();
    if (slice) return slice->starts == Shape(x.rank(), 0) && slice->steps == Ints(x.rank(), 1);
    return x.as<ops::Reshape>() && x.size(-1) == x.input(0).size(-1) && x.size(-2) == x.input(0).size(-2);
  };
  while (is_corner(value)) value = value.input(0);
  return value;
}

/// Whether `table` is a constant matrix, and `fits` each element, given whether it lies above the diagonal.
bool every_element(Value table, const Uses& uses, const std::function<bool(double element, bool is_future)>& fits) {
  if (!uses.is_fixed(table) || !is_matrix(table)) return false;
  const int64_t columns = table.size(-1).constant();
  if (columns > longest_table_side || table.size(-2).constant() > longest_table_side) return false;
  const std::optional<Tensor> elements = evaluate_constant(table);
  if (!elements) return false;
  for (int64_t index = 0; index < elements->count(); ++index) {
    if (!fits(elements->number(index), index % columns > index / columns)) return false;
  }
  return true;
}

/// If `value` counts along this axis of a matrix and is broadcast along the other, where it starts.
std::optional<double> first_position(Value value, int64_t axis) {
  if (!is_matrix(value) || value.size(axis == -1 ? -2 : -1) != 1) return std::nullopt;
  double first = 0;
  while (value.as<ops::Reshape>() || (is_a(Function::add, value) && scalar_of(value.input(1)))) {
    if (!value.as<ops::Reshape>()) first += scalar_of(value.input(1)).value_or(0);
    value = value.input(0);
  }
  return value.as<ops::Iota>() ? std::optional(first) : std::nullopt;
}

/// Whether `condition` is `in_future` for the keys after each query, and the opposite for the rest.
bool marks_future(Value condition, bool in_future, const Uses& uses) {
  condition = uncut(condition);
  const bool is_strict = is_a(Function::less, condition);
  if (is_strict || is_a(Function::less_equal, condition)) {
    // The future is query < key; the rest is key < query + 1.
    const auto left = first_position(condition.input(0), in_future ? -2 : -1);
    const auto right = first_position(condition.input(1), in_future ? -1 : -2);
    if (left && right) return *right - *left + (is_strict ? 0 : 1) == (in_future ? 0 : 1);
  }
  return every_element(condition, uses,
                       [&](double element, bool is_future) { return (element != 0) == (is_future == in_future); });
}

Value as_causal(ops::Attention op, const Values& inputs) {
  op.causal = true;
  return add_op(op, inputs);
}

bool hides_just_the_future(Value mask, double hiding, const Uses& uses) {
  mask = uncut(mask);
  for (const size_t shown : {1, 2}) {
    if (is_a(Function::select, mask) && uniform_value(mask.input(shown)) == 0 &&
        uniform_value(mask.input(3 - shown)).value_or(0) <= hiding) {
      return marks_future(mask.input(0), shown == 2, uses);
    }
  }
  return every_element(mask, uses,
                       [&](double element, bool is_future) { return is_future ? element <= hiding : element == 0; });
}

/// The shape of a mask that is the same for every batch and head.
Shape square_shape(Value attention) { return {1, 1, attention.size(1), attention.input(1).size(1)}; }

Value recognise_causal(Value result, const Uses& uses) {
  const auto* op = result.as<ops::Attention>();
  if (!op || result.node->inputs.size() < 4) return {};
  const Value mask = result.input(3);
  if (mask.shape() != square_shape(result) || !hides_just_the_future(mask, -op->hiding_distance(), uses)) return {};
  return as_causal(*op, {result.input(0), result.input(1), result.input(2)});
}

/// select(past and padding, 0, -inf) needs only the padding, which is far smaller. With a finite filler it would not
/// do: a query that sees no key at all then weighs every key alike, the future's too.
Value split_causal(Value result, const Uses& uses) {
  const auto* op = result.as<ops::Attention>();
  if (!op || result.node->inputs.size() < 4) return {};
  Values inputs = result.node->inputs;
  const Value mask = inputs[3];
  if (!is_a(Function::select, mask) || !is_a(Function::bit_and, mask.input(0))) return {};
  if (uniform_value(mask.input(2)) != -std::numeric_limits<double>::infinity()) return {};
  for (const size_t side : {0, 1}) {
    const Value seen = mask.input(0).input(side);
    if (seen.shape() != square_shape(result) || !marks_future(seen, false, uses)) continue;
    const Value padding = mask.input(0).input(1 - side);
    inputs[3] = raise_rank(select(padding, mask.input(1), mask.input(2)), 4);
    if (inputs.size() == 5 && inputs[4] == mask.input(0)) inputs[4] = raise_rank(padding, 4);
    return as_causal(*op, inputs);
  }
  return {};
}

}  // namespace

Rules causal_rules() {
  return {rule("attention-causal", recognise_causal), rule("attention-causal-part", split_causal)};
}

}  // namespace ingot
