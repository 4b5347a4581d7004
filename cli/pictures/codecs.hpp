#pragma once

#include "pictures/picture.hpp"

namespace ingot::cli {

inline constexpr std::string_view exif_prefix("Exif\0\0", 6);

struct Decoded {
  /// Red, green and blue, as stored.
  Picture picture;
  /// Either may be empty, and either may say which way is up.
  std::string exif;
  std::string xmp;
};

Decoded decode_jpeg(std::string_view contents);
Decoded decode_png(std::string_view contents);

}  // namespace ingot::cli
