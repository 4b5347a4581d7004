// The warp-level matrix instructions. All 32 lanes of a warp execute each of them together.
#pragma once
#include "types.cuh"

namespace ptx {

/// Loads four 8x8 matrices of 16-bit elements. Lane l gives the address of row l % 8 of matrix l / 8, and gets elements
/// 2 * (l % 4) and the next of row l / 4 of each matrix.
INLINE Pack<u32, 4> ldmatrix_x4(u32 address) {
  Pack<u32, 4> f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(address)
               : "memory");
  return f;
}

/// Does the same, but transposes each matrix.
INLINE Pack<u32, 4> ldmatrix_x4_trans(u32 address) {
  Pack<u32, 4> f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(address)
               : "memory");
  return f;
}

/// This is the reverse of `ldmatrix_x4`, and needs sm_90.
INLINE void stmatrix_x4(u32 address, const Pack<u32, 4>& f) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(f[0]), "r"(f[1]),
               "r"(f[2]), "r"(f[3])
               : "memory");
}

/// Adds A times B to the 16x8 accumulator `d`, and needs sm_80 (sm_89 for FP8). K is as many elements as fill 32 bytes.
/// An `A` of f32 stands for TF32, and with integers B is signed whatever A is.
template <typename A>
INLINE void mma_m16n8(Accumulator<A>* d, const Pack<u32, 4>& a, u32 b0, u32 b1) {
#define MMA(k, types, constraint)                                                                                    \
  asm("mma.sync.aligned.m16n8" k ".row.col" types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : constraint(d[0]), constraint(d[1]), constraint(d[2]), constraint(d[3])                                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (same<A, f32>) MMA("k8", ".f32.tf32.tf32.f32", "+f");
  if constexpr (same<A, f16>) MMA("k16", ".f32.f16.f16.f32", "+f");
  if constexpr (same<A, bf16>) MMA("k16", ".f32.bf16.bf16.f32", "+f");
  if constexpr (same<A, f8e4m3>) MMA("k32", ".f32.e4m3.e4m3.f32", "+f");
  if constexpr (same<A, i8>) MMA("k32", ".s32.s8.s8.s32", "+r");
  if constexpr (same<A, u8>) MMA("k32", ".s32.u8.s8.s32", "+r");
#undef MMA
}

/// This is the FP16 shape of sm_75.
INLINE void mma_m16n8k8_f16(f32* d, u32 a0, u32 a1, u32 b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a0), "r"(a1), "r"(b));
}

/// This is the INT8 shape of sm_75. B is signed whatever A is.
template <typename A>
INLINE void mma_m8n8k16(i32* d, u32 a, u32 b) {
#define MMA(type)                                                                            \
  asm("mma.sync.aligned.m8n8k16.row.col.s32." type ".s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" \
      : "+r"(d[0]), "+r"(d[1])                                                               \
      : "r"(a), "r"(b))
  if constexpr (same<A, i8>) MMA("s8");
  if constexpr (same<A, u8>) MMA("u8");
#undef MMA
}

}  // namespace ptx
