// CUDA C++ for a host compiler: the keywords, variables and functions that NVRTC provides without any header. The
// emulator puts this before every kernel.
#pragma once
#include "interface.hpp"

#define EXPORTED __attribute__((visibility("default")))

#define __host__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one at a time, except in a cluster, where the emulator refuses static shared memory.
#define __shared__ static
// This stands between `extern "C" __global__ void` and the kernel's name. It ends that declaration and starts it again.
#define __cluster_dims__(x, y, z)                                        \
  unused_declaration();                                                  \
  static_assert(y == 1 && z == 1, "clusters are emulated along x only"); \
  extern "C" EXPORTED const unsigned emulated_cluster_size = x;          \
  extern "C" void

#define threadIdx ingot::emulator::thread_index()
#define blockIdx ingot::emulator::block_index()
#define blockDim ingot::emulator::block_size()
#define gridDim ingot::emulator::grid_size()
#define memcpy __builtin_memcpy

using size_t = decltype(sizeof 0);

// The vector keeps the compiler from splitting a copy, so that its alignment is checked as a whole.
#define VECTOR(name, Element, count, ...)                                \
  struct name {                                                          \
    union {                                                              \
      struct {                                                           \
        Element __VA_ARGS__;                                             \
      };                                                                 \
      Element all __attribute__((vector_size(count * sizeof(Element)))); \
    };                                                                   \
  };
VECTOR(uint2, unsigned, 2, x, y)
VECTOR(uint4, unsigned, 4, x, y, z, w)
VECTOR(float2, float, 2, x, y)
VECTOR(float4, float, 4, x, y, z, w)
#undef VECTOR

#define UNARY(name)                                                \
  inline float name##f(float x) { return __builtin_##name##f(x); } \
  inline float name(float x) { return __builtin_##name##f(x); }    \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                           \
  inline float name##f(float a, float b) { return __builtin_##name##f(a, b); } \
  inline float name(float a, float b) { return __builtin_##name##f(a, b); }    \
  inline double name(double a, double b) { return __builtin_##name(a, b); }
// clang-format off
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(trunc) UNARY(sqrt) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log)
UNARY(log2) UNARY(log1p) UNARY(erf) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh)
UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) BINARY(fmin) BINARY(fmax) BINARY(fmod) BINARY(pow)
#undef UNARY
#undef BINARY

inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
// clang-format on
inline float rsqrtf(float x) { return 1 / sqrt(x); }
inline float rsqrt(float x) { return 1 / sqrt(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __fmul_rn(float a, float b) { return a * b; }
/// It multiplies by a reciprocal, which is flushed to zero past 2 to the power of 126.
inline float __fdividef(float a, float b) { return fabs(b) > 0x1p126f ? a * (0 / b) : a / b; }

template <typename A, typename B>
auto min(A a, B b) -> decltype(a + b) {
  return b < a ? b : a;
}
template <typename A, typename B>
auto max(A a, B b) -> decltype(a + b) {
  return a < b ? b : a;
}

inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }

inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

// These saturate, and turn NaN into 0.
inline int __float2int_rn(float x) { return x != x ? 0 : int(fmin(fmax(rint(double(x)), -0x1p31), 0x1p31 - 1)); }
inline unsigned __float2uint_rn(float x) { return unsigned(fmin(fmax(rint(double(x)), 0.0), 0x1p32 - 1)); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = static_cast<unsigned long long>(high) << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

// A thread runs until it waits, so a plain update is atomic.
inline unsigned atomicInc(unsigned* counter, unsigned most) {
  const unsigned old = *counter;
  *counter = old >= most ? 0 : old + 1;
  return old;
}

inline unsigned atomicAdd(unsigned* sum, unsigned term) { return (*sum += term) - term; }

inline void __nanosleep(unsigned /*nanoseconds*/) {}
inline void __syncthreads() { ingot::emulator::sync_block(); }
inline void __syncwarp(unsigned mask = ~0u) { ingot::emulator::sync_warp(mask); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return ingot::emulator::ballot(mask, vote != 0); }

namespace ingot::emulator {

inline unsigned lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <typename T>
T shuffle_any(unsigned mask, T x, unsigned source) {
  unsigned long long bits = 0;
  memcpy(&bits, &x, sizeof(T));
  bits = shuffle(mask, bits, source);
  memcpy(&x, &bits, sizeof(T));
  return x;
}

template <auto kernel>
struct Entry;

template <typename... Parameters, void (*kernel)(Parameters...)>
struct Entry<kernel> {
  static constexpr unsigned long parameter_bytes[] = {sizeof(Parameters)..., 0};

  explicit Entry(Parameters... arguments) { kernel(arguments...); }
  /// Only between braces are arguments evaluated in order.
  static void run(void* const* arguments) { Entry{*static_cast<Parameters*>(*arguments++)...}; }
};

}  // namespace ingot::emulator

template <typename T>
T __shfl_sync(unsigned mask, T x, int source, int width = 32) {
  return ingot::emulator::shuffle_any(mask, x, ingot::emulator::lane() / width * width + (source & (width - 1)));
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T x, int bits) {
  return ingot::emulator::shuffle_any(mask, x, (ingot::emulator::lane() ^ bits) % 32);
}

// The linker defines these.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

#define EXPORT_KERNEL(name)                                                                                        \
  extern "C" EXPORTED const ingot::emulator::EntryPoint emulated_entry_point = {                                   \
      ingot::emulator::Entry<name>::run, ingot::emulator::Entry<name>::parameter_bytes, __ehdr_start, __bss_start, \
      _end};
