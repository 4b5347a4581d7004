#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_SSE4
#include "cpu/simd/table.hpp"

namespace ingot::cpu {
extern constinit const Simd sse4 = N_SSE4::make_table("SSE4");
}
#endif
