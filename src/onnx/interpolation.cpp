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

Taps zero_outside(Taps taps, Value size) {
  for (Tap& tap : taps) {
    tap.counts = within(tap.place, cast(size, tap.place.dtype()));
    tap.weight = select(tap.counts, tap.weight, 0);
  }
  return taps;
}

Value nearest_inside(Value place, const Dim& size) {
  return cast(clamp(place, 0, size_like(place, size - 1)), DType::i64);
}

Images Images::among(Value images, Value numbers) {
  const Shape spatial = sizes_between(images, 1, images.rank() - 1);
  Images chosen = {reshape(images, {images.size(0) * product(spatial), images.size(-1)}),
                   numbers * size_like(numbers, product(spatial))};
  for (const Dim& size : spatial) chosen.sizes.push_back(size_like(numbers, size));
  return chosen;
}

Values weighted_pixels(const Images& images, const std::vector<Taps>& taps) {
  struct Corner {
    Value pixel;
    Value weight;
    Value counts;
  };
  std::vector<Corner> corners(1);
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    const Value size = images.sizes[axis];
    std::vector<Corner> more;
    for (const auto& [pixel, weight, counts] : corners) {
      for (const Tap& tap : taps[axis]) {
        const Value place = cast(clamp(tap.place, 0, cast(size - 1, tap.place.dtype())), DType::i64);
        more.push_back({pixel ? pixel * size + place : place, weight ? weight * tap.weight : tap.weight,
                        counts && tap.counts ? counts & tap.counts
                        : counts             ? counts
                                             : tap.counts});
      }
    }
    corners = std::move(more);
  }

  Values terms;
  for (const auto& [pixel, weight, counts] : corners) {
    const Value term =
        gather(images.pixels, images.first + pixel, 0) * insert_axis(cast(weight, images.pixels.dtype()), -1);
    terms.push_back(counts ? select(insert_axis(counts, -1), term, 0) : term);
  }
  return terms;
}

}  // namespace ingot::onnx
