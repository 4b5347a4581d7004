#pragma once

#include "conv/config.hpp"
#include "cuda/codegen/kernel_source.hpp"

namespace ingot::cuda {

/// Whether a convolution has channels or groups that only `DirectConv` takes on tensor cores as they are. That kernel
/// computes its input, so no other is then proposed.
bool needs_direct_conv(const Node& node, const Architecture& architecture);

/// Gives all of a convolution's config but the tile.
kernels::ImageTileConfig image_tile_config(const Node& conv);

/// Writes what `ImageTile` expects of its Problem.
void write_image_tile(KernelSource& source, const Node& conv, const kernels::ImageTileConfig& config);

}  // namespace ingot::cuda
