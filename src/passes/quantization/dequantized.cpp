#include "passes/quantization/dequantized.hpp"

#include <ranges>
#include <utility>

#include "graph/ops/movement.hpp"
#include "graph/quantized.hpp"
#include "graph/view.hpp"
#include "passes/driver/operands.hpp"
#include "passes/rules/constants.hpp"

namespace ingot {
namespace {

/// Whether each element is known to be a value of `dtype`, as a zero point must be to stand in for padding.
bool is_held_by(DType dtype, Value value) {
  if (const std::optional<double> number = scalar_of(value)) {
    return Tensor::from_numbers(dtype, {}, {&*number, 1}).number(0) == *number;
  }
  const Value stored = behind_views(value);
  return stored.as<ops::Cast>() && stored.input(0).dtype() == dtype;
}

}  // namespace

std::optional<double> fixed_number(Value value, const Uses& uses) {
  const std::optional<Tensor> elements = uses.is_fixed(value) ? evaluate_constant(value) : std::nullopt;
  return elements ? uniform_value(constant(*value.node->graph, *elements)) : std::nullopt;
}

std::optional<Dequantized> Dequantized::of(Value value, const Uses& uses) {
  constexpr size_t longest_chain = 16;
  Dequantized found;
  for (; found.views_.size() < longest_chain && value.node->op.role() == Role::view; value = value.input(0)) {
    found.views_.push_back(&value.node->op);
  }
  const Shape& shape = value.shape();
  // A model in 16 bits rounds its dequantised values.
  if (value.as<ops::Cast>() && is_float(value.dtype()) && bits_of(value.dtype()) == 16 &&
      value.input(0).dtype() == DType::f32) {
    value = value.input(0);
  }
  const bool is_exact = value.dtype() == DType::f32 || value.dtype() == DType::i32;
  for (const auto& [function, parameter] : {std::pair(Function::mul, &found.scale_), {Function::sub, &found.zero_}}) {
    if (!is_a(function, value)) continue;
    *parameter = value.input(1);
    value = value.input(0);
  }
  if (!is_exact || !value.as<ops::Cast>() || !is_quantized(value.input(0).dtype()) || value.shape() != shape) {
    return std::nullopt;
  }
  found.bytes_ = value.input(0);
  if (found.zero_ && fixed_number(found.zero_, uses) == 0) found.zero_ = {};
  const bool is_valid = is_integer(found.dtype()) ? !found.zero_ || is_held_by(found.dtype(), found.zero_)
                                                  : !found.zero_ && value.dtype() == DType::f32;
  return is_valid ? std::optional(found) : std::nullopt;
}

Value Dequantized::quantized() const {
  Value seen = bytes_;
  for (const Op* view : views_ | std::views::reverse) seen = add_op(*view, {seen});
  return seen;
}

Value Dequantized::parameter_along(Value parameter, int axis) const {
  parameter = cast(parameter, DType::f32);
  if (parameter.type().count() == 1) return reshape(parameter, {});
  std::optional<View> view = View::whole(parameter).then(ops::Broadcast{bytes_.shape()});
  for (const Op* op : views_ | std::views::reverse) view = view ? view->then(*op) : view;
  if (!view || axis < 0) return {};
  const Dim step = std::exchange(view->strides[axis], 0);
  if (view->strides != Shape(view->strides.size(), 0) || !step.is_constant() || step == 0) return {};
  return slice(reshape(parameter, {parameter.type().count()}), 0, view->offset, view->shape[axis], step.constant());
}

std::optional<Dequantized::Parameters> Dequantized::along(int axis) const {
  const Parameters found = {scale_ ? parameter_along(scale_, axis) : scalar(*bytes_.node->graph, DType::f32, 1),
                            zero_ ? parameter_along(zero_, axis) : Value()};
  return found.scale && (found.zero || !zero_) ? std::optional(found) : std::nullopt;
}

}  // namespace ingot
