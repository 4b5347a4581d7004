#pragma once
#include "kernel_config.hpp"

namespace ingot::kernels {

/// Configures `Pointwise`, `PlanarPointwise` and `Reinterpret`. A thread computes `unroll` vectors of `width` elements.
struct PointwiseConfig {
  int threads = 256;
  int width = 1;
  int unroll = 1;
  INGOT_CONFIG(PointwiseConfig, threads, width, unroll)
};

struct TransposeConfig {
  int tile = 32;
  int load_width = 1;
  int store_width = 1;
  INGOT_CONFIG(TransposeConfig, tile, load_width, store_width)

  constexpr int threads() const { return 4 * tile; }
};

}  // namespace ingot::kernels
