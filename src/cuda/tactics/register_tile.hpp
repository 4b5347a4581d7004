#pragma once

#include <optional>

#include "conv/config.hpp"
#include "cuda/codegen/kernel_source.hpp"
#include "graph/ops/matrix.hpp"

// What the tactics for depthwise convolutions and pools share.
namespace ingot::cuda {

struct DepthwiseProblem {
  const Node& node;
  const Window& window;
  bool has_weights = false;
  bool transposed = false;
  bool takes_max = false;

  static std::optional<DepthwiseProblem> of(const Node& node);

  /// Writes all but the window and the input, for `width` channels at a time.
  void write(KernelSource& source, int width) const;
};

/// One spatial axis of a window.
struct Axis {
  kernels::AxisConfig config;
  Dim pad = 0;
  Dim input = 1;
  Dim output = 1;
};

/// A window with up to three axes. Those that it lacks have one tap and one pixel.
struct Plane {
  Axis z;
  Axis y;
  Axis x;

  Plane(const Node& node, const Window& window);

  /// Gives the largest of 3, 5 and 7 that divides the likely width of the output, or else 4. Tiles that are multiples
  /// of it leave no ragged edge.
  int odd_factor(const Job& job) const;
  void write(KernelSource& source, std::string_view prefix) const;
};

/// Whether every anchor's operands but the first are fixed.
bool are_weights_fixed(const Job& job);

/// Lists the register tiles, of up to `widest` channels, whose accumulators and weights fit in a thread's registers.
std::vector<kernels::TiledDepthwiseConfig> register_tiles(const Job& job, const DepthwiseProblem& problem, int widest);

int registers_of(const kernels::TiledDepthwiseConfig& config);
double instructions_of(const kernels::TiledDepthwiseConfig& config);

}  // namespace ingot::cuda
