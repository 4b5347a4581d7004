// Stands in for jpeg.cpp and png.cpp where their libraries were not found.
#include "pictures/codecs.hpp"
#include "text.hpp"

namespace ingot::cli {

Decoded decode_jpeg(std::string_view /*contents*/) {
  fail("this build has no libjpeg and libpng: prepare the picture as the model expects it, and use numpy.save");
}

Decoded decode_png(std::string_view contents) { return decode_jpeg(contents); }

}  // namespace ingot::cli
