// The elementwise functions, named as graph/ops/elementwise.hpp names them.
#pragma once
#include "common/quantize.cuh"
#include "ptx/math.cuh"

template <typename T>
constexpr bool is_float = same<T, f32> || same<T, f64>;
template <typename T>
constexpr bool is_signed = T(-1) < T(0);

template <typename T>
INLINE T highest() {
  if constexpr (is_float<T>) {
    return infinity();
  } else {
    return T(~0ull >> (64 - 8 * sizeof(T) + is_signed<T>));
  }
}

template <typename T>
INLINE T lowest() {
  return is_float<T> ? T(-highest<T>()) : is_signed<T> ? T(-highest<T>() - 1) : T(0);
}

template <typename To, typename From>
INLINE Wide<To> convert(From x) {
  if constexpr (is_quantized<From> && same<Wide<To>, f32>) {
    return from_8bit(x);
  } else if constexpr (same<From, f8e4m3>) {
    return convert<To>(from_8bit(x));
  } else if constexpr (same<To, f8e4m3>) {
    // It has no infinity.
    return fabsf(x) > 464 ? 0x7f : to_8bit<To>(x);
  } else if constexpr (!same<To, Wide<To>>) {
    return widen(narrow<To>(f32(x)));
  } else if constexpr (is_float<From> && !is_float<To> && !same<To, bool> && !same<To, u64>) {
    return To(x != x ? 0 : i64(x));
  } else {
    return To(x);
  }
}

/// These are as precise as their type.
struct Exact {
#define FROM_LIBRARY(name)    \
  template <typename T>       \
  static INLINE T name(T x) { \
    return ::name(x);         \
  }
  FROM_LIBRARY(floor)
  FROM_LIBRARY(ceil)
  FROM_LIBRARY(sqrt)
  FROM_LIBRARY(exp)
  FROM_LIBRARY(expm1)
  FROM_LIBRARY(log)
  FROM_LIBRARY(log1p)
  FROM_LIBRARY(erf)
  FROM_LIBRARY(tanh)
  FROM_LIBRARY(sin)
  FROM_LIBRARY(cos)
  FROM_LIBRARY(tan)
  FROM_LIBRARY(asin)
  FROM_LIBRARY(acos)
  FROM_LIBRARY(atan)
  FROM_LIBRARY(sinh)
  FROM_LIBRARY(cosh)
  FROM_LIBRARY(asinh)
  FROM_LIBRARY(acosh)
  FROM_LIBRARY(atanh)
#undef FROM_LIBRARY

// Integers are computed unsigned, where wrapping round is defined.
#define WRAPPING(name, symbol)        \
  template <typename T>               \
  static INLINE T name(T a, T b) {    \
    if constexpr (is_float<T>)        \
      return a symbol b;              \
    else                              \
      return T(u64(a) symbol u64(b)); \
  }
  WRAPPING(add, +)
  WRAPPING(sub, -)
  WRAPPING(mul, *)
#undef WRAPPING

  template <typename T>
  static INLINE T neg(T x) {
    return is_float<T> ? T(-x) : sub(T(0), x);
  }
  template <typename T>
  static INLINE T abs(T x) {
    return x <= T(0) ? sub(T(0), x) : x;
  }
  template <typename T>
  static INLINE T sign(T x) {
    return x > T(0) ? T(1) : x < T(0) ? T(-1) : x;
  }
  template <typename T>
  static INLINE T round(T x) {
    return ::rint(x);
  }
  template <typename T>
  static INLINE T sigmoid(T x) {
    return 1 / (1 + ::exp(-x));
  }
  template <typename T>
  static INLINE T silu(T x) {
    return x * sigmoid(x);
  }
  template <typename T>
  static INLINE T gelu(T x) {
    return x / 2 * (1 + ::erf(x * T(0.70710678118654752)));
  }
  template <typename T>
  static INLINE T gelu_tanh(T x) {
    return x / 2 * (1 + ::tanh(x * (T(0.79788456080286536) + x * x * T(0.035677408136300125))));
  }
  template <typename T>
  static INLINE bool is_nan(T x) {
    return x != x;
  }
  template <typename T>
  static INLINE T invert(T x) {
    return same<T, bool> ? T(!x) : T(~u64(x));
  }

  template <typename T>
  static INLINE T div(T a, T b) {
    if constexpr (is_float<T>) {
      return a / b;
    } else {
      return b == 0 ? T(0) : is_signed<T> && b == T(-1) ? neg(a) : T(a / b);
    }
  }

  template <typename T>
  static INLINE T rem(T a, T b) {
    if constexpr (is_float<T>) {
      return ::fmod(a, b);
    } else {
      return b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
    }
  }

  template <typename T>
  static INLINE T pow(T base, T exponent) {
    if constexpr (is_float<T>) {
      return exponent == 2 ? base * base : ::pow(base, exponent);
    } else {
      if (is_signed<T> && i64(exponent) < 0 && abs(base) != 1) return 0;
      T result = 1;
      for (u64 rest = exponent; rest != 0; rest /= 2, base = mul(base, base)) {
        if (rest % 2 != 0) result = mul(result, base);
      }
      return result;
    }
  }

