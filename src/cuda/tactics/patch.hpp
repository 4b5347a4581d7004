#pragma once

#include <optional>

#include "cuda/codegen/kernel_source.hpp"
#include "graph/ops/matrix.hpp"

// What the tactics for pools and depthwise convolutions share.
namespace ingot::cuda {

struct Channelwise {
  const Node& node;
  const Window& window;
  bool weighted = false;
  bool transposed = false;
  bool takes_max = false;

  static std::optional<Channelwise> of(const Node& node);

  /// Writes all but the window and the input, for `width` channels at a time.
  void write(KernelSource& source, int width) const;
};

/// One spatial axis of a window.
struct Axis {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim pad = 0;
  Dim input = 1;
  Dim output = 1;

  /// How many input places this many neighbouring windows span.
  int64_t reach(int64_t windows) const { return (windows - 1) * stride + (taps - 1) * dilation + 1; }
};

/// A window with one or two axes. With one, it has a single row.
struct Plane {
  Axis y;
  Axis x;

  Plane(const Node& node, const Window& window);

  int64_t taps() const { return y.taps * x.taps; }
  void write(KernelSource& source, std::string_view prefix) const;
};

/// One thread's share: see patch.cuh.
struct Patch {
  int width;
  int rows;
  int columns;

  /// Those whose sums and weights fit in the registers.
  static std::vector<Patch> choices(const Channelwise& problem, int widest);

  int64_t registers(const Channelwise& problem) const;
  double instructions(const Channelwise& problem) const;
  void write(KernelSource& source, const Channelwise& problem) const;
};

}  // namespace ingot::cuda
