#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "base/error.hpp"

// The two faults that only a tensor's elements can show. Work on the host throws them, and GPU kernels report them.
namespace ingot {

struct IndexError : Error {
  IndexError(int64_t bad_index, int64_t axis_size)
      : Error(Fault::invalid, text("the index {} is out of range for an axis of size {}", bad_index, axis_size)),
        index(bad_index),
        size(axis_size) {}

  int64_t index;
  int64_t size;
};

/// Computes `Function::check_index`.
inline int64_t check_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) [[unlikely]] {
    throw IndexError(index, size);
  }
  return index;
}

struct OverflowError : Error {
  OverflowError() : Error(Fault::invalid, "a value is too large for FP16") {}
};

inline constexpr float largest_f16 = 65504;

/// Whether a finite number rounds to an infinity. An infinity or a NaN is the model's own, and is passed on.
inline bool overflows_f16(float x) {
  constexpr float half_way_to_next = 65520;
  // With no branch, the loops that call it are vectorised.
  return (int{std::abs(x) >= half_way_to_next} & int{std::abs(x) < std::numeric_limits<float>::infinity()}) != 0;
}

}  // namespace ingot