  template <typename T>
  static INLINE T min(T a, T b) {
    return a < b || a != a ? a : b;
  }
  template <typename T>
  static INLINE T max(T a, T b) {
    return a > b || a != a ? a : b;
  }
#if __CUDA_ARCH__ >= 800
  static INLINE f32 min(f32 a, f32 b) { return ptx::min_nan(a, b); }
  static INLINE f32 max(f32 a, f32 b) { return ptx::max_nan(a, b); }
#endif

  template <typename T>
  static INLINE T bit_and(T a, T b) {
    return a & b;
  }
  template <typename T>
  static INLINE T bit_or(T a, T b) {
    return a | b;
  }
  template <typename T>
  static INLINE T bit_xor(T a, T b) {
    return a ^ b;
  }
  template <typename T>
  static INLINE T shift_left(T a, T b) {
    return u64(b) < 8 * sizeof(T) ? T(u64(a) << b) : T(0);
  }
  template <typename T>
  static INLINE T shift_right(T a, T b) {
    return u64(b) < 8 * sizeof(T) ? T(a >> b) : T(is_signed<T> && i64(a) < 0 ? -1 : 0);
  }
  template <typename T>
  static INLINE bool equal(T a, T b) {
    return a == b;
  }
  template <typename T>
  static INLINE bool less(T a, T b) {
    return a < b;
  }
  template <typename T>
  static INLINE bool less_equal(T a, T b) {
    return a <= b;
  }
  template <typename T>
  static INLINE T select(bool condition, T a, T b) {
    return condition ? a : b;
  }
};

/// These use the special-function unit. Their errors are near the rounding of the 16-bit results that they serve.
struct Approx : Exact {
  static INLINE f32 exp2(f32 x) { return ptx::ex2_approx_ftz(x); }

  static INLINE f32 reciprocal(f32 x) { return ptx::rcp_approx_ftz(x); }

  static INLINE f32 tanh(f32 x) {
#if __CUDA_ARCH__ >= 750
    return ptx::tanh_approx(x);
#else
    return ::tanhf(x);
#endif
  }

  static INLINE f32 exp(f32 x) { return exp2(x * 1.44269504f); }
  static INLINE f32 div(f32 a, f32 b) { return __fdividef(a, b); }
  static INLINE f32 sigmoid(f32 x) { return reciprocal(1 + exp(-x)); }

  /// This takes one special function, not two. A lone sigmoid keeps both, since its small results must keep their
  /// digits.
  static INLINE f32 silu(f32 x) {
    const f32 half = 0.5f * x;
    return half * tanh(half) + half;
  }

  /// This is a minimax fit: with an exact tanh it is within 3e-5 of the erf form.
  static INLINE f32 gelu(f32 x) {
    const f32 square = fminf(x * x, 49), half = 0.5f * x;
    return half * tanh(x * (0.79750759f + square * (0.03700600f - square * 0.00035159f))) + half;
  }

  static INLINE f32 gelu_tanh(f32 x) {
    const f32 half = 0.5f * x;
    return half * tanh(x * (0.79788456f + x * x * 0.03567741f)) + half;
  }
};

template <typename T>
using Math = typename Conditional<same<T, Wide<T>>, Exact, Approx>::Type;

/// Takes the maximum of each of two pairs of 16-bit floats, and passes a NaN on. It needs sm_80.
template <typename T>
INLINE u32 max_of_pairs(u32 a, u32 b) {
  return same<T, f16> ? ptx::max_nan_f16x2(a, b) : ptx::max_nan_bf16x2(a, b);
}

/// A negative index counts from the end. Clamping keeps the load safe while `Checks` reports an index out of range.
template <typename Size, typename T>
INLINE Size clamp_index(T index, Size size) {
  if constexpr (is_signed<T>) {
    const auto place = index < 0 ? index + size : index + Size(0);
    return place < 0 ? 0 : lesser<decltype(index + size)>(place, size - 1);
  } else {
    return lesser<u64>(index, size - 1);
  }
}

// Linear indices are never negative, and unsigned division is cheaper.
template <typename T>
INLINE T unsigned_div(T a, T b) {
  return sizeof(T) == 4 ? T(u32(a) / u32(b)) : T(u64(a) / u64(b));
}
template <typename T>
INLINE T unsigned_mod(T a, T b) {
  return a - unsigned_div(a, b) * b;
}

/// Whether `a` lies in [0, limit).
template <typename T>
INLINE bool is_below(T a, T limit) {
  return sizeof(T) == 4 ? u32(a) < u32(limit) : u64(a) < u64(limit);
}

/// A pack of one element stands for a vector of equal ones.
template <typename T, int N>
INLINE T at(const Pack<T, N>& pack, int e) {
  return pack[N == 1 ? 0 : e];
}
