#pragma once

#include <optional>

#include "graph/build.hpp"

// Quantisation is plain arithmetic. These functions write it, and find it again.
namespace ingot {

/// u8, i8 and f8e4m3: what tensor cores multiply.
bool is_quantized(DType dtype);

/// Whether a MatMul or a Conv has a scale, and so multiplies INT8 or FP8 operands.
bool is_quantized_gemm(const Node& node);

/// Whether `value` is a Cast to f16 or bf16 that rounds even inside a kernel, where arithmetic is carried in f32. All
/// do but that of a quantised GEMM, whose epilogue has the sums unrounded, as any other product's has.
bool is_rounding_cast(Value value);

/// As `cast` from a float, but what is too large for an integer or an 8-bit float becomes its largest value.
Value saturating_cast(Value x, DType dtype);

/// A quantised value, before it is rounded and moved by its zero point. Here and below, `zero` may be null.
struct Unrounded {
  Value count;
  Value zero;

  Value as(DType dtype) const;
  /// The reverse of `as`, for a value that is quantised from f32.
  static std::optional<Unrounded> of(Value quantized);
};

/// `scale` is f32, and broadcasts against the first operand as `zero` does.
Value quantize(Value x, Value scale, Value zero, DType dtype);
Value dequantize(Value quantized, Value scale, Value zero);

/// `x - zero`, in another type.
Value centered(Value x, Value zero, DType dtype);

}  // namespace ingot
