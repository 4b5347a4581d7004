#include "cpu/quantizing_sink.hpp"

#include <algorithm>
#include <cmath>

namespace ingot::cpu {
namespace {

/// Each `take` peels one layer off a term, and returns what is inside. A missing rounding gives null; the parts of a
/// widening are all optional.
class Peeler {
 public:
  explicit Peeler(const VectorFunctions& functions) : functions_(functions) {}

  const Term* take(const Term* term, Requantize::Rounding& rounding) const {
    if (term->function != functions_.to_u8 && term->function != functions_.to_i8) return nullptr;
    const Term* steps = term->operands[0].get();
    float zero = 0;
    const Term* rounded = take_number(steps, functions_.add, zero);
    const bool is_moved = rounded->function == functions_.round && zero == std::round(zero) && std::abs(zero) <= 255;
    if (!is_moved) zero = 0;
    const float low = (term->dtype == DType::u8 ? 0.F : INT8_MIN) - zero;
    // A ReLU only raises the lower bound.
    float least = low;
    steps = take_number(is_moved ? rounded->operands[0].get() : steps, functions_.max, least);
    rounding = {std::max(low, least), low + UINT8_MAX, static_cast<int32_t>(zero)};
    return std::isnan(least) ? nullptr : steps;
  }

  const Term* take(const Term* term, Requantize::Widening& widening) const {
    term = take_number(term, functions_.mul, widening.factor);
    if (const auto zero = term->function == functions_.sub ? number_in(*term->operands[1]) : std::nullopt) {
      widening.zero = *zero;
      term = term->operands[0].get();
    }
    const bool widens = term->function == functions_.from_u8 || term->function == functions_.from_i8;
    return widens ? term->operands[0].get() : term;
  }

  /// Whether `term` is the result, as it is or after a byte.
  bool take_sum(const Term* term, const Array& result, Requantize& how) const {
    how.passes_through_byte = !term->is_array();
    if (how.passes_through_byte) term = take(take(term, how.out_of_byte), how.into_byte);
    return term != nullptr && term->is_array() && term->array.buffer == result.buffer && term->array.is_dense();
  }

 private:
  const VectorFunctions& functions_;
};

}  // namespace

std::optional<QuantizingSink> QuantizingSink::match(const VectorFunctions& functions, const Term& output,
                                                    const Array& result, const Array& destination) {
  const Peeler peeler(functions);
  QuantizingSink outer{.destination = destination};
  const Term* term = output.dtype == destination.dtype ? peeler.take(&output, outer.how.of_result) : nullptr;
  if (term == nullptr) return std::nullopt;
  if (QuantizingSink sink = outer; peeler.take_sum(term, result, sink.how)) return sink;

  if (term->function != functions.add) return std::nullopt;
  for (const int side : {0, 1}) {
    QuantizingSink sink = outer;
    const Term* addend = peeler.take(term->operands[1 - side].get(), sink.how.of_addend);
    if (!addend->is_array() || !addend->array.is_dense() || addend->array.buffer == result.buffer) continue;
    using enum Requantize::Addend;
    sink.addend = addend->array;
    sink.how.addend_type = addend->dtype == DType::f32 ? f32 : (addend->dtype == DType::u8 ? u8 : i8);
    if (peeler.take_sum(term->operands[side].get(), result, sink.how)) return sink;
  }
  return std::nullopt;
}

Requantize QuantizingSink::from(const Frame& frame, int64_t offset) const {
  Requantize part = how;
  part.result = frame.first<uint8_t>(destination) + offset;
  if (addend) part.addend = frame.base<std::byte>(*addend) + (addend->offset + offset) * bytes_of(addend->dtype);
  return part;
}

}  // namespace ingot::cpu
