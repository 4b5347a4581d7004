#pragma once

#include "cpu/simd.hpp"
#include "graph/ops/elementwise.hpp"

// Arithmetic happens in two types only. Floats and booleans are carried as f32, and integers as i64.
namespace ingot::cpu {

/// Whether arithmetic on this type can be carried. Other types of whole bytes can still be moved.
bool has_arithmetic(DType dtype);
/// The type itself if it has no arithmetic.
DType carrier_of(DType dtype);

/// On carried operands of type `dtype`; null if there is none. Narrow integers still have to wrap round afterwards.
MapFunction find_function(const Simd& simd, Function function, DType dtype);
/// A MapFunction that passes f32 numbers on, and throws OverflowError if one is too large for f16.
void check_f16_range(const Map& block);
/// From a type to its carrier, from a carrier to its type, from one carrier to the other, from bytes to f32, or from
/// f32 to f8e4m3.
MapFunction find_conversion(const Simd& simd, DType from, DType to);

}  // namespace ingot::cpu
