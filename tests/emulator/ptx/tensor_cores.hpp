// The arithmetic that `mma` and `wgmma` share. Every operand format fits a float, and so does one instruction's sum of
// INT8 products.
#pragma once

#include <cstddef>

#include "interface.hpp"

namespace ingot::emulator {

inline int bytes_of(Format format) {
  return format == Format::tf32 ? 4 : format == Format::f16 || format == Format::bf16 ? 2 : 1;
}

/// With integers, Ingot's B is signed whatever A is.
inline Format format_of_b(Format a) { return a == Format::u8 ? Format::s8 : a; }

/// Turns the elements in `bytes` bytes into floats that lie `stride` apart.
void decode(Format format, const void* from, int bytes, float* to, int stride);

/// Sets the row-major `product[m, n]` to `a[m, k]` times `b[k, n]`.
void multiply(const float* a, const float* b, float* product, int m, int n, int k);

/// Updates one lane's accumulators from the rows of `product` that its warp computes. Both instructions give a lane
/// columns 2 * (lane % 4) and the next of every 8, in row lane / 4 and then 8 rows below that.
void accumulate(Format format, const float* product, int m, int n, int lane, void* d);

}  // namespace ingot::emulator
