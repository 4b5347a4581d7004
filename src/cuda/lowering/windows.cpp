// Windowed attention shifts, pads and transposes a norm's rows on their way to the projection. A norm can read its rows
// from anywhere, so moving them before it spares that copy.
#include <algorithm>

#include "cuda/lowering/rules.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"

namespace ingot::cuda {
namespace {

constexpr int longest_path = 24;

/// The norm over the last axis that is reached from `value` through each op's first operand of whole rows, or null.
Value norm_behind(Value value) {
  for (int step = 0; step < longest_path; ++step) {
    if (is_norm_of_rows(value)) return value;
    const auto rows = std::ranges::find_if_not(value.node->inputs, is_by_column);
    if (rows == value.node->inputs.end() || value.node->op.role() == Role::kernel) break;
    value = *rows;
  }
  return {};
}

/// Whether each row of `value` is a row of the values on the path, or zeros.
bool moves_rows(Value value, const Values& path) {
  const auto is_on_path = [&](Value input) { return std::ranges::count(path, input) > 0; };
  const int last = value.rank() - 1;
  if (last < 0 || value.size(-1) != path.front().size(-1) || !is_on_path(value.input(0))) return false;
  if (const auto* op = value.as<ops::Transpose>()) return op->order.back() == last;
  if (const auto* op = value.as<ops::Slice>()) return op->steps.back() == 1;
  if (const auto* op = value.as<ops::Pad>()) return op->before.back() == 0 && scalar_of(value.input(1)) == 0;
  if (value.as<ops::Concat>()) return std::ranges::all_of(value.node->inputs, is_on_path);
  return value.as<ops::Reshape>() != nullptr;
}

Op for_rows_of(const Dim& size, Value move) {
  const Shape shape = with_last_size(move, size);
  if (const auto* op = move.as<ops::Slice>()) return ops::Slice{op->starts, op->steps, shape};
  return move.as<ops::Reshape>() ? ops::Reshape{shape} : move.node->op;
}

/// Applies `moves` to `x`, in place of the value that they start from. Its rows may have another length.
Value moved(std::span<const Value> moves, Value x) {
  std::unordered_map<Value, Value> copies = {{moves.front().input(0), x}};
  for (const Value move : moves) {
    Values inputs;
    for (const Value input : move.node->inputs)
      inputs.push_back(input.rank() == 0 ? scalar(*x.node->graph, x.dtype(), 0) : copies.at(input));
    copies[move] = add_op(for_rows_of(x.size(-1), move), inputs);
  }
  return copies.at(moves.back());
}

/// A norm and the steps after it, such as its gain and its bias, for other rows.
Value normalized(std::span<const Value> steps, Value rows) {
  ops::Normalize op = *steps.front().as<ops::Normalize>();
  op.axes = {rows.rank() - 1};
  rows = add_op(op, {rows});
  for (size_t step = 1; step < steps.size(); ++step) {
    Values operands = steps[step].node->inputs;
    for (Value& operand : operands) {
      if (operand == steps[step - 1]) {
        operand = rows;
      } else if (operand.rank() > 0) {
        operand = raise_rank(reshape(operand, {operand.size(-1)}), rows.rank());
      }
    }
    rows = redo(steps[step], operands);
  }
  return rows;
}

/// A norm makes its bias of a row of zeros, so the rows that `moves` add must be cleared again.
Value with_zero_padding(std::span<const Value> moves, Value rows) {
  if (std::ranges::none_of(moves, [](Value move) { return move.as<ops::Pad>() != nullptr; })) return rows;
  const Shape column = with_last_size(moves.front().input(0), 1);
  return select(moved(moves, broadcast(scalar(*rows.node->graph, DType::boolean, 1), column)), rows, 0.0);
}

}  // namespace

Value move_rows_before_norm(Value result, const Uses& uses) {
  if (!result.as<ops::MatMul>() || result.input(1).rank() != 2) return {};
  Values inputs = result.node->inputs;
  const std::optional<View> view = view_of(inputs[0]);
  if (view && view->is_contiguous() && view->base.node->op.role() != Role::indexing) return {};
  const Value norm = norm_behind(inputs[0]);
  const Values path = norm ? values_between(norm, {inputs[0]}, uses) : Values();
  if (path.empty()) return {};

  // The gain and the bias come first.
  auto end = path.begin() + 1;
  for (; end != path.end() && end->node->op.role() == Role::elementwise; ++end) {
    const auto is_at_hand = [&](Value input) { return input == end[-1] || is_by_column(input); };
    if (end->shape() != norm.shape() || !std::ranges::all_of(end->node->inputs, is_at_hand)) return {};
  }
  const std::span moves(end, path.end());
  const Values moving(end - 1, path.end());
  if (moves.empty() || !std::ranges::all_of(moves, [&](Value move) { return moves_rows(move, moving); })) return {};

  merge_origins(path, path.back());
  inputs[0] = with_zero_padding(moves, normalized({path.begin(), end}, moved(moves, norm.input(0))));
  return redo_as_its_layer(result, inputs);
}

}  // namespace ingot::cuda
