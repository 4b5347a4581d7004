// The warpgroup-level instructions of sm_90a, which four warps execute together.
#pragma once
#include "types.cuh"

namespace ptx {

/// Gives up registers, so that each thread of this warpgroup keeps `count`.
template <int count>
INLINE void setmaxnreg_dec() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count));
}

/// Waits until other warpgroups have given up enough registers for each thread of this one to have `count`.
template <int count>
INLINE void setmaxnreg_inc() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count));
}

/// Orders earlier uses of the registers before the next `wgmma_mma_async`.
INLINE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

INLINE void wgmma_commit_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all groups but the newest `pending`.
template <int pending>
INLINE void wgmma_wait_group() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/// This is no instruction. It keeps the compiler from moving uses of an accumulator across it.
INLINE void fence_operand(f32& accumulator) { asm volatile("" : "+f"(accumulator)::"memory"); }
INLINE void fence_operand(i32& accumulator) { asm volatile("" : "+r"(accumulator)::"memory"); }

// The instruction names every accumulator, so each N needs its own lists: ACCUMULATORS_n(constraint) and SLOTS_n.
// clang-format off
#define EIGHT(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3]), c(d[i + 4]), c(d[i + 5]), c(d[i + 6]), c(d[i + 7])
#define ACCUMULATORS_16(c) EIGHT(c, 0)
#define ACCUMULATORS_32(c) ACCUMULATORS_16(c), EIGHT(c, 8)
#define ACCUMULATORS_48(c) ACCUMULATORS_32(c), EIGHT(c, 16)
#define ACCUMULATORS_64(c) ACCUMULATORS_48(c), EIGHT(c, 24)
#define ACCUMULATORS_80(c) ACCUMULATORS_64(c), EIGHT(c, 32)
#define ACCUMULATORS_96(c) ACCUMULATORS_80(c), EIGHT(c, 40)
#define ACCUMULATORS_112(c) ACCUMULATORS_96(c), EIGHT(c, 48)
#define ACCUMULATORS_128(c) ACCUMULATORS_112(c), EIGHT(c, 56)
#define ACCUMULATORS_144(c) ACCUMULATORS_128(c), EIGHT(c, 64)
#define ACCUMULATORS_160(c) ACCUMULATORS_144(c), EIGHT(c, 72)
#define ACCUMULATORS_176(c) ACCUMULATORS_160(c), EIGHT(c, 80)
#define ACCUMULATORS_192(c) ACCUMULATORS_176(c), EIGHT(c, 88)
#define ACCUMULATORS_208(c) ACCUMULATORS_192(c), EIGHT(c, 96)
#define ACCUMULATORS_224(c) ACCUMULATORS_208(c), EIGHT(c, 104)
#define ACCUMULATORS_240(c) ACCUMULATORS_224(c), EIGHT(c, 112)
#define ACCUMULATORS_256(c) ACCUMULATORS_240(c), EIGHT(c, 120)
#define SLOTS_16 "%6, %7, %8, %9, %10, %11, %12, %13"
#define SLOTS_32 SLOTS_16 ", %14, %15, %16, %17, %18, %19, %20, %21"
#define SLOTS_48 SLOTS_32 ", %22, %23, %24, %25, %26, %27, %28, %29"
#define SLOTS_64 SLOTS_48 ", %30, %31, %32, %33, %34, %35, %36, %37"
#define SLOTS_80 SLOTS_64 ", %38, %39, %40, %41, %42, %43, %44, %45"
#define SLOTS_96 SLOTS_80 ", %46, %47, %48, %49, %50, %51, %52, %53"
#define SLOTS_112 SLOTS_96 ", %54, %55, %56, %57, %58, %59, %60, %61"
#define SLOTS_128 SLOTS_112 ", %62, %63, %64, %65, %66, %67, %68, %69"
#define SLOTS_144 SLOTS_128 ", %70, %71, %72, %73, %74, %75, %76, %77"
#define SLOTS_160 SLOTS_144 ", %78, %79, %80, %81, %82, %83, %84, %85"
#define SLOTS_176 SLOTS_160 ", %86, %87, %88, %89, %90, %91, %92, %93"
#define SLOTS_192 SLOTS_176 ", %94, %95, %96, %97, %98, %99, %100, %101"
#define SLOTS_208 SLOTS_192 ", %102, %103, %104, %105, %106, %107, %108, %109"
#define SLOTS_224 SLOTS_208 ", %110, %111, %112, %113, %114, %115, %116, %117"
#define SLOTS_240 SLOTS_224 ", %118, %119, %120, %121, %122, %123, %124, %125"
#define SLOTS_256 SLOTS_240 ", %126, %127, %128, %129, %130, %131, %132, %133"

