#include "cpu/copy.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ingot::cpu {
namespace {

/// Shorter rows cost more to start than to copy.
constexpr int64_t short_row = 8;

/// The compiler vectorises a loop of a fixed length, and the last run may overlap the one before it.
template <typename T>
void repeat(T element, T* out, int64_t count) {
  if (count < most_lanes) {
    std::fill_n(out, count, element);
    return;
  }
  for (int64_t at = 0; at < count; at += most_lanes) {
    T* run = out + std::min<int64_t>(at, count - most_lanes);
    for (int lane = 0; lane < most_lanes; ++lane) run[lane] = element;
  }
}

template <typename T>
void copy_as(Grid from, Grid to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = reinterpret_cast<const T*>(from.data) + row * from.row_stride;
    T* out = reinterpret_cast<T*>(to.data) + row * to.row_stride;
    if (from.column_stride == 1 && to.column_stride == 1) {
      std::memcpy(out, in, columns * sizeof(T));
    } else if (from.column_stride == 0 && to.column_stride == 1) {
      repeat(*in, out, columns);
    } else {
      for (int64_t at = 0; at < columns; ++at) out[at * to.column_stride] = in[at * from.column_stride];
    }
  }
}

}  // namespace

void copy_grid(const Simd& simd, Grid from, Grid to, int64_t rows, int64_t columns, int64_t element_bytes) {
  const auto floats = [](Grid grid) { return reinterpret_cast<float*>(grid.data); };
  const bool transposes = element_bytes == sizeof(float) && rows >= 4 && columns >= 4;
  const bool repeats = from.column_stride == 0 && columns >= most_lanes;
  if (transposes && !repeats && from.row_stride == 1 && to.column_stride == 1) {
    return simd.transpose(floats(from), from.column_stride, floats(to), to.row_stride, rows, columns);
  }
  if (transposes && from.column_stride == 1 && to.row_stride == 1) {
    return simd.transpose(floats(from), from.row_stride, floats(to), to.column_stride, columns, rows);
  }
  if (columns < short_row && rows > columns) {
    std::swap(rows, columns);
    std::swap(from.row_stride, from.column_stride);
    std::swap(to.row_stride, to.column_stride);
  }
  switch (element_bytes) {
    case 1: return copy_as<uint8_t>(from, to, rows, columns);
    case 2: return copy_as<uint16_t>(from, to, rows, columns);
    case 4: return copy_as<uint32_t>(from, to, rows, columns);
    default: return copy_as<uint64_t>(from, to, rows, columns);
  }
}

}  // namespace ingot::cpu
