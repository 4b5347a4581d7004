// What tensor cores multiply: an `Operand` of OPERAND_BITS, which instructions call OPERAND. One product is 32 bytes
// deep.
#pragma once
#include "prelude.cuh"

constexpr int operand_bytes = sizeof(Operand), product_depth = 32 / operand_bytes;
#if OPERAND_BITS == 16
#define PRODUCT_DEPTH "k16"
#else
#define PRODUCT_DEPTH "k8"
#endif
#define PRODUCT_TYPES ".f32." OPERAND "." OPERAND
