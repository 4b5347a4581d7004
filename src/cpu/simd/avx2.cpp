#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_AVX2
#include "cpu/simd/table.hpp"

namespace ingot::cpu {
extern constinit const Simd avx2 = N_AVX2::make_table("AVX2");
extern constinit const Simd avx_vnni = N_AVX2::make_table<N_AVX2::ByteQuads>("AVX2 with VNNI");
}  // namespace ingot::cpu
#endif
