// The tensor-core instruction of sm_90a, which a group of four warps issues together.
#pragma once
#include "operand.cuh"

/// Describes a depth-major tile in shared memory whose rows are `row_bytes` long and swizzled.
template <int row_bytes>
INLINE u64 describe_operand(u32 address) {
  constexpr u64 mode = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : 3;
  constexpr u64 eight_rows = 8 * row_bytes / 16;
  return (address & 0x3ffff) >> 4 | 1ull << 16 | eight_rows << 32 | mode << 62;
}

/// Describes a tile with a row for each depth. It lies in swizzled chunks of 64 columns, `chunk_bytes` apart.
INLINE u64 describe_transposed_operand(u32 address, u64 chunk_bytes) {
  return describe_operand<128>(address) + ((chunk_bytes / 16 - 1) << 16);
}

INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void end_product_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits for all groups of products but the newest `pending`.
template <int pending>
INLINE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/// Keeps the compiler from using sums before the wait that makes them valid.
template <int count>
INLINE void settle(Sum (&sums)[count]) {
  EACH(i, count) asm volatile("" : SUM(sums[i])::"memory");
}

/// Seeing a plain cast, the compiler would keep the sums as integers, and the moves would serialise the products.
INLINE u32 bits_of_sum(f32 sum) {
  u32 bits;
  asm("mov.b32 %0, %1;" : "=r"(bits) : "f"(sum));
  return bits;
}
INLINE u32 bits_of_sum(i32 sum) { return sum; }

// The instruction names every sum, so each width needs its own list. SUMS_n(d) and SLOTS_n serve n columns.
// clang-format off
#define EIGHT(d, i) SUM(d[i]), SUM(d[i + 1]), SUM(d[i + 2]), SUM(d[i + 3]), \
                    SUM(d[i + 4]), SUM(d[i + 5]), SUM(d[i + 6]), SUM(d[i + 7])
#define SUMS_16(d) EIGHT(d, 0)
#define SUMS_32(d) SUMS_16(d), EIGHT(d, 8)
#define SUMS_48(d) SUMS_32(d), EIGHT(d, 16)
#define SUMS_64(d) SUMS_48(d), EIGHT(d, 24)
#define SUMS_80(d) SUMS_64(d), EIGHT(d, 32)
#define SUMS_96(d) SUMS_80(d), EIGHT(d, 40)
#define SUMS_112(d) SUMS_96(d), EIGHT(d, 48)
#define SUMS_128(d) SUMS_112(d), EIGHT(d, 56)
#define SUMS_144(d) SUMS_128(d), EIGHT(d, 64)
#define SUMS_160(d) SUMS_144(d), EIGHT(d, 72)
#define SUMS_176(d) SUMS_160(d), EIGHT(d, 80)
#define SUMS_192(d) SUMS_176(d), EIGHT(d, 88)
#define SUMS_208(d) SUMS_192(d), EIGHT(d, 96)
#define SUMS_224(d) SUMS_208(d), EIGHT(d, 104)
#define SUMS_240(d) SUMS_224(d), EIGHT(d, 112)
#define SUMS_256(d) SUMS_240(d), EIGHT(d, 120)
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

#define EACH_WIDTH(f) f(16) f(32) f(48) f(64) f(80) f(96) f(112) f(128) f(144) f(160) f(176) f(192) f(208) f(224) f(240) f(256)
// The six operands before the sums are marked as written only so that they take the first numbers.
#define PRODUCT(n, operands, a0, a1, a2, a3)                                                              \
  if constexpr (2 * count == n) {                                                                         \
    asm volatile("{ .reg .pred add; setp.ne.b32 add, %5, 0; wgmma.mma_async.sync.aligned.m64n" #n         \
                 PRODUCT_DEPTH PRODUCT_TYPES " {" SLOTS_##n "}, " operands "; }"                          \
                 : a0, a1, a2, a3, "+l"(b), "+r"(accumulate), SUMS_##n(sums));                            \
  }

/// sums[64 x columns] = a[64 x depth] times the transpose of b[columns x depth], plus `sums` if `accumulate`. In thread t,
/// sums[4j + 2i + e] is row 16 * (t / 32) + t % 32 / 4 + 8i and column 8j + 2 * (t % 4) + e.
template <int count>
INLINE void start_product(Sum (&sums)[count], u64 a, u64 b, int accumulate) {
  u32 unused[3] = {};
#if OPERAND_BITS == 16
#define AS_THEY_LIE "%0, %4, add, 1, 1, 0, 0"
#elif INTEGER_SUMS
#define AS_THEY_LIE "%0, %4, add"
#else
#define AS_THEY_LIE "%0, %4, add, 1, 1"
#endif
#define FROM_MEMORY(n) PRODUCT(n, AS_THEY_LIE, "+l"(a), "=r"(unused[0]), "=r"(unused[1]), "=r"(unused[2]))
  EACH_WIDTH(FROM_MEMORY)
}

/// The same, with `a` in registers and a transposed b[16 x columns].
template <int count>
INLINE void start_product(Sum (&sums)[count], Pack<u32, 4>& a, u64 b, int accumulate) {
#define FROM_REGISTERS(n) PRODUCT(n, "{%0, %1, %2, %3}, %4, add, 1, 1, 1", "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3]))
  EACH_WIDTH(FROM_REGISTERS)
}
// clang-format on
