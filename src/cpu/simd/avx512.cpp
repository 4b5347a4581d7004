#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_AVX3
#include "cpu/simd/table.hpp"

namespace ingot::cpu {
extern constinit const Simd avx512 = N_AVX3::make_table("AVX-512");
extern constinit const Simd avx512_vnni = N_AVX3::make_table<N_AVX3::ByteQuads>("AVX-512 with VNNI");
}  // namespace ingot::cpu
#endif
