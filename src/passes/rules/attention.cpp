#include <algorithm>

#include "graph/ops/matrix.hpp"
#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/rules.hpp"

namespace ingot {
namespace {

constexpr size_t longest_score_chain = 12;

/// A score that is replaced by this or less gets no weight.
constexpr double hiding_score = -1e4;

Value swap_heads_and_tokens(Value x) { return transpose(x, {0, 2, 1, 3}); }

/// Whether `value` only regroups the axes before the last two.
bool regroups_heads(Value value) {
  if (!value.as<ops::Reshape>() || value.rank() < 2 || value.input(0).rank() < 2) return false;
  return value.size(-1) == value.input(0).size(-1) && value.size(-2) == value.input(0).size(-2);
}

bool is_widening(Value value) {
  return value.as<ops::Cast>() && value.dtype() == DType::f32 && is_float(value.input(0).dtype()) &&
         bits_of(value.input(0).dtype()) == 16;
}

/// Whether this is select(is_nan(p), 0, p), with which exporters give zeros for a query that sees no key.
bool zeroes_nans(Value value) {
  return is_a(Function::select, value) && is_a(Function::is_nan, value.input(0)) &&
         value.input(0).input(0) == value.input(2) && uniform_value(value.input(1)) == 0;
}

/// The Softmax over the last axis that gives these weights, and whether its NaNs are zeroed on the way.
std::pair<Value, bool> softmax_behind(Value weights) {
  bool is_safe = false;
  if (is_rounding_cast(weights) && weights.input(0).dtype() == DType::f32) weights = weights.input(0);
  for (size_t step = 0; step < longest_score_chain; ++step) {
    if (regroups_heads(weights)) {
      weights = weights.input(0);
    } else if (zeroes_nans(weights)) {
      weights = weights.input(2);
      is_safe = true;
    }
  }
  const auto* softmax = weights.as<ops::Softmax>();
  return {softmax && !softmax->log && softmax->axis == weights.rank() - 1 ? weights : Value(), is_safe};
}

/// The inputs of `value` that could be the scores which it scales, masks or regroups.
std::vector<size_t> score_positions(Value value) {
  if (regroups_heads(value) || is_widening(value)) return {0};
  std::vector<size_t> positions;
  if (const auto scaled = as_scaled(value); scaled && scaled->factor > 0) {
    positions = {scaled->value == value.input(0) ? 0U : 1U};
  } else if (is_a(Function::add, value)) {
    positions = {0, 1};
  } else if (is_a(Function::select, value)) {
    for (const size_t position : {1, 2}) {
      if (uniform_value(value.input(3 - position)).value_or(0) <= hiding_score) positions.push_back(position);
    }
  }
  std::erase_if(positions, [&](size_t position) { return value.input(position).shape() != value.shape(); });
  return positions;
}

struct Step {
  Value value;
  /// Which input holds the scores so far.
  size_t scores = 0;
};

/// Finds the steps from a MatMul, which comes first, to `value`.
bool trace_scores(Value value, std::vector<Step>& steps, int& allowance) {
  if (value.as<ops::MatMul>() && value.node->inputs.size() == 2) {
    steps.push_back({value});
    return true;
  }
  for (const size_t position : score_positions(value)) {
    if (--allowance < 0) return false;
    if (!trace_scores(value.input(position), steps, allowance)) continue;
    steps.push_back({value, position});
    return true;
  }
  return false;
}

/// `x`, broadcast along those axes of `shape` where its own size is not the constant 1.
Value stretched_operand(Value x, Shape shape) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) shape[axis] = 1;
  }
  return x.rank() == 0 ? x : broadcast(x, shape);
}

/// Scores broadcast to `shape`, as the scores of queries and keys that are; null if they are no such thing.
Value stretched_scores(Value scores, const Shape& shape, const Uses& uses, int& allowance) {
  Values inputs = scores.node->inputs;
  if (--allowance < 0 || uses.count(scores) > 1 || scores.rank() != std::ssize(shape)) return {};
  if (scores.as<ops::MatMul>()) {
    if (inputs.size() > 2 || inputs[1].rank() != scores.rank()) return {};
    for (const size_t side : {0, 1}) {
      Shape sizes = shape;
      sizes.end()[-2] = shape[shape.size() - 2 + side];
      sizes.back() = inputs[side].size(-1);
      inputs[side] = stretched_operand(inputs[side], sizes);
    }
    return redo(scores, inputs);
  }
  if (scores.node->op.role() != Role::elementwise) return {};
  for (const size_t position : score_positions(scores)) {
    const Value inner = stretched_scores(inputs[position], shape, uses, allowance);
    if (!inner) continue;
    for (Value& input : inputs) input = stretched_operand(input, shape);
    inputs[position] = inner;
    return redo(scores, inputs);
  }
  return {};
}

