#include "cpu/simd.hpp"

#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ingot::cpu {

// These are defined in simd/.
extern const Simd avx512_vnni;
extern const Simd avx_vnni;
extern const Simd avx512;
extern const Simd avx2;
extern const Simd sse4;
extern const Simd neon;

namespace {

std::vector<const Simd*> detect() {
  std::vector<const Simd*> sets;
#if defined(__x86_64__)
  const bool has_sse4 = __builtin_cpu_supports("sse4.2");
  // Every processor with these also has F16C, which not every compiler can ask about.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&  //
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&  //
                          __builtin_cpu_supports("avx512bw");
  if (has_avx2 && has_avx512 && __builtin_cpu_supports("avx512vnni")) sets.push_back(&avx512_vnni);
  if (has_avx2 && has_avx512) sets.push_back(&avx512);
  // Nor can every compiler ask about AVX-VNNI.
  unsigned features = 0;
  unsigned unused = 0;
  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  if (has_avx2 && (features & 1U << 4) != 0) sets.push_back(&avx_vnni);
  if (has_avx2) sets.push_back(&avx2);
  if (has_sse4) sets.push_back(&sse4);
#elif defined(__aarch64__)
  sets.push_back(&neon);
#endif
  return sets;
}

}  // namespace

std::span<const Simd* const> instruction_sets() {
  static const std::vector<const Simd*> sets = detect();
  return sets;
}

}  // namespace ingot::cpu
