#include "pictures/picture.hpp"

#include <algorithm>
#include <optional>

#include "pictures/codecs.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

bool is_jpeg(std::string_view start) { return start.starts_with("\xFF\xD8\xFF"); }
bool is_png(std::string_view start) { return start.starts_with("\x89PNG\r\n\x1A\n"); }

/// From 1, which is upright, to 8. Damaged EXIF gives nothing.
std::optional<uint32_t> exif_orientation(std::string_view exif) {
  while (exif.starts_with(exif_prefix)) exif.remove_prefix(exif_prefix.size());
  constexpr uint32_t orientation_tag = 0x0112;
  constexpr uint32_t long_type = 4;
  const auto read = [&](uint64_t offset, size_t size) {
    uint32_t number = 0;
    for (size_t i = 0; i < size && offset + size <= exif.size(); ++i) {
      number = number << 8 | static_cast<uint8_t>(exif[offset + (exif.starts_with("II") ? size - 1 - i : i)]);
    }
    return number;
  };
  const uint64_t directory = read(4, 4);
  for (uint64_t index = 0; index < read(directory, 2); ++index) {
    const uint64_t entry = directory + 2 + 12 * index;
    if (read(entry, 2) == orientation_tag) return read(entry + 8, read(entry + 2, 2) == long_type ? 4 : 2);
  }
  return std::nullopt;
}

uint32_t xmp_orientation(std::string_view xmp) {
  for (const std::string_view lead : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t start = xmp.find(lead);
    if (start != std::string_view::npos && start + lead.size() < xmp.size()) return xmp[start + lead.size()] - '0';
  }
  return 1;
}

Picture upright(Picture stored, uint32_t orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool is_transposed = orientation >= 5;
  const bool mirrors_x = orientation % 4 >= 2;
  const bool mirrors_y = orientation % 4 == 3 || orientation % 4 == 0;
  Picture result(is_transposed ? stored.width : stored.height, is_transposed ? stored.height : stored.width, 3);
  for (int64_t y = 0; y < result.height; ++y) {
    for (int64_t x = 0; x < result.width; ++x) {
      const int64_t row = mirrors_y ? result.height - 1 - y : y;
      const int64_t column = mirrors_x ? result.width - 1 - x : x;
      std::copy_n(is_transposed ? stored.at(column, row) : stored.at(row, column), 3, result.at(y, x));
    }
  }
  return result;
}

}  // namespace

Picture::Picture(int64_t height, int64_t width, int64_t channels) : height(height), width(width), channels(channels) {
  if (height < 1 || width < 1 || height > most_pixels / width) {
    fail("a picture of {}x{} pixels is outside the limits of 1 to {} in all", height, width, most_pixels);
  }
  bytes.resize(height * width * channels);
}

bool is_picture(std::string_view start) { return is_jpeg(start) || is_png(start); }

Picture decode_picture(std::string_view contents) {
  if (!is_picture(contents)) fail("it is not a JPEG or PNG picture");
  Decoded decoded = is_jpeg(contents) ? decode_jpeg(contents) : decode_png(contents);
  return upright(std::move(decoded.picture), exif_orientation(decoded.exif).value_or(xmp_orientation(decoded.xmp)));
}

Picture to_grey(const Picture& rgb) {
  Picture grey(rgb.height, rgb.width, 1);
  for (size_t index = 0; index < grey.bytes.size(); ++index) {
    // The luma of ITU-R 601, in 16 bits.
    const uint8_t* pixel = &rgb.bytes[3 * index];
    grey.bytes[index] = (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 0x8000) >> 16;
  }
  return grey;
}

}  // namespace ingot::cli