// The six operands before the accumulators are marked as written only so that they take the first numbers.
#define WGMMA_N(n, types, operands, constraint, a0, a1, a2, a3)                                   \
  if constexpr (2 * count == n) {                                                                 \
    asm volatile("{ .reg .pred add; setp.ne.b32 add, %5, 0; wgmma.mma_async.sync.aligned.m64n" #n \
                 types " {" SLOTS_##n "}, " operands "; }"                                        \
                 : a0, a1, a2, a3, "+l"(b), "+r"(scale_d), ACCUMULATORS_##n(constraint));         \
  }
#define WGMMA(...)                                                                                          \
  { WGMMA_N(16, __VA_ARGS__)  WGMMA_N(32, __VA_ARGS__)  WGMMA_N(48, __VA_ARGS__)  WGMMA_N(64, __VA_ARGS__)  \
    WGMMA_N(80, __VA_ARGS__)  WGMMA_N(96, __VA_ARGS__)  WGMMA_N(112, __VA_ARGS__) WGMMA_N(128, __VA_ARGS__) \
    WGMMA_N(144, __VA_ARGS__) WGMMA_N(160, __VA_ARGS__) WGMMA_N(176, __VA_ARGS__) WGMMA_N(192, __VA_ARGS__) \
    WGMMA_N(208, __VA_ARGS__) WGMMA_N(224, __VA_ARGS__) WGMMA_N(240, __VA_ARGS__) WGMMA_N(256, __VA_ARGS__) }

/// Starts D = A B, or D += A B if `scale_d` is not 0. D is 64 by N, and K is as many elements as fill 32 bytes. `a` and
/// `b` are descriptors of K-major matrices in shared memory. In thread t, d[4j + 2i + e] is row
/// 16 * (t / 32) + t % 32 / 4 + 8i and column 8j + 2 * (t % 4) + e. An `A` of f32 stands for TF32, and with integers B is
/// signed whatever A is.
template <typename A, int count>
INLINE void wgmma_mma_async(Accumulator<A> (&d)[count], u64 a, u64 b, int scale_d) {
  u32 unused[3] = {};
#define A_IN_SHARED_MEMORY(types, immediates, constraint) \
  WGMMA(types, "%0, %4, add" immediates, constraint, "+l"(a), "=r"(unused[0]), "=r"(unused[1]), "=r"(unused[2]))
  if constexpr (same<A, f16>) A_IN_SHARED_MEMORY("k16.f32.f16.f16", ", 1, 1, 0, 0", "+f")
  if constexpr (same<A, bf16>) A_IN_SHARED_MEMORY("k16.f32.bf16.bf16", ", 1, 1, 0, 0", "+f")
  if constexpr (same<A, f32>) A_IN_SHARED_MEMORY("k8.f32.tf32.tf32", ", 1, 1", "+f")
  if constexpr (same<A, f8e4m3>) A_IN_SHARED_MEMORY("k32.f32.e4m3.e4m3", ", 1, 1", "+f")
  if constexpr (same<A, i8>) A_IN_SHARED_MEMORY("k32.s32.s8.s8", "", "+r")
  if constexpr (same<A, u8>) A_IN_SHARED_MEMORY("k32.s32.u8.s8", "", "+r")
}

/// Does the same with 16-bit operands and A in registers. With `trans_b`, B is N-major.
template <typename A, bool trans_b, int count>
INLINE void wgmma_mma_async(f32 (&d)[count], Pack<u32, 4>& a, u64 b, int scale_d) {
#define A_IN_REGISTERS(types, transposes) \
  WGMMA(types, "{%0, %1, %2, %3}, %4, add, 1, 1, " transposes, "+f", "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3]))
  if constexpr (same<A, f16> && trans_b) A_IN_REGISTERS("k16.f32.f16.f16", "1")
  if constexpr (same<A, f16> && !trans_b) A_IN_REGISTERS("k16.f32.f16.f16", "0")
  if constexpr (same<A, bf16> && trans_b) A_IN_REGISTERS("k16.f32.bf16.bf16", "1")
  if constexpr (same<A, bf16> && !trans_b) A_IN_REGISTERS("k16.f32.bf16.bf16", "0")
}
// clang-format on

}  // namespace ptx
