#pragma once

#include "pictures/picture.hpp"

namespace ingot::cli {

enum class Interpolation : uint8_t { bilinear, bicubic };

/// With antialiasing when it shrinks.
Picture resized(Picture picture, int64_t height, int64_t width, Interpolation interpolation);

/// Crops or pads each axis evenly at both ends.
Picture centred(const Picture& picture, int64_t height, int64_t width, uint8_t padding);

}  // namespace ingot::cli
