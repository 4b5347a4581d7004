#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

// This needs the declarations of <cstdio>.
#include <jpeglib.h>
// This in turn needs that one's settings.
#include <jerror.h>

#include "pictures/codecs.hpp"
#include "text.hpp"

namespace ingot::cli {
namespace {

class JpegReader : jpeg_decompress_struct {
 public:
  JpegReader() : jpeg_decompress_struct() {
    client_data = this;
    err = jpeg_std_error(&errors_);
    errors_.error_exit = stop;
    errors_.emit_message = stop_if_pixels_are_lost;
    progress_.progress_monitor = stop_after_too_many_scans;
  }
  ~JpegReader() { jpeg_destroy_decompress(this); }

  Decoded read(std::string_view contents) {
    call([&] {
      jpeg_create_decompress(this);
      progress = &progress_;
      jpeg_mem_src(this, reinterpret_cast<const uint8_t*>(contents.data()), contents.size());
      jpeg_save_markers(this, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(this, TRUE);
    });
    Decoded decoded = {Picture(image_height, image_width, num_components == 4 ? 4 : 3), metadata(exif_prefix),
                       metadata("http://ns.adobe.com/xap/1.0/")};
    out_color_space = num_components == 4 ? JCS_CMYK : JCS_RGB;
    call([&] {
      jpeg_start_decompress(this);
      while (output_scanline < output_height) {
        uint8_t* row = decoded.picture.at(output_scanline, 0);
        jpeg_read_scanlines(this, &row, 1);
      }
    });
    return decoded;
  }

 private:
  /// The library leaves by longjmp when it fails, so `work` may hold nothing with a destructor.
  template <typename Work>
  void call(const Work& work) {
    if (setjmp(escape_) != 0) fail("it cannot be decoded as JPEG: {}", problem_.data());
    work();
  }

  std::string metadata(std::string_view prefix) const {
    for (const jpeg_marker_struct* marker = marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(prefix)) return std::string(data);
    }
    return "";
  }

  static JpegReader& of(j_common_ptr state) { return *static_cast<JpegReader*>(state->client_data); }

  static void stop(j_common_ptr state) {
    state->err->format_message(state, of(state).problem_.data());
    std::longjmp(of(state).escape_, 1);
  }

  /// After these warnings the library would go on, and make up the rest of the picture.
  static void stop_if_pixels_are_lost(j_common_ptr state, int /*level*/) {
    constexpr std::array losses = {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC};
    if (std::ranges::count(losses, state->err->msg_code) > 0) stop(state);
  }

  /// Each scan, however short, costs a pass over the whole picture. Encoders write about ten.
  static void stop_after_too_many_scans(j_common_ptr state) {
    constexpr int most_scans = 100;
    JpegReader& reader = of(state);
    if (reader.input_scan_number <= most_scans) return;
    std::snprintf(reader.problem_.data(), reader.problem_.size(), "it has more than %d scans", most_scans);
    std::longjmp(reader.escape_, 1);
  }

  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf escape_ = {};
  std::array<char, JMSG_LENGTH_MAX> problem_ = {};
};

/// The inks are stored inverted, as Adobe's programs write them.
Picture from_cmyk(const Picture& inks) {
  Picture rgb(inks.height, inks.width, 3);
  for (size_t index = 0; index < rgb.bytes.size(); ++index) {
    const uint8_t* pixel = &inks.bytes[index / 3 * 4];
    rgb.bytes[index] = pixel[3] - ((255 - pixel[index % 3]) * pixel[3] + 127) / 255;
  }
  return rgb;
}

}  // namespace

Decoded decode_jpeg(std::string_view contents) {
  Decoded decoded = JpegReader().read(contents);
  if (decoded.picture.channels == 4) decoded.picture = from_cmyk(decoded.picture);
  return decoded;
}

}  // namespace ingot::cli
