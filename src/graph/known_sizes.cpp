#include "graph/known_sizes.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/build.hpp"
#include "graph/ops/movement.hpp"
#include "graph/ops/sources.hpp"
#include "graph/view.hpp"

namespace ingot {
namespace {

/// Enough for the pads of any tensor.
constexpr int64_t most_elements = 64;

using Elements = std::optional<Shape>;

bool is_tracked(const Type& type) {
  const bool tracked_dtype = type.dtype == DType::i64 || type.dtype == DType::i32 || type.dtype == DType::boolean;
  const auto is_small = [](const Dim& size) { return size.is_constant() && size.constant() <= most_elements; };
  return tracked_dtype && type.is_tensor() && type.rank() <= 8 && std::ranges::all_of(type.shape, is_small) &&
         type.count().constant() <= most_elements;
}

bool all_constant(const Shape& values) { return std::ranges::all_of(values, &Dim::is_constant); }

/// 1 if a < b, else 0.
Dim is_less(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.constant() < b.constant() ? 1 : 0;
  if (known_at_most(b, a)) return 0;
  if (known_at_most(a + 1, b)) return 1;
  return min(max(b - a, 0), 1);
}

Dim is_equal(const Dim& a, const Dim& b) {
  const Dim below = is_less(a, b);
  const Dim above = is_less(b, a);
  return below == 1 || above == 1 ? 0 : 1 - max(below, above);
}

/// Division that rounds towards zero.
std::optional<Dim> quotient(const Dim& a, const Dim& b) {
  if (!known_at_most(0, b) || b == 0) return std::nullopt;
  if (known_at_most(0, a)) return floor_div(a, b);
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

std::optional<Dim> fold_function(Function function, DType dtype, const Shape& in) {
  const bool logical = dtype == DType::boolean;
  switch (function) {
    case Function::neg: return -in[0];
    case Function::abs: return max(in[0], -in[0]);
    case Function::add: return in[0] + in[1];
    case Function::sub: return in[0] - in[1];
    case Function::mul: return in[0] * in[1];
    case Function::div: return quotient(in[0], in[1]);
    case Function::rem: {
      const std::optional<Dim> times = quotient(in[0], in[1]);
      return times ? std::optional(in[0] - *times * in[1]) : std::nullopt;
    }
    case Function::min: return min(in[0], in[1]);
    case Function::max: return max(in[0], in[1]);
    case Function::equal: return is_equal(in[0], in[1]);
    case Function::less: return is_less(in[0], in[1]);
    case Function::less_equal: return 1 - is_less(in[1], in[0]);
    case Function::select: return in[0] * in[1] + (1 - in[0]) * in[2];
    case Function::invert: return (logical ? 1 : -1) - in[0];
    case Function::bit_and: return logical ? std::optional(min(in[0], in[1])) : std::nullopt;
    case Function::bit_or: return logical ? std::optional(max(in[0], in[1])) : std::nullopt;
    case Function::bit_xor: return logical ? std::optional(1 - is_equal(in[0], in[1])) : std::nullopt;
    default: return std::nullopt;
  }
}

/// The place in its base of each element of a view.
std::optional<Ints> places(const std::optional<View>& view) {
  if (!view || !view->offset.is_constant() || !all_constant(view->strides)) return std::nullopt;
  Ints result = {view->offset.constant()};
  for (size_t axis = 0; axis < view->shape.size(); ++axis) {
    Ints longer;
    for (const int64_t place : result) {
      for (int64_t i = 0; i < view->shape[axis].constant(); ++i) {
        longer.push_back(place + i * view->strides[axis].constant());
      }
    }
    result = std::move(longer);
  }
  return result;
}

Elements fold_view(const Op& op, Value input, const Shape& elements) {
  if (op.as<ops::Reshape>()) return elements;
  const std::optional<Ints> chosen = places(View::whole(input).then(op));
  if (!chosen) return std::nullopt;
  Shape result;
  for (const int64_t place : *chosen) result.push_back(elements.at(place));
  return result;
}

Elements fold_elementwise(Function function, const Values& inputs, const std::vector<Shape>& elements,
                          const Type& type) {
  std::vector<Shape> spread;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Elements operand = fold_view(ops::Broadcast{type.shape}, inputs[i], elements[i]);
    if (!operand) return std::nullopt;
    spread.push_back(std::move(*operand));
  }
  Shape result;
  for (size_t place = 0; place < spread[0].size(); ++place) {
    Shape operands;
    for (const Shape& operand : spread) operands.push_back(operand[place]);
    const std::optional<Dim> element = fold_function(function, inputs.back().dtype(), operands);
    if (!element) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

int64_t count_before(const Shape& shape, int64_t axis) { return product(std::span(shape).first(axis)).constant(); }

Shape fold_concat(int64_t axis, const std::vector<Shape>& parts, const Type& type) {
  const int64_t rows = count_before(type.shape, axis);
  Shape result;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Shape& part : parts) {
      const int64_t length = std::ssize(part) / rows;
      result.insert(result.end(), part.begin() + row * length, part.begin() + (row + 1) * length);
    }
  }
  return result;
}

Elements fold_gather(int64_t axis, Value data, const Shape& elements, const Shape& indices) {
  if (elements.empty() || !all_constant(indices)) return std::nullopt;
  const int64_t rows = count_before(data.shape(), axis);
  const int64_t size = data.size(axis).constant();
  const int64_t length = std::ssize(elements) / (rows * size);
  Shape result;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Dim& given : indices) {
      const int64_t index = std::clamp<int64_t>(given.constant() + (given.constant() < 0 ? size : 0), 0, size - 1);
      const auto first = elements.begin() + (row * size + index) * length;
      result.insert(result.end(), first, first + length);
    }
  }
  return result;
}

