#include "onnx/interpolation.hpp"

namespace ingot::onnx {
namespace {

Value cubic_within_one(Value d, double a) { return (d * (a + 2) - (a + 3)) * d * d + 1; }
Value cubic_within_two(Value d, double a) { return ((d * a - 5 * a) * d + 8 * a) * d - 4 * a; }

}  // namespace

Value linear_weight(Value distance) { return maximum(1 - distance, 0); }

Value cubic_weight(Value distance, double sharpness) {
  const Value far = select(less(distance, 2), cubic_within_two(distance, sharpness), 0);
  return select(less_equal(distance, 1), cubic_within_one(distance, sharpness), far);
}

Taps linear_taps(Value coordinate) {
  const Value before = floor(coordinate);
  const Value fraction = coordinate - before;
  return {{before, 1 - fraction}, {before + 1, fraction}};
}

Taps cubic_taps(Value coordinate, double sharpness) {
  const Value before = floor(coordinate);
  const Value fraction = coordinate - before;
  return {{before - 1, cubic_within_two(fraction + 1, sharpness)},
          {before, cubic_within_one(fraction, sharpness)},
          {before + 1, cubic_within_one(1 - fraction, sharpness)},
          {before + 2, cubic_within_two(2 - fraction, sharpness)}};
}

Taps zero_outside(Taps taps, const Dim& size) {
  for (Tap& tap : taps) {
    tap.counts = within(tap.place, size_like(tap.place, size));
    tap.weight = select(tap.counts, tap.weight, 0);
  }
  return taps;
}

Value nearest_inside(Value place, const Dim& size) {
  return cast(clamp(place, 0, size_like(place, size - 1)), DType::i64);
}

Values weighted_pixels(Value images, Value image, const std::vector<Taps>& taps) {
  struct Corner {
    Value pixel;
    Value weight;
    Value counts;
  };
  std::vector<Corner> corners = {{image, {}}};
  for (int axis = 0; axis < std::ssize(taps); ++axis) {
    const Dim& size = images.size(axis + 1);
    std::vector<Corner> more;
    for (const auto& [pixel, weight, counts] : corners) {
      for (const Tap& tap : taps[axis]) {
        more.push_back({pixel * size_like(pixel, size) + nearest_inside(tap.place, size),
                        weight ? weight * tap.weight : tap.weight,
                        counts && tap.counts ? counts & tap.counts
                        : counts             ? counts
                                             : tap.counts});
      }
    }
    corners = std::move(more);
  }

  const Value pixels = reshape(images, {product(sizes_between(images, 0, images.rank() - 1)), images.size(-1)});
  Values terms;
  for (const auto& [pixel, weight, counts] : corners) {
    const Value term = gather(pixels, pixel, 0) * insert_axis(cast(weight, images.dtype()), -1);
    terms.push_back(counts ? select(insert_axis(counts, -1), term, 0) : term);
  }
  return terms;
}

}  // namespace ingot::onnx
