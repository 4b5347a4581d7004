#pragma once

#include <cstdint>
#include <limits>

#include "base/error.hpp"

// Integer arithmetic that never overflows silently: sizes come from files.
namespace ingot {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "the size {} + {} does not fit in 64 bits", a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "the size {} * {} does not fit in 64 bits", a, b);
  return product;
}

inline int64_t saturating_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

inline int64_t saturating_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

/// For a positive divisor.
constexpr int64_t divide_down(int64_t a, int64_t divisor) { return a / divisor - (a % divisor < 0 ? 1 : 0); }
constexpr int64_t divide_up(int64_t a, int64_t divisor) { return a / divisor + (a % divisor > 0 ? 1 : 0); }

}  // namespace ingot