Elements fold_total(Reduction reduction, const Shape& elements) {
  if (elements.empty() || reduction == Reduction::mean) return std::nullopt;
  Dim total = elements[0];
  for (const Dim& element : std::span(elements).subspan(1)) {
    switch (reduction) {
      case Reduction::sum: total += element; break;
      case Reduction::product: total *= element; break;
      case Reduction::min: total = min(total, element); break;
      default: total = max(total, element); break;
    }
  }
  return Shape{total};
}

Shape fold_cast(Shape elements, DType to) {
  if (to == DType::boolean) {
    for (Dim& element : elements) element = 1 - is_equal(element, 0);
  }
  return elements;
}

Elements fold_elements(const Op& op, const Values& inputs, const std::vector<Shape>& elements, const Type& type) {
  if (op.role() == Role::view) return fold_view(op, inputs[0], elements[0]);
  if (const auto* each = op.as<ops::Elementwise>()) return fold_elementwise(each->function, inputs, elements, type);
  if (const auto* concat = op.as<ops::Concat>()) return fold_concat(concat->axis, elements, type);
  if (const auto* gather = op.as<ops::Gather>()) return fold_gather(gather->axis, inputs[0], elements[0], elements[1]);
  if (const auto* cast = op.as<ops::Cast>()) return fold_cast(elements[0], cast->to);
  if (const auto* reduce = op.as<ops::Reduce>(); reduce && type.count() == 1) {
    return fold_total(reduce->reduction, elements[0]);
  }
  return std::nullopt;
}

/// Whether no element is known to wrap round in its type. Sizes that a model casts to i32 are taken to fit.
bool fits(const Shape& elements, DType dtype) {
  return std::ranges::all_of(elements, [&](const Dim& element) {
    if (dtype == DType::boolean) return !element.is_constant() || element == 0 || element == 1;
    return dtype == DType::i64 || element.constant_term() == static_cast<int32_t>(element.constant_term());
  });
}

}  // namespace

std::optional<Shape> known_sizes(Value value) {
  if (const auto* sizes = value.as<ops::Sizes>()) return sizes->values;
  const Tensor* tensor = constant_of(value);
  if (!tensor || !is_tracked(value.type())) return std::nullopt;
  Shape elements;
  for (int64_t i = 0; i < tensor->count(); ++i) elements.emplace_back(tensor->integer(i));
  return elements;
}

Value fold_sizes(const Op& op, const Values& inputs) {
  std::vector<Shape> elements;
  std::vector<const Type*> types;
  for (const Value& input : inputs) {
    Elements known = known_sizes(input);
    if (!known || !is_tracked(input.type())) return {};
    elements.push_back(std::move(*known));
    types.push_back(&input.type());
  }
  std::vector<Condition> conditions;
  const Type type = op.infer(Operands(types, conditions)).at(0);
  if (!conditions.empty() || !is_tracked(type)) return {};

  Elements result;
  try {
    result = fold_elements(op, inputs, elements, type);
  } catch (const Error&) {
    return {};  // A Dim overflowed, whereas the op wraps round.
  }
  if (!result || !fits(*result, type.dtype)) return {};
  return sizes(*inputs[0].node->graph, *result, evaluate(type.shape, {}), type.dtype);
}

}  // namespace ingot
