// The im2col mapping: where the taps of a sliding window fall in an image of [batch, spatial..., channels].
#pragma once
#include "types.cuh"

/// The Problem gives `input_size`, `output_size`, `taps`, `stride`, `dilation` and `pad`, each by spatial axis.
template <int axes, bool transposed>
struct SlidingWindow {
  using Coordinates = Pack<Index, greater(axes, 1)>;

  Index image;
  Coordinates origin;

  /// `pixel` counts the output's pixels through all its images.
  template <typename Problem>
  static INLINE SlidingWindow of_pixel(const Problem& p, Index pixel) {
    SlidingWindow window;
    EACH(i, axes) {
      const int axis = axes - 1 - i;
      const Index position = pixel % p.output_size(axis);
      window.origin[axis] = transposed ? position + p.pad(axis) : position * p.stride(axis) - p.pad(axis);
      pixel /= p.output_size(axis);
    }
    window.image = pixel;
    return window;
  }

  /// Sets `pixel` to the input pixel under a tap, and returns false if the tap lies in the padding.
  template <typename Problem>
  INLINE bool find_pixel(const Problem& p, Index tap, Index& pixel) const {
    Coordinates offset;
    EACH(i, axes) {
      const int axis = axes - 1 - i;
      offset[axis] = tap % p.taps(axis) * p.dilation(axis);
      tap /= p.taps(axis);
    }
    bool inside = true;
    pixel = image;
    EACH(axis, axes) {
      Index position = transposed ? origin[axis] - offset[axis] : origin[axis] + offset[axis];
      if (transposed) {
        inside &= position % p.stride(axis) == 0;
        position /= p.stride(axis);
      }
      inside &= position >= 0 && position < p.input_size(axis);
      pixel = pixel * p.input_size(axis) + position;
    }
    return inside;
  }
};