/// Exporters often give equal sizes, such as the lengths of a mask and of the keys, symbols of their own. The scores or
/// the weights are then broadcast, in case a size turns out to be 1, which would hide the attention. Broadcasting the
/// queries and the keys comes to the same, and costs nothing.
Value stretch_before_product(Value result, const Uses& uses) {
  if (!result.as<ops::Broadcast>() || result.input(0).rank() != result.rank()) return {};
  const Value small = result.input(0);
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (small.size(axis) == 1 && result.size(axis) != 1) return {};
  }
  int allowance = longest_score_chain;
  const Value softmax = zeroes_nans(small) ? small.input(2) : small;
  const auto* op = softmax.as<ops::Softmax>();
  if (!op) return stretched_scores(small, result.shape(), uses, allowance);

  if (uses.count(small) > 1 || softmax.size(op->axis) != result.size(op->axis)) return {};
  const Value scores = stretched_scores(softmax.input(0), result.shape(), uses, allowance);
  const Value weights = scores ? redo(softmax, {scores}) : Value();
  return !weights || softmax == small ? weights : select(apply(Function::is_nan, {weights}), 0.0, weights);
}

/// The heads in the first axis of q[batch * heads, queries, size], going by the reshape that merged them.
Dim merged_heads(Value q) {
  Value x = q;
  for (size_t step = 0; step < longest_score_chain; ++step) {
    if (const auto scaled = as_scaled(x)) x = scaled->value;
    if (x.node->op.role() != Role::view) break;
    const Value before = x.input(0);
    if (x.as<ops::Reshape>() && before.rank() >= 2) {
      const bool has_heads = before.size(-1) == q.size(-1) && before.rank() == 4;
      const Dim heads = has_heads ? before.size(1) : floor_div(before.size(-1), q.size(-1));
      if (heads.is_constant() && heads.constant() > 1 && q.size(0).is_multiple_of(heads.constant())) return heads;
    }
    x = before;
  }
  return 1;
}

/// [batch, heads, queries, keys]
Shape scores_shape(const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    if (step.value.rank() == 4) return step.value.shape();
  }
  const Value scores = steps.front().value;
  const Dim all = product(std::span(scores.shape()).first(scores.rank() - 2));
  Dim heads = 1;
  if (scores.rank() == 3 && scores.input(0).size(0) == all) heads = merged_heads(scores.input(0));
  return {floor_div(all, heads), heads, scores.size(-2), scores.size(-1)};
}

/// An operand of `product`, as [batch, heads, rows, columns].
Value by_head(Value operand, Value product, const Shape& scores) {
  Shape whole = product.shape();
  std::copy(operand.shape().end() - 2, operand.shape().end(), whole.end() - 2);
  return reshape(broadcast(operand, whole), {scores[0], scores[1], operand.size(-2), operand.size(-1)});
}

/// What the steps do to the scores: multiply them by `scale`, drop those that are not in `keep`, and add `mask`.
struct Effect {
  double scale = 1;
  Value mask;
  Value keep;

  void include(const Step& step, const Shape& shape) {
    const Value value = step.value;
    const auto operand = [&](size_t position) { return reshape_operand(value.input(position), value.shape(), shape); };
    if (const auto scaled = as_scaled(value)) {
      scale *= scaled->factor;
      if (mask) mask = mask * scaled->factor;
    } else if (is_a(Function::add, value)) {
      const Value addend = cast(operand(1 - step.scores), DType::f32);
      mask = mask ? mask + addend : addend;
    } else if (is_a(Function::select, value)) {
      const double filler = uniform_value(value.input(3 - step.scores)).value_or(0);
      const Value kept = step.scores == 1 ? operand(0) : apply(Function::invert, {operand(0)});
      mask = select(kept, mask ? mask : scalar(*value.node->graph, DType::f32, 0), filler);
      keep = keep ? apply(Function::bit_and, keep, kept) : kept;
    }
  }
};

/// `x` in this narrower type, if it is only a view of what was widened from that; else null.
Value unwidened(Value x, DType narrow, size_t depth = 0) {
  if (x.dtype() == narrow) return x;
  if (depth == longest_score_chain || (x.node->op.role() != Role::view && !is_widening(x))) return {};
  const Value inner = unwidened(x.input(0), narrow, depth + 1);
  return inner && !is_widening(x) ? redo(x, {inner}) : inner;
}

/// Models in 16 bits may take one of the two products in f32. Both then get the narrow type, if that loses nothing of
/// their operands.
Values in_one_type(Values operands) {
  const DType narrow = std::ranges::min(operands, {}, [](Value x) { return bits_of(x.dtype()); }).dtype();
  const bool can_narrow = std::ranges::all_of(operands, [&](Value x) { return bool(unwidened(x, narrow)); });
  for (Value& x : operands) x = can_narrow ? unwidened(x, narrow) : cast(x, DType::f32);
  return operands;
}

