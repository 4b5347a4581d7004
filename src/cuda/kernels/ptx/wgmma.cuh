// The warpgroup-level instructions of sm_90a, which four warps execute together. The types of `wgmma` are part of its
// text, so they come from the macros that operand.cuh describes.
#pragma once
#include "operand.cuh"

#if OPERAND_BITS == 8
#define WGMMA_K "k32"
#elif OPERAND_BITS == 16
#define WGMMA_K "k16"
#else
#define WGMMA_K "k8"
#endif

#if INTEGER_SUMS
#define ACCUMULATOR(x) "+r"(x)
#define WGMMA_TYPES ".s32." OPERAND ".s8"
#else
#define ACCUMULATOR(x) "+f"(x)
#define WGMMA_TYPES ".f32." OPERAND "." OPERAND
#endif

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
INLINE void fence_operand(Sum& accumulator) { asm volatile("" : ACCUMULATOR(accumulator)::"memory"); }

// The instruction names every accumulator, so each N needs its own lists: ACCUMULATORS_n(d) and SLOTS_n.
// clang-format off
#define EIGHT(d, i) ACCUMULATOR(d[i]), ACCUMULATOR(d[i + 1]), ACCUMULATOR(d[i + 2]), ACCUMULATOR(d[i + 3]), \
                    ACCUMULATOR(d[i + 4]), ACCUMULATOR(d[i + 5]), ACCUMULATOR(d[i + 6]), ACCUMULATOR(d[i + 7])
#define ACCUMULATORS_16(d) EIGHT(d, 0)
#define ACCUMULATORS_32(d) ACCUMULATORS_16(d), EIGHT(d, 8)
#define ACCUMULATORS_48(d) ACCUMULATORS_32(d), EIGHT(d, 16)
#define ACCUMULATORS_64(d) ACCUMULATORS_48(d), EIGHT(d, 24)
#define ACCUMULATORS_80(d) ACCUMULATORS_64(d), EIGHT(d, 32)
#define ACCUMULATORS_96(d) ACCUMULATORS_80(d), EIGHT(d, 40)
#define ACCUMULATORS_112(d) ACCUMULATORS_96(d), EIGHT(d, 48)
#define ACCUMULATORS_128(d) ACCUMULATORS_112(d), EIGHT(d, 56)
#define ACCUMULATORS_144(d) ACCUMULATORS_128(d), EIGHT(d, 64)
#define ACCUMULATORS_160(d) ACCUMULATORS_144(d), EIGHT(d, 72)
#define ACCUMULATORS_176(d) ACCUMULATORS_160(d), EIGHT(d, 80)
#define ACCUMULATORS_192(d) ACCUMULATORS_176(d), EIGHT(d, 88)
#define ACCUMULATORS_208(d) ACCUMULATORS_192(d), EIGHT(d, 96)
#define ACCUMULATORS_224(d) ACCUMULATORS_208(d), EIGHT(d, 104)
#define ACCUMULATORS_240(d) ACCUMULATORS_224(d), EIGHT(d, 112)
#define ACCUMULATORS_256(d) ACCUMULATORS_240(d), EIGHT(d, 120)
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

#define EACH_N(f) f(16) f(32) f(48) f(64) f(80) f(96) f(112) f(128) f(144) f(160) f(176) f(192) f(208) f(224) f(240) f(256)
// The six operands before the accumulators are marked as written only so that they take the first numbers.
#define WGMMA(n, operands, a0, a1, a2, a3)                                                        \
  if constexpr (2 * count == n) {                                                                 \
    asm volatile("{ .reg .pred add; setp.ne.b32 add, %5, 0; wgmma.mma_async.sync.aligned.m64n" #n \
                 WGMMA_K WGMMA_TYPES " {" SLOTS_##n "}, " operands "; }"                          \
                 : a0, a1, a2, a3, "+l"(b), "+r"(scale_d), ACCUMULATORS_##n(d));                  \
  }

/// Starts D = A B, or D += A B if `scale_d` is not 0. D is 64 by N, and K is as many elements as fill 32 bytes. `a` and
/// `b` are descriptors of K-major matrices in shared memory. In thread t, d[4j + 2i + e] is row
/// 16 * (t / 32) + t % 32 / 4 + 8i and column 8j + 2 * (t % 4) + e.
template <int count>
INLINE void wgmma_mma_async(Sum (&d)[count], u64 a, u64 b, int scale_d) {
  u32 unused[3] = {};
#if OPERAND_BITS == 16
#define K_MAJOR "%0, %4, add, 1, 1, 0, 0"
#elif INTEGER_SUMS
#define K_MAJOR "%0, %4, add"
#else
#define K_MAJOR "%0, %4, add, 1, 1"
#endif
#define A_IN_SHARED_MEMORY(n) WGMMA(n, K_MAJOR, "+l"(a), "=r"(unused[0]), "=r"(unused[1]), "=r"(unused[2]))
  EACH_N(A_IN_SHARED_MEMORY)
}

/// Does the same with A in registers and an N-major B, which only 16-bit operands allow.
template <int count>
INLINE void wgmma_mma_async_trans_b(Sum (&d)[count], Pack<u32, 4>& a, u64 b, int scale_d) {
#define A_IN_REGISTERS(n) WGMMA(n, "{%0, %1, %2, %3}, %4, add, 1, 1, 1", "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3]))
  EACH_N(A_IN_REGISTERS)
}
// clang-format on

}  // namespace ptx
