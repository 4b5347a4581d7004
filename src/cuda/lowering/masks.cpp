// Attention computes a mask that is as large as its scores, such as a relative position bias, in its inner loop.
#include <algorithm>
#include <cmath>

#include "cuda/lowering/rules.hpp"
#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"

namespace ingot::cuda {
namespace {

constexpr int most_visited_nodes = 32;
constexpr int64_t most_evaluated_indices = int64_t{1} << 22;

/// Whether the sum of two such integers fits in 32 bits.
bool fits_31_bits(Value term, const Uses& uses) {
  if (!uses.is_fixed(term) || !known_at_most(term.type().count(), most_evaluated_indices)) return false;
  const std::optional<Tensor> numbers = evaluate_constant(term);
  constexpr int64_t limit = int64_t{1} << 30;
  return numbers &&
         std::ranges::all_of(numbers->elements<int64_t>(), [](int64_t n) { return n > -limit && n < limit; });
}

/// The indices of a gather by element are the start of each row plus a table of places.
Value narrowed_indices(Value indices, const Uses& uses) {
  if (indices.dtype() != DType::i64 || !is_a(Function::add, indices)) return indices;
  if (!fits_31_bits(indices.input(0), uses) || !fits_31_bits(indices.input(1), uses)) return indices;
  return cast(indices.input(0), DType::i32) + cast(indices.input(1), DType::i32);
}

/// Widening only what is gathered lets the source be stored in 16 bits.
Value cheapened_gather(Value gathered, const Uses& uses) {
  Value data = gathered.input(0);
  if (data.as<ops::Cast>() && is_float(data.input(0).dtype()) && bits_of(data.input(0).dtype()) == 16)
    data = data.input(0);
  return cast(redo(gathered, {data, narrowed_indices(gathered.input(1), uses)}), gathered.dtype());
}

/// It follows only sums, choices and views, through which a change of the last bit stays that small.
Value cheapened(Value term, const Uses& uses, int& allowance) {
  if (--allowance < 0 || term.dtype() != DType::f32 || uses.is_fixed(term)) return term;
  if (term.as<ops::Gather>()) return cheapened_gather(term, uses);
  if (const std::optional<Scaled> scaled = as_scaled(term)) {
    const bool fits = std::isnormal(static_cast<float>(scaled->factor));
    const Value inner = fits ? cheapened(scaled->value, uses, allowance) : scaled->value;
    return fits && (is_a(Function::div, term) || inner != scaled->value) ? inner * scaled->factor : term;
  }
  if (term.node->op.role() != Role::view && !is_a(Function::add, term) && !is_a(Function::select, term)) return term;
  Values inputs = term.node->inputs;
  for (Value& input : inputs) input = cheapened(input, uses, allowance);
  return redo(term, inputs);
}

}  // namespace

Value cheapen_mask(Value result, const Uses& uses) {
  if (!result.as<ops::Attention>() || result.node->inputs.size() < 4) return {};
  Values inputs = result.node->inputs;
  int allowance = most_visited_nodes;
  inputs[3] = cheapened(inputs[3], uses, allowance);
  return redo(result, inputs);
}

}  // namespace ingot::cuda
