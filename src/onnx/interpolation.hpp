#pragma once

#include "onnx/arithmetic.hpp"

// Reading an image between its pixels, for Resize, GridSample, RoiAlign and DeformConv.
namespace ingot::onnx {

/// Pixels along one axis, and how much each counts. Both are floats, and a place may lie outside the image.
struct Tap {
  Value place;
  Value weight;
  /// If set, a pixel counts only where this holds. A weight of zero alone would let a NaN through.
  Value counts;
};

using Taps = std::vector<Tap>;

/// The weight of a pixel at this distance, which is not negative.
Value linear_weight(Value distance);
Value cubic_weight(Value distance, double sharpness);

/// The two or four pixels nearest to each coordinate.
Taps linear_taps(Value coordinate);
Taps cubic_taps(Value coordinate, double sharpness);

/// Gives no weight to places outside [0, size).
Taps zero_outside(Taps taps, Value size);
inline Taps zero_outside(const Taps& taps, const Dim& size) {
  return zero_outside(taps, size_like(taps[0].place, size));
}
/// The nearest place inside [0, size), as i64.
Value nearest_inside(Value place, const Dim& size);

/// Images, perhaps of different sizes, whose pixels are the rows of one table.
struct Images {
  Value pixels;
  /// The row of an image's first pixel, and its size along each spatial axis. They are i64, and broadcast with the
  /// taps.
  Value first;
  Values sizes;

  /// Those of images[N, spatial..., C] that have these i64 numbers.
  static Images among(Value images, Value numbers);
};

/// Reads images with one list of taps for each spatial axis. Returns each combination's weighted pixels, with the
/// channels last; their sum is the interpolation.
Values weighted_pixels(const Images& images, const std::vector<Taps>& taps);

}  // namespace ingot::onnx
