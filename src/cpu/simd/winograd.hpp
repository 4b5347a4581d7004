#pragma once

#include "cpu/simd/vector.hpp"

// Winograd's transforms for three taps, through the points 0, 1, -1, then 2 and -2 for four outputs, and infinity.
// The weights' transform, which must match, is in kernels/winograd.cpp.
HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

HWY_INLINE void to_points(const Vector (&x)[4], Vector (&points)[4]) {
  points[0] = x[0] - x[2];
  points[1] = x[1] + x[2];
  points[2] = x[2] - x[1];
  points[3] = x[3] - x[1];
}

HWY_INLINE void to_points(const Vector (&x)[6], Vector (&points)[6]) {
  const Vector even_at_1 = hn::NegMulAdd(splat(4), x[2], x[4]);
  const Vector odd_at_1 = hn::NegMulAdd(splat(4), x[1], x[3]);
  const Vector even_at_2 = x[4] - x[2];
  const Vector odd_at_2 = x[3] - x[1];
  points[0] = hn::MulAdd(splat(4), x[0] - x[2], even_at_2);
  points[1] = even_at_1 + odd_at_1;
  points[2] = even_at_1 - odd_at_1;
  points[3] = hn::MulAdd(splat(2), odd_at_2, even_at_2);
  points[4] = hn::NegMulAdd(splat(2), odd_at_2, even_at_2);
  points[5] = hn::NegMulAdd(splat(4), odd_at_2, x[5] - x[3]);
}

HWY_INLINE void from_points(const Vector (&points)[4], Vector (&y)[2]) {
  y[0] = points[0] + points[1] + points[2];
  y[1] = points[1] - points[2] + points[3];
}

HWY_INLINE void from_points(const Vector (&points)[6], Vector (&y)[4]) {
  const Vector even_at_1 = points[1] + points[2];
  const Vector odd_at_1 = points[1] - points[2];
  const Vector even_at_2 = points[3] + points[4];
  const Vector odd_at_2 = points[3] - points[4];
  y[0] = points[0] + even_at_1 + even_at_2;
  y[1] = hn::MulAdd(splat(2), odd_at_2, odd_at_1);
  y[2] = hn::MulAdd(splat(4), even_at_2, even_at_1);
  y[3] = hn::MulAdd(splat(8), odd_at_2, odd_at_1) + points[5];
}

template <int outputs>
bool winograd_input(const Patch& square, const float* image, float* points) {
  constexpr int side = outputs + 2;
  const Patch patch = square;  // A copy, which the stores cannot change.
  Vector squares = splat(0);
  for (int64_t channel = 0; channel < patch.channels; channel += lanes) {
    Vector across[side][side];
    for (int row = 0; row < side; ++row) {
      const int64_t offset = patch.offset + row * patch.row_pitch + channel;
      const bool row_inside = row >= patch.row_begin && row < patch.row_end;
      Vector pixels[side];
      INGOT_UNROLL for (int column = 0; column < side; ++column) {
        const bool inside = row_inside && column >= patch.column_begin && column < patch.column_end;
        pixels[column] =
            inside ? load(image + (offset + column * patch.pixel_pitch), patch.channels - channel) : splat(0);
      }
      to_points(pixels, across[row]);
    }
    for (int column = 0; column < side; ++column) {
      Vector line[side];
      Vector down[side];
      INGOT_UNROLL for (int row = 0; row < side; ++row) line[row] = across[row][column];
      to_points(line, down);
      INGOT_UNROLL for (int row = 0; row < side; ++row) {
        store(down[row], points + (row * side + column) * patch.point_pitch + channel);
      }
      // Along each axis, the first two points and the last take in every pixel.
      if (column > 1 && column < side - 1) continue;
      squares += hn::MulAdd(down[0], down[0], hn::MulAdd(down[1], down[1], down[side - 1] * down[side - 1]));
    }
  }
  return hn::AllTrue(floats, squares < splat(0x1p100F));
}

template <int outputs>
void winograd_output(const Patch& square, const float* points, float* image, const Finish& finishing) {
  constexpr int side = outputs + 2;
  const Patch patch = square;
  const Finish finish = finishing;
  for (int64_t channel = 0; channel < patch.channels; channel += lanes) {
    Vector down[side][outputs];
    for (int column = 0; column < side; ++column) {
      Vector line[side];
      INGOT_UNROLL for (int row = 0; row < side; ++row) {
        line[row] = load(points + (row * side + column) * patch.point_pitch + channel);
      }
      from_points(line, down[column]);
    }
    for (int row = 0; row < std::min<int64_t>(outputs, patch.row_end); ++row) {
      Vector line[side];
      Vector pixels[outputs];
      INGOT_UNROLL for (int column = 0; column < side; ++column) line[column] = down[column][row];
      from_points(line, pixels);
      INGOT_UNROLL for (int column = 0; column < outputs; ++column) {
        if (column >= patch.column_end) break;
        const int64_t offset = patch.offset + row * patch.row_pitch + column * patch.pixel_pitch + channel;
        store_finished(pixels[column], finish, image, offset, channel, patch.channels - channel);
      }
    }
  }
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
