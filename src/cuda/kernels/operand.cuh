// What tensor cores multiply: an `Operand` of OPERAND_BITS, which instructions call OPERAND. One product is 32 bytes
// deep. With INTEGER_SUMS the second operand is i8, whatever the first is. With EXACT_FP32 a kernel keeps its
// layout but does without tensor cores, which would round the operands.
#pragma once
#include "prelude.cuh"

constexpr int operand_bytes = sizeof(Operand), product_depth = 32 / operand_bytes;

#if INTEGER_SUMS
using Sum = i32;
#else
using Sum = f32;
#endif
