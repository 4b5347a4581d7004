#pragma once

#include "graph/ops/matrix.hpp"
#include "onnx/call.hpp"

namespace ingot::onnx {

/// A window as ONNX's attributes describe it.
struct Sliding {
  Window window;
  /// The spatial sizes that it slides over.
  Shape input;
  /// The padding asked for at the far end. With ceil_mode the last window may reach past it.
  Shape end_pads;
};

/// An attribute that has `count` values, or none.
Ints per_axis(Call& in, std::string_view name, size_t count, int64_t otherwise);
std::string_view auto_pad_of(Call& in);

/// A window with its strides and dilations, but no pads or output yet.
Window read_steps(Call& in, const Ints& taps);
/// From the first tap to the last, inclusive.
Dim extent_of(const Window& window, size_t axis);

/// Along one axis, the padding at each end and how many places a window has.
struct AxisPlaces {
  Dim before;
  Dim after;
  Dim count;
};

/// From pads, auto_pad and ceil_mode, for one of the spatial sizes `input`. As in ONNX's shape inference, a pool keeps
/// one window over a fixed size that falls short of it by less than a stride.
AxisPlaces read_places(Call& in, const Shape& input, size_t axis, const Dim& extent, int64_t stride,
                       bool is_pool = false);

/// From strides, dilations, pads, auto_pad and ceil_mode.
Sliding read_sliding(Call& in, const Shape& input, const Ints& taps, bool is_pool = false);

/// The sizes of the spatial axes of weights[N, C, taps...].
Ints taps_of(Call& in, Value weights);

/// ONNX's Conv with this call's attributes, before the channels move back to the front. `bias` may be null.
Value convolve(Call& in, Value x, Value weights, Value bias);

/// For each spatial axis, the place that each tap reads: i64[outputs..., all taps], or less where that broadcasts.
Values tap_coordinates(Graph& graph, const Window& window);

/// The same as one place in the flattened input, or -1 outside it.
Value tap_places(Graph& graph, const Sliding& sliding);

}  // namespace ingot::onnx
