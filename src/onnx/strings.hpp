#pragma once

#include "graph/ops/host.hpp"
#include "onnx/operators.hpp"

// An operator that only moves, compares or counts elements takes strings by way of integers: it is imported as usual
// on the strings' places in sorted order, and its results are looked up again.
namespace ingot::onnx {

inline bool holds_strings(Value value) { return value && value.dtype() == DType::string; }

/// The shape that ONNX gives a tensor of strings: all but the axis of bytes.
Shape shape_without_bytes(Value strings);

/// Adds a Text op, with a fresh size if its work needs one.
Values add_text(Call& in, ops::Text op, const Values& inputs);

/// Equal strings have equal codes, a smaller string has a smaller one, and the empty string has 0.
struct StringCodes {
  /// i64, one tensor for each that was given.
  Values codes;
  Value sorted;

  StringCodes(Call& in, const Values& strings);
  Value decode(Value some) const { return gather(sorted, some, 0); }
};

/// Whether `import_through_codes` serves this call.
bool needs_string_codes(const Operator& row, Call& in);
Values import_through_codes(const Operator& row, Call& in);

}  // namespace ingot::onnx
