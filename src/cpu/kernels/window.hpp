#pragma once

#include "cpu/anchor.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cpu {

/// Along one axis, evenly spaced outputs that use the same taps. Output i of them is at `first + i * step`, and its
/// tap reads the input at `tap.input + i * input_step`, which may lie outside.
struct Sweep {
  struct Tap {
    int64_t number = 0;
    int64_t input = 0;
  };

  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 0;
  int64_t input_step = 1;
  std::vector<Tap> taps;
};

/// A sweep for each spatial axis.
using Phase = std::vector<Sweep>;

/// A window has one phase. A transposed one has a phase for each remainder by the strides, so that it too can be
/// computed output by output, with no products by the zeros between its inputs.
std::vector<Phase> phases_of(const Window& window, bool transposed, const Bindings& bindings);

/// Combines each channel of x[batch, spatial..., C] under the window. The anchor's weights, if any, are [taps..., C].
void add_slide(Anchor& anchor, const Array& x, const Window& window, bool transposed, Slide::Kind kind);

}  // namespace ingot::cpu
