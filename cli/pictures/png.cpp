#include <png.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <iomanip>
#include <sstream>

#include "console.hpp"
#include "pictures/codecs.hpp"

namespace ingot::cli {
namespace {

class PngReader {
 public:
  explicit PngReader(std::string_view contents)
      : left_(contents),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, [](png_struct*, const char*) {})),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, read_bytes);
    // The orientation may follow any number of texts, so it is their size that is limited.
    png_set_chunk_cache_max(png_, 0);
  }
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// Grey of 16 bits comes as two channels, the high byte first, and all else as red, green and blue.
  Decoded read() {
    call([&] { png_read_info(png_, info_); });
    const bool is_deep_grey =
        png_get_color_type(png_, info_) == PNG_COLOR_TYPE_GRAY && png_get_bit_depth(png_, info_) == 16;
    Picture picture(png_get_image_height(png_, info_), png_get_image_width(png_, info_), is_deep_grey ? 2 : 3);
    call([&] {
      if (!is_deep_grey) ask_for_rgb();
      for (int passes = png_set_interlace_handling(png_); passes > 0; --passes) {
        for (int64_t y = 0; y < picture.height; ++y) png_read_row(png_, picture.at(y, 0), nullptr);
      }
      // EXIF may follow the pixels.
      png_read_end(png_, info_);
    });
    return {std::move(picture), exif(), text_named("XML:com.adobe.xmp")};
  }

 private:
  std::string text_named(std::string_view key) const {
    png_text* texts = nullptr;
    const int count = png_get_text(png_, info_, &texts, nullptr);
    const png_text* found = std::find_if(texts, texts + count, [&](const png_text& each) { return each.key == key; });
    return found == texts + count ? "" : found->text;
  }

  std::string exif() const {
    png_uint_32 size = 0;
    png_byte* bytes = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &bytes) != 0) return {bytes, bytes + size};
    // ImageMagick writes it as text: a name, a size, and lines of hexadecimal digits.
    std::istringstream profile(text_named("Raw profile type exif"));
    std::string word;
    std::string decoded;
    for (profile >> word >> word; profile >> std::setw(2) >> word;) {
      decoded += static_cast<char>(std::strtol(word.c_str(), nullptr, 16));
    }
    return decoded;
  }

  void ask_for_rgb() {
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
  }

  /// The library leaves by longjmp when it fails, so `work` may hold nothing with a destructor.
  template <typename Work>
  void call(const Work& work) {
    if (setjmp(png_jmpbuf(png_)) != 0) fail("it cannot be decoded as PNG: {}", printable(problem_.data()));
    work();
  }

  static void stop(png_struct* png, const char* message) {
    auto& problem = static_cast<PngReader*>(png_get_error_ptr(png))->problem_;
    std::snprintf(problem.data(), problem.size(), "%s", message);
    png_longjmp(png, 1);
  }

  /// A short chunk of text may inflate to 8 MB.
  void limit_text() {
    constexpr size_t most_bytes = 64 << 20;
    constexpr int most_texts = 10000;
    png_text* texts = nullptr;
    for (const int count = png_get_text(png_, info_, &texts, nullptr); counted_texts_ < count; ++counted_texts_) {
      text_bytes_ += texts[counted_texts_].text_length + texts[counted_texts_].itxt_length;
    }
    if (text_bytes_ > most_bytes || counted_texts_ > most_texts) png_error(png_, "it has too much text");
  }

  static void read_bytes(png_struct* png, png_byte* bytes, size_t count) {
    PngReader& reader = *static_cast<PngReader*>(png_get_io_ptr(png));
    reader.limit_text();
    std::string_view& left = reader.left_;
    if (left.size() < count) png_error(png, "the file ends too soon");
    left.remove_prefix(left.copy(reinterpret_cast<char*>(bytes), count));
  }

  std::string_view left_;
  std::array<char, 256> problem_ = {};
  int counted_texts_ = 0;
  size_t text_bytes_ = 0;
  png_struct* png_;
  png_info* info_;
};

/// Pillow does not scale this one kind of picture, but clips it.
Picture from_deep_grey(const Picture& grey) {
  Picture rgb(grey.height, grey.width, 3);
  bool is_clipped = false;
  for (size_t index = 0; index < rgb.bytes.size(); ++index) {
    const uint8_t* pixel = &grey.bytes[index / 3 * 2];
    is_clipped |= pixel[0] > 0;
    rgb.bytes[index] = pixel[0] > 0 ? 255 : pixel[1];
  }
  if (is_clipped) {
    log(INGOT_LOG_WARNING, "a picture's 16-bit greys are clipped to 255, as Pillow does: to keep them, give an array");
  }
  return rgb;
}

}  // namespace

Decoded decode_png(std::string_view contents) {
  Decoded decoded = PngReader(contents).read();
  if (decoded.picture.channels == 2) decoded.picture = from_deep_grey(decoded.picture);
  return decoded;
}

}  // namespace ingot::cli
