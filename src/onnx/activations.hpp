#pragma once

#include "onnx/arithmetic.hpp"

// Activations that are operators in their own right, and options of the recurrent ones too.
namespace ingot::onnx {

inline Value relu(Value x) { return maximum(x, 0); }
inline Value leaky_relu(Value x, const Operand& slope) { return select(less(x, 0), x * slope, x); }
inline Value thresholded_relu(Value x, double threshold) { return select(less(threshold, x), x, 0); }
inline Value elu(Value x, double alpha) { return select(less(x, 0), apply(Function::expm1, {x}) * alpha, x); }
inline Value hard_sigmoid(Value x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
inline Value softsign(Value x) { return x / (abs(x) + 1); }
/// Written so that the exponential cannot overflow.
inline Value softplus(Value x) { return relu(x) + apply(Function::log1p, {exp(-abs(x))}); }

}  // namespace ingot::onnx
