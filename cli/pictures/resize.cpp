#include "pictures/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot::cli {
namespace {

/// Of the weights. This leaves room in 32 bits for a byte, a sign, and a filter's overshoot.
constexpr int fraction_bits = 22;

double filter_at(Interpolation interpolation, double distance) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::bilinear) return std::max(1 - x, 0.0);
  // Keys' cubic.
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

/// The stretch of an axis that makes one new pixel.
struct Window {
  int64_t first = 0;
  std::vector<int32_t> weights;

  uint8_t apply(const uint8_t* start, int64_t stride) const {
    int32_t sum = 1 << (fraction_bits - 1);
    for (size_t tap = 0; tap < weights.size(); ++tap) sum += weights[tap] * start[(first + tap) * stride];
    return std::clamp(sum >> fraction_bits, 0, 255);
  }
};

Window window_for(int64_t place, int64_t old_size, int64_t new_size, Interpolation interpolation) {
  const double step = static_cast<double>(old_size) / static_cast<double>(new_size);
  const double spread = std::max(step, 1.0);
  const double reach = (interpolation == Interpolation::bilinear ? 1 : 2) * spread;
  const double centre = (static_cast<double>(place) + 0.5) * step;
  Window window = {std::max<int64_t>(std::llround(centre - reach), 0)};
  std::vector<double> weights;
  for (int64_t tap = window.first; tap < std::min<int64_t>(std::llround(centre + reach), old_size); ++tap) {
    weights.push_back(filter_at(interpolation, (static_cast<double>(tap) - centre + 0.5) / spread));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const double weight : weights) window.weights.push_back(std::lround(std::ldexp(weight / total, fraction_bits)));
  return window;
}

Picture with_width(const Picture& source, int64_t width, Interpolation interpolation) {
  Picture result(source.height, width, source.channels);
  for (int64_t x = 0; x < width; ++x) {
    const Window window = window_for(x, source.width, width, interpolation);
    for (int64_t y = 0; y < result.height; ++y) {
      for (int64_t c = 0; c < result.channels; ++c)
        result.at(y, x)[c] = window.apply(source.at(y, 0) + c, source.channels);
    }
  }
  return result;
}

Picture with_height(const Picture& source, int64_t height, Interpolation interpolation) {
  Picture result(height, source.width, source.channels);
  const int64_t row_bytes = source.width * source.channels;
  for (int64_t y = 0; y < height; ++y) {
    const Window window = window_for(y, source.height, height, interpolation);
    for (int64_t i = 0; i < row_bytes; ++i) result.at(y, 0)[i] = window.apply(source.at(0, 0) + i, row_bytes);
  }
  return result;
}

/// Where the new axis starts on the old. A crop rounds to even, as torchvision's does, and padding is shorter in front.
int64_t start_of(int64_t old_size, int64_t new_size) {
  const int64_t surplus = old_size - new_size;
  return surplus > 0 ? std::llrint(static_cast<double>(surplus) / 2) : surplus / 2;
}

}  // namespace

Picture resized(Picture picture, int64_t height, int64_t width, Interpolation interpolation) {
  // Each pass rounds, so their order shows in the result. This is Pillow's, which first does what saves the most work.
  if (picture.height - height > std::max<int64_t>(2 * (picture.width - width), 0)) {
    picture = with_height(picture, height, interpolation);
  }
  if (width != picture.width) picture = with_width(picture, width, interpolation);
  if (height != picture.height) picture = with_height(picture, height, interpolation);
  return picture;
}

Picture centred(const Picture& picture, int64_t height, int64_t width, uint8_t padding) {
  Picture result(height, width, picture.channels);
  std::ranges::fill(result.bytes, padding);
  const int64_t top = start_of(picture.height, height);
  const int64_t left = start_of(picture.width, width);
  const int64_t row_bytes = std::min(width, picture.width) * picture.channels;
  for (int64_t y = std::max<int64_t>(-top, 0); y < std::min(height, picture.height - top); ++y) {
    std::copy_n(picture.at(y + top, std::max<int64_t>(left, 0)), row_bytes, result.at(y, std::max<int64_t>(-left, 0)));
  }
  return result;
}

}  // namespace ingot::cli
