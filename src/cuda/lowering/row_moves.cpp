// Norms and reductions read their rows from anywhere, but store them in order. So a move of their results takes a
// kernel of its own, and the same move of their inputs costs nothing.
#include <algorithm>

#include "cuda/lowering/rules.hpp"
#include "graph/ops/movement.hpp"
#include "passes/driver/operands.hpp"
#include "passes/fusion/demand.hpp"

namespace ingot::cuda {
namespace {

constexpr int longest_epilogue = 6;
constexpr size_t most_streams = 4;

Values operands_at(const Values& parts, size_t operand) {
  Values operands;
  for (const Value part : parts) operands.push_back(part.node->inputs[operand]);
  return operands;
}

/// Whether the parts come from one op on operands of one element type, and nothing else reads them.
bool are_made_alike(const Values& parts, const Uses& uses) {
  return std::ranges::all_of(parts, [&](Value part) {
    return part.node->op == parts[0].node->op && uses.count(part) == 1 &&
           std::ranges::equal(part.node->inputs, parts[0].node->inputs, {}, &Value::dtype, &Value::dtype);
  });
}

/// One operand for an elementwise op on all the parts, from their own gains or biases. Null if it would be large.
Value joined_operand(const Values& parts, Values operands, int64_t axis) {
  const Value first = operands[0];
  if (!std::ranges::all_of(operands, [&](Value own) { return own.type() == first.type() && is_by_column(own); }))
    return {};
  if (std::ranges::count(operands, first) == std::ssize(operands)) return first;
  for (size_t part = 0; part < parts.size(); ++part) {
    Shape shape = raise_rank(first, parts[part].rank()).shape();
    shape[axis] = parts[part].size(axis);
    operands[part] = broadcast(operands[part], shape);
  }
  return 4 * likely_count(operands[0]) <= likely_count(parts[0]) ? concat(operands, axis) : Value();
}

/// Joins the parts as `joined` does, with one norm and its epilogue. Null if they are made in any other way.
Value as_one_norm(const Values& parts, Value joined, const Uses& uses, int steps_left) {
  const Value first = parts[0];
  const int64_t axis = joined.as<ops::Concat>()->axis;
  if (steps_left == 0 || !are_made_alike(parts, uses)) return {};
  if (!is_norm_of_rows(first) && first.node->op.role() != Role::elementwise) return {};
  Values inputs;
  for (const Value input : first.node->inputs) {
    const Values operands = operands_at(parts, inputs.size());
    if (is_norm_of_rows(first)) {
      inputs.push_back(concat(operands, axis));
    } else if (input == leading_operand(first, uses) &&
               std::ranges::equal(operands, parts, {}, &Value::shape, &Value::shape)) {
      inputs.push_back(as_one_norm(operands, joined, uses, steps_left - 1));
    } else {
      inputs.push_back(joined_operand(parts, operands, axis));
    }
    if (!inputs.back()) return {};
  }
  merge_origins(parts, joined);
  return redo(first, inputs);
}

}  // namespace

Value concat_before_norm(Value result, const Uses& uses) {
  const auto* op = result.as<ops::Concat>();
  if (op == nullptr || op->axis == result.rank() - 1 || result.node->inputs.size() > most_streams) return {};
  return as_one_norm(result.node->inputs, result, uses, longest_epilogue);
}

Value transpose_before_reduce(Value result, const Uses& uses) {
  // Shorter rows would be read in pieces of less than a sector.
  constexpr int64_t shortest_row = 16;
  const auto* op = result.as<ops::Transpose>();
  if (op == nullptr || op->order.back() != result.rank() - 1 || !known_at_most(shortest_row, result.size(-1)))
    return {};
  Values casts;
  Value reduced = result.input(0);
  for (; uses.count(reduced) == 1 && (reduced.as<ops::Reshape>() || reduced.as<ops::Cast>());
       reduced = reduced.input(0)) {
    if (reduced.as<ops::Cast>()) casts.insert(casts.begin(), reduced);
  }
  const auto* reduction = reduced.as<ops::Reduce>();
  if (reduction == nullptr || uses.count(reduced) != 1 || reduction->axes != Ints{reduced.rank() - 2} ||
      reduced.size(-1) != result.size(-1)) {
    return {};
  }

  merge_origins(reduced, result);
  const Value x = reduced.input(0);
  Shape terms = with_last_size(result.input(0), x.size(-2));
  terms.push_back(x.size(-1));
  Ints order = op->order;
  order.push_back(result.rank());
  Value moved = reduce(reduction->reduction, transpose(reshape(x, terms), order), {-2});
  for (const Value step : casts) moved = redo(step, {moved});
  return reshape(moved, result.shape());
}

}  // namespace ingot::cuda
