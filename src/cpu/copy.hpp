#pragma once

#include <cstddef>

#include "cpu/simd.hpp"

namespace ingot::cpu {

/// Rows of evenly spaced elements. The strides count elements.
struct Grid {
  std::byte* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

/// Elements have 1, 2, 4 or 8 bytes.
void copy_grid(const Simd& simd, Grid from, Grid to, int64_t rows, int64_t columns, int64_t element_bytes);

}  // namespace ingot::cpu