/// softmax(mask(scale(q k'))) v
Value recognise_attention(Value result, const Uses& uses) {
  if (!result.as<ops::MatMul>() || result.node->inputs.size() > 2 || result.dtype() == DType::f64) return {};
  const Value weights = result.input(0);
  const auto [softmax, is_safe] = softmax_behind(weights);
  if (!softmax || weights.rank() < 2 || uses.count(weights) > 1) return {};
  if (!std::equal(weights.shape().begin(), weights.shape().end() - 1, result.shape().begin())) return {};
  std::vector<Step> steps;
  int allowance = 2 * longest_score_chain;
  if (!trace_scores(softmax.input(0), steps, allowance)) return {};
  const Value scores = steps.front().value;
  // A classifier between two layers is no attention.
  if (uses.is_fixed(scores.input(1)) || uses.is_fixed(result.input(1))) return {};

  merge_origins(scores, result);
  const Shape shape = scores_shape(steps);
  Effect effect;
  for (const Step& step : steps) effect.include(step, shape);
  const Values operands = in_one_type({scores.input(0), scores.input(1), result.input(1)});
  Values inputs = {swap_heads_and_tokens(by_head(operands[0], scores, shape)),
                   swap_heads_and_tokens(by_head(operands[1], scores, shape)),
                   transpose(by_head(operands[2], result, shape), {0, 3, 1, 2})};
  if (effect.mask) inputs.push_back(raise_rank(effect.mask, 4));
  if (effect.keep) inputs.push_back(raise_rank(effect.keep, 4));
  const ops::Attention op = {
      .scale = effect.scale,
      .safe_softmax = is_safe,
      .zeroes_nans = is_safe,
      .half_scores = effect.mask && (scores.dtype() == DType::f16 || result.dtype() == DType::f16)};
  return cast(reshape(swap_heads_and_tokens(add_op(op, inputs)), result.shape()), result.dtype());
}

/// `value` without the number that it was multiplied by before some views.
std::optional<Scaled> unscaled(Value value, size_t depth = 0) {
  if (value.node->op.role() != Role::view || depth == longest_score_chain) return as_scaled(value);
  std::optional<Scaled> inner = unscaled(value.input(0), depth + 1);
  if (inner) inner->value = redo(value, {inner->value});
  return inner;
}

Value absorb_scale(Value result, const Uses& /*uses*/) {
  const auto* op = result.as<ops::Attention>();
  for (size_t position = 0; op && position < 2; ++position) {
    const std::optional<Scaled> scaled = unscaled(result.input(position));
    if (!scaled || scaled->factor < 0) continue;
    Values inputs = result.node->inputs;
    inputs[position] = scaled->value;
    ops::Attention rescaled = *op;
    rescaled.scale *= scaled->factor;
    return add_op(rescaled, inputs);
  }
  return {};
}

/// If `x` repeats each place along this axis several times in a row, one of each; else null.
Value without_repeats(Value x, int64_t axis, size_t depth = 0) {
  if (depth == longest_score_chain) return {};
  if (const auto* op = x.as<ops::Transpose>()) {
    const Value distinct = without_repeats(x.input(0), op->order[axis], depth + 1);
    return distinct ? transpose(distinct, op->order) : Value();
  }
  if (x.as<ops::Broadcast>() && x.input(0).rank() > 0 && x.input(0).size(axis) == x.size(axis)) {
    const Value distinct = without_repeats(x.input(0), axis, depth + 1);
    Shape shape = x.shape();
    if (distinct) shape[axis] = distinct.size(axis);
    return distinct ? broadcast(distinct, shape) : Value();
  }
  if (!x.as<ops::Reshape>() || x.input(0).rank() != x.rank() + 1) return {};
  const Value repeated = x.input(0);
  const Value small = unbroadcast(repeated);
  Shape single = repeated.shape();
  single[axis + 1] = 1;
  if (small == repeated || small.shape() != single) return {};
  single.erase(single.begin() + axis + 1);
  Shape merged = single;
  merged[axis] *= repeated.size(axis + 1);
  return merged == x.shape() ? reshape(small, single) : Value();
}

Value group_heads(Value result, const Uses& /*uses*/) {
  if (!result.as<ops::Attention>()) return {};
  Values inputs = result.node->inputs;
  inputs[1] = without_repeats(inputs[1], 2);
  inputs[2] = without_repeats(inputs[2], 2);
  return inputs[1] && inputs[2] && inputs[1].size(2) == inputs[2].size(2) ? redo(result, inputs) : Value();
}

Value shrink_mask(Value result, const Uses& /*uses*/) {
  if (!result.as<ops::Attention>() || result.node->inputs.size() < 4) return {};
  Values inputs = result.node->inputs;
  if (inputs.size() == 5 && uniform_value(inputs[4]) == 1) inputs.pop_back();
  if (inputs.size() == 4 && uniform_value(inputs[3]) == 0) inputs.pop_back();
  for (Value& mask : std::span(inputs).subspan(3)) mask = raise_rank(unbroadcast(mask), 4);
  return redo(result, inputs);
}

}  // namespace

Rules attention_rules() {
  return {rule("attention-stretch", stretch_before_product), rule("attention", recognise_attention),
          rule("attention-scale", absorb_scale), rule("attention-grouped-heads", group_heads),
          rule("attention-mask", shrink_mask)};
}

}  // namespace ingot
