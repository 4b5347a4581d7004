// What tensor cores multiply: an `Operand` of OPERAND_BITS, which instructions call OPERAND. One product is 32 bytes
// deep. With INTEGER_SUMS the second operand is i8, whatever the first is. With EXACT_FP32 a kernel keeps its
// layout but does without tensor cores, which would round the operands.
#pragma once
#include "prelude.cuh"

constexpr int operand_bytes = sizeof(Operand), product_depth = 32 / operand_bytes;
#if OPERAND_BITS == 8
#define PRODUCT_DEPTH "k32"
#elif OPERAND_BITS == 16
#define PRODUCT_DEPTH "k16"
#else
#define PRODUCT_DEPTH "k8"
#endif

// SUM(x) is the operand of an instruction that adds to x.
#if INTEGER_SUMS
using Sum = i32;
#define SUM(x) "+r"(x)
#define SUM_TYPE ".s32"
#define PRODUCT_TYPES SUM_TYPE "." OPERAND ".s8"
#else
using Sum = f32;
#define SUM(x) "+f"(x)
#define SUM_TYPE ".f32"
#define PRODUCT_TYPES SUM_TYPE "." OPERAND "." OPERAND
#endif
