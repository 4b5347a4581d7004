// Pictures are decoded, turned and resized to the very bytes that Pillow gives, since models are trained on those.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

/// Row by row, with one byte for each channel of a pixel.
struct Picture {
  /// Black. Throws if it would have more than `most_pixels`.
  Picture(int64_t height, int64_t width, int64_t channels);

  /// Where Pillow too stops.
  static constexpr int64_t most_pixels = 178'956'970;

  uint8_t* at(int64_t y, int64_t x) { return bytes.data() + (y * width + x) * channels; }
  const uint8_t* at(int64_t y, int64_t x) const { return bytes.data() + (y * width + x) * channels; }

  int64_t height;
  int64_t width;
  int64_t channels;
  std::vector<uint8_t> bytes;
};

/// From a file's first 8 bytes.
bool is_picture(std::string_view start);

/// A JPEG or PNG file's red, green and blue, upright. Any alpha channel is dropped.
Picture decode_picture(std::string_view contents);

Picture to_grey(const Picture& rgb);

}  // namespace ingot::cli
