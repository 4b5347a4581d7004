// A detector keeps its best few hundred boxes, and a text encoder the token that ends each sentence. Work that treats
// rows one by one need only be done for the rows that such a gather takes.
#include <algorithm>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/packed.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"

namespace ingot {
namespace {

/// Whether a kernel makes each row of `value`, along its last axis, from that row alone of its first input.
bool is_made_by_row(Value value) {
  if (const auto* softmax = value.as<ops::Softmax>()) return softmax->axis == value.rank() - 1;
  const bool is_product = value.as<ops::MatMul>() || value.as<ops::PackedMatMul>();
  return is_product ? value.input(1).rank() == 2 : is_norm_of_rows(value);
}

bool regroups_rows(Value value) {
  return value.as<ops::Reshape>() && value.input(0).rank() > 1 && value.input(0).size(-1) == value.size(-1) &&
         known_at_most(1, value.size(-1));
}

/// Whether the gather can go on to such a kernel. If it stopped short, it would only part a kernel from its epilogue.
bool reaches_kernel(Value value, const Uses& uses) {
  constexpr int farthest = 8;
  for (int step = 0; step < farthest && value && uses.count(value) == 1 && !uses.is_fixed(value); ++step) {
    if (regroups_rows(value)) {
      value = value.input(0);
    } else if (value.node->op.role() == Role::elementwise) {
      value = leading_operand(value, uses);
    } else {
      return is_made_by_row(value);
    }
  }
  return false;
}

/// Free sizes are not known yet, so they all count as one typical size.
int64_t typical(const Dim& size) {
  constexpr int64_t typical_size = 64;
  std::set<std::string> symbols;
  size.collect_symbols(symbols);
  Bindings bindings;
  for (const std::string& symbol : symbols) bindings[symbol] = typical_size;
  return size.evaluate(bindings);
}

/// Merges or adds axes just before the last, so that a batch stays the first axis.
Value with_rank(Value rows, int rank) {
  Shape shape(rank, 1);
  for (int axis = 0; axis < rows.rank() - 1; ++axis) shape[std::min(axis, rank - 2)] *= rows.size(axis);
  shape.back() = rows.size(-1);
  return reshape(rows, shape);
}

Value gather_first(Value result, const Uses& uses) {
  const auto* op = result.as<ops::Gather>();
  if (!op || op->axis == result.input(0).rank() - 1 || !reaches_kernel(result.input(0), uses)) return {};
  const Value data = result.input(0);
  const Value indices = result.input(1);
  const int64_t taken = typical(indices.type().count());
  if (taken == 0 || taken > typical(data.size(op->axis)) / 2) return {};

  Value whole = data;
  while (regroups_rows(whole)) whole = whole.input(0);
  const auto gather_rows = [&](Value x) {
    const Value all = reshape(broadcast(x, with_last_size(whole, x.size(-1))), with_last_size(data, x.size(-1)));
    return with_rank(gather(all, indices, op->axis), whole.rank());
  };
  Values inputs = whole.node->inputs;
  for (Value& input : std::span(inputs).first(is_made_by_row(whole) ? 1 : inputs.size())) {
    if (!is_by_column(input)) input = gather_rows(input);
  }
  return reshape(redo_as_its_layer(whole, inputs), result.shape());
}

}  // namespace

Rules gather_rules() { return {rule("gather-first", gather_first)}; }

}  // namespace ingot
