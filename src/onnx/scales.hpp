#pragma once

#include "graph/quantized.hpp"
#include "onnx/arithmetic.hpp"

// Scales and zero points as ONNX's and onnxruntime's operators give them. A zero point may be null.
namespace ingot::onnx {

/// Lays a scale or a zero point along one axis of `x`, unless it is a single number or has the axes already.
Value per_axis_of(Value x, Value parameter, int64_t axis);

/// In f32. Parameters that are vectors lie along `axis`.
Value dequantize_along(Value x, Value scale, Value zero, int64_t axis);

/// What DynamicQuantizeLinear gives: the u8 values, the scale and the zero point that cover the range of `x`.
Values quantized_by_range(Value x);

/// `x` after that quantisation, as f32 again. A product with quantised weights then multiplies integers.
Value rounded_by_range(Value x);

/// Unpacks the `bits`-wide numbers in the last axis of a u8 tensor, the first in the low bits.
Value unpacked(Value bytes, int64_t bits);

/// Repeats each element along an axis `block` times, up to `size` elements.
Value repeated_by_block(Value x, int64_t axis, const Dim& block, const Dim& size);

}  // namespace ingot::onnx
