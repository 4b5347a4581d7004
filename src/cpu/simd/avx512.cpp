#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_AVX3
#include "cpu/simd/table.hpp"

namespace ingot::cpu {
extern constinit const Simd avx512 = N_AVX3::make_table("AVX-512");
}
#endif
