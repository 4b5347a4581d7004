#if defined(__aarch64__)
#define HWY_BASELINE_TARGETS HWY_NEON
#include "cpu/simd/table.hpp"

namespace ingot::cpu {
extern constinit const Simd neon = N_NEON::make_table("NEON");
}
#endif
