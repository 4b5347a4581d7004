// Where the taps of a sliding window fall in an image of [batch, spatial..., channels], with `axes` spatial axes.
#pragma once
#include "prelude.cuh"

using Place = Pack<Index, (axes > 0 ? axes : 1)>;

struct WindowStart {
  Index image;
  Place origin;
};

/// `pixel` counts the result's pixels through all its images.
template <typename Problem>
INLINE WindowStart locate_window(const Problem& p, Index pixel) {
  WindowStart start;
  EACH(i, axes) {
    const int axis = axes - 1 - i;
    const Index place = pixel % p.output_size(axis);
    start.origin[axis] = transposed ? place + p.pad(axis) : place * p.stride(axis) - p.pad(axis);
    pixel /= p.output_size(axis);
  }
  start.image = pixel;
  return start;
}

/// How far a tap lies from the window's origin.
template <typename Problem>
INLINE Place locate_tap(const Problem& p, Index tap) {
  Place reach;
  EACH(i, axes) {
    const int axis = axes - 1 - i;
    reach[axis] = tap % p.taps(axis) * p.dilation(axis);
    tap /= p.taps(axis);
  }
  return reach;
}

/// Sets `pixel` to the input pixel under a tap, and returns whether there is one.
template <typename Problem>
INLINE bool find_pixel(const Problem& p, const WindowStart& start, const Place& reach, Index& pixel) {
  bool inside = true;
  pixel = start.image;
  EACH(axis, axes) {
    Index place = transposed ? start.origin[axis] - reach[axis] : start.origin[axis] + reach[axis];
    if (transposed) {
      inside &= place % p.stride(axis) == 0;
      place /= p.stride(axis);
    }
    inside &= place >= 0 && place < p.input_size(axis);
    pixel = pixel * p.input_size(axis) + place;
  }
  return inside;
}
