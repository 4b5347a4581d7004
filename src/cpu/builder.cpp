#include "cpu/builder.hpp"

#include <algorithm>
#include <cmath>

#include "graph/quantized.hpp"

namespace ingot::cpu {
namespace {

bool is_test(Function function) {
  return function == Function::equal || function == Function::less || function == Function::less_equal ||
         function == Function::is_nan;
}

/// Rounding and saturating to a byte as one function; null unless that is what a cast of `term` to `dtype` does.
TermPtr as_quantization(const VectorFunctions& functions, const Term& term, DType dtype) {
  float low = -infinity;
  float high = infinity;
  const Term* whole = take_number(take_number(&term, functions.min, high), functions.max, low);
  const bool is_u8 = dtype == DType::u8 && low == 0 && high == UINT8_MAX;
  const bool is_i8 = dtype == DType::i8 && low == INT8_MIN && high == INT8_MAX;
  if (!is_u8 && !is_i8) return nullptr;
  // With a zero point, rounding comes earlier.
  const bool is_moved = whole->function == functions.add && whole->operands[0]->function == functions.round;
  const std::optional<float> zero = is_moved ? number_in(*whole->operands[1]) : std::nullopt;
  if (whole->function != functions.round && !(zero && *zero == std::round(*zero))) {
    // A zero point that is found while running may be any number, and the cast then rounds down.
    if (!is_u8 || !is_moved) return nullptr;
    if (const Term& steps = *whole->operands[0]->operands[0]; steps.function == functions.div) {
      return term_of(functions.quantize_to_u8, dtype, {steps.operands[0], steps.operands[1], whole->operands[1]});
    }
    return term_of(functions.to_u8, dtype, {term_of(functions.floor, DType::f32, {std::make_shared<Term>(*whole)})});
  }
  const TermPtr steps = is_moved ? std::make_shared<Term>(*whole) : whole->operands[0];
  return term_of(is_u8 ? functions.to_u8 : functions.to_i8, dtype, {steps});
}

/// The array that holds x, in x's shape, if there is one.
std::optional<Array> array_of(const Lazy& x) {
  if (!x.term->is_array()) return std::nullopt;
  const std::optional<Layout> layout = x.term->array.reshaped(x.shape);
  return layout ? std::optional(x.term->array.with(*layout)) : std::nullopt;
}

}  // namespace

Lazy Lazy::of(const Array& array, DType dtype) { return {term_of(array), dtype, array.sizes}; }

Lazy Builder::constant(const Tensor& tensor) {
  const DType carrier = carrier_of(tensor.dtype());
  if (tensor.count() != 1 || carrier == tensor.dtype()) return Lazy::of(program_.constant(tensor));
  const Tensor widened(carrier, tensor.shape());
  widened.set_number(0, tensor.number(0));
  return Lazy::of(program_.constant(widened), tensor.dtype());
}

Lazy Builder::scalar(DType dtype, double value) { return constant(Tensor::from_numbers(dtype, {}, {&value, 1})); }

Lazy Builder::apply(Function function, const std::vector<Lazy>& operands, const Ints& shape) {
  std::vector<TermPtr> terms;
  terms.reserve(operands.size());
  for (const Lazy& operand : operands) terms.push_back(carried(broadcast(operand, shape)));
  const MapFunction map = find_function(program_.simd(), function, operands.back().dtype);
  const DType dtype = is_test(function) ? DType::boolean : operands.back().dtype;
  return {wrapped(term_of(map, carrier_of(dtype), std::move(terms)), dtype), dtype, shape};
}

Lazy Builder::cast(const Lazy& x, DType dtype) {
  if (dtype == x.dtype) return x;
  if (dtype == DType::boolean) {
    return apply(Function::invert, {apply(Function::equal, {x, scalar(x.dtype, 0)}, x.shape)}, x.shape);
  }
  if (dtype == DType::f8e4m3) return {held_as(held_as(carried(x), DType::f32), dtype), dtype, x.shape};
  // Bytes and floats need not go through the integers' carrier.
  if (is_quantized(x.term->dtype) && is_float(dtype)) return {held_as(x.term, DType::f32), dtype, x.shape};
  if (const TermPtr bytes = as_quantization(program_.simd().functions, *x.term, dtype)) return {bytes, dtype, x.shape};
  return {wrapped(held_as(carried(x), carrier_of(dtype)), dtype), dtype, x.shape};
}

Lazy Builder::transpose(const Lazy& x, const Ints& order) {
  if (std::ranges::is_sorted(order)) return x;
  const Array array = in_memory(x);
  return Lazy::of(array.with(array.transposed(order)), x.dtype);
}

Lazy Builder::slice(const Lazy& x, int64_t axis, int64_t start, int64_t size, int64_t step) {
  if (size == x.shape[axis] && step == 1) return x;
  const Array array = in_memory(x);
  return Lazy::of(array.with(array.sliced(axis, start, size, step)), x.dtype);
}

Lazy Builder::broadcast(const Lazy& x, const Ints& shape) {
  if (x.count() == product(shape)) return x.reshaped(shape);
  const Array array = in_memory(x);
  return Lazy::of(array.with(array.broadcast(shape)), x.dtype);
}

Array Builder::in_memory(const Lazy& x) {
  const std::optional<Array> array = array_of(x);
  return array ? *array : stored(x.term, x.shape);
}

Array Builder::rows(const Lazy& x) {
  const std::optional<Array> array = array_of(x);
  const bool fits = array && array->dtype == carrier_of(x.dtype) && (x.shape.back() == 1 || array->strides.back() == 1);
  return fits ? *array : dense(x);
}

Array Builder::dense(const Lazy& x) {
  const TermPtr term = carried(x);
  return term->is_array() && term->array.is_dense() ? term->array.shaped(x.shape) : stored(term, x.shape);
}

void Builder::store(const Lazy& x, const Array& to) {
  const Array& from = x.term->array;
  const bool is_there = x.term->is_array() && from.with(from.collapsed()) == to.with(to.collapsed());
  if (!is_there) Loop::add_to(program_, *held_as(x.term, to.dtype), to);
}

Loop Builder::loop(const Lazy& x, const Array& to, int64_t width) {
  // An array whose runs do not line up with the rows gives way to a dense copy.
  const TermPtr root = held_as(x.term, to.dtype);
  std::map<const Term*, TermPtr> aligned;
  for (const Term* term : terms_of(*root)) {
    Term copy = *term;
    for (TermPtr& operand : copy.operands) operand = aligned.at(operand.get());
    if (copy.is_array() && copy.array.collapsed().sizes.back() % width != 0) {
      copy.array = stored(term_of(copy.array), x.shape);
    }
    aligned[term] = std::make_shared<Term>(std::move(copy));
  }
  return {program_, *aligned.at(root.get()), to, width};
}

TermPtr Builder::held_as(const TermPtr& term, DType dtype) const {
  if (term->dtype == dtype) return term;
  const TermPtr from = checks_overflow_ && dtype == DType::f16 ? term_of(check_f16_range, DType::f32, {term}) : term;
  return term_of(find_conversion(program_.simd(), term->dtype, dtype), dtype, {from});
}

TermPtr Builder::wrapped(const TermPtr& term, DType dtype) const {
  return term->dtype == DType::i64 ? held_as(held_as(term, dtype), DType::i64) : term;
}

Array Builder::stored(const TermPtr& term, const Ints& shape) {
  const auto [entry, is_new] = stored_.try_emplace(term);
  if (is_new) {
    entry->second = program_.scratch(term->dtype, shape);
    Loop::add_to(program_, *term, entry->second);
  }
  return entry->second.shaped(shape);
}

}  // namespace ingot::cpu
