#pragma once

#include "pictures/picture.hpp"

namespace ingot::cli {

struct Decoded {
  /// Red, green and blue, as stored.
  Picture picture;
  /// From its TIFF header on. Empty if there is none.
  std::string exif;
};

Decoded decode_jpeg(std::string_view contents);
Decoded decode_png(std::string_view contents);

}  // namespace ingot::cli
