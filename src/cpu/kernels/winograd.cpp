#include "cpu/kernels/winograd.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/kernels/product.hpp"
#include "graph/ops/matrix.hpp"

namespace ingot::cpu {
namespace {

constexpr int64_t taps = 9;
/// In a square of outputs.
constexpr int64_t most_pixels = 16;
/// With fewer channels the transforms cost more than they save.
constexpr int64_t least_channels = 16;
/// With fewer squares in an image, the time goes to reading the larger weights.
constexpr int64_t least_squares = 9;
/// The transformed inputs of a block of squares should stay in the second-level cache.
constexpr int64_t block_floats = 64 << 10;
constexpr int64_t least_block = 18;

/// What each of three taps adds to each point. The points are those of simd/winograd.hpp.
using Coefficients = std::array<double, 3>;
constexpr std::array<Coefficients, 4> for_side_2 = {{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
constexpr std::array<Coefficients, 6> for_side_4 = {{{1. / 4, 0, 0},
                                                     {-1. / 6, -1. / 6, -1. / 6},
                                                     {-1. / 6, 1. / 6, -1. / 6},
                                                     {1. / 24, 1. / 12, 1. / 6},
                                                     {1. / 24, -1. / 12, 1. / 6},
                                                     {0, 0, 1}}};

/// [points, taps]
std::vector<float> weight_transform(int64_t side) {
  const auto along_axis = side == 2 ? std::span<const Coefficients>(for_side_2) : for_side_4;
  std::vector<float> transform;
  for (const Coefficients& down : along_axis) {
    for (const Coefficients& across : along_axis) {
      for (int tap = 0; tap < taps; ++tap)
        transform.push_back(static_cast<float>(down.at(tap / 3) * across.at(tap % 3)));
    }
  }
  return transform;
}

/// [taps, points]: gives the weights back from their transform.
std::vector<float> inverse_weight_transform(int64_t side) {
  const int64_t size = side + 2;
  std::vector<float> along_axis(3 * size);
  along_axis.front() = side == 2 ? 1 : 4;
  along_axis[size + 1] = side == 2 ? 1 : -3;
  along_axis[size + 2] = -along_axis[size + 1];
  along_axis.back() = 1;
  std::vector<float> inverse;
  for (int tap = 0; tap < taps; ++tap) {
    for (int64_t point = 0; point < size * size; ++point)
      inverse.push_back(along_axis[tap / 3 * size + point / size] * along_axis[tap % 3 * size + point % size]);
  }
  return inverse;
}

/// Of weights[taps, filters], makes zero again what is only the transform's rounding error.
void restore_zeros(float* weights, int64_t filters) {
  for (int64_t filter = 0; filter < filters; ++filter) {
    float largest = 0;
    for (int tap = 0; tap < taps; ++tap) largest = std::max(largest, std::abs(weights[tap * filters + filter]));
    for (int tap = 0; tap < taps; ++tap) {
      if (float& weight = weights[tap * filters + filter]; std::abs(weight) < largest * 0x1p-20F) weight = 0;
    }
  }
}

/// An item transforms a block of squares. Then, a panel of output channels at a time, it multiplies them at each point
/// and transforms the sums back. A block with a pixel that the transform would spread is convolved directly instead.
class Squares {
 public:
  Squares(Anchor& anchor, int64_t side)
      : simd_(&anchor.program().simd()),
        transforms_(side == 2 ? simd_->winograd2 : simd_->winograd4),
        side_(side),
        points_((side + 2) * (side + 2)),
        x_(anchor.builder.rows(anchor.inputs[0])),
        weights_(anchor.weights),
        sink_(anchor.finishing_sink(anchor.results[0].sizes[3])),
        pads_(evaluate(anchor.node.op.as<ops::Conv>()->window.pads, anchor.bindings)),
        down_(divide_up(sink_.result.sizes[1], side)),
        across_(divide_up(sink_.result.sizes[2], side)),
        squares_(x_.sizes[0] * down_ * across_),
        // An odd number of cache lines, so that the points fall in different sets.
        point_pitch_((divide_up(x_.sizes[3], most_lanes) | 1) * most_lanes) {
    Program& program = anchor.program();
    const int64_t wanted = std::max(least_block, block_floats / (points_ * point_pitch_));
    block_ = std::min(squares_, wanted / simd_->tile_rows * simd_->tile_rows);
    const int64_t blocks = divide_up(squares_, block_);
    const bool is_even = blocks % program.threads() == 0 || blocks >= 4 * program.threads();
    parts_ = is_even ? 1 : std::min<int64_t>(weights_.sizes[0], program.threads());
    input_rows_ = multiples(block_, points_ * point_pitch_);
    sum_rows_ = multiples(block_, (points_ + 1) * simd_->panel);
    inputs_ = program.local<float>(block_ * points_ * point_pitch_);
    sums_ = program.local<float>(block_ * (points_ + 1) * simd_->panel);
    plain_weights_ = program.local<float>(taps * x_.sizes[3] * simd_->panel);
    inverse_ = inverse_weight_transform(side);
  }

  int64_t count() const { return divide_up(squares_, block_) * parts_; }
  int64_t cost() const { return block_ * weights_.count() / parts_ / 16; }

  void operator()(const Frame& frame, int64_t item) const {
    const int64_t first = item / parts_ * block_;
    const int64_t count = std::min(block_, squares_ - first);
    bool is_tame = true;
    for (int64_t i = 0; is_tame && i < count; ++i) {
      is_tame = transforms_.input(input_patch(first + i), frame.base(x_), inputs_.in(frame) + input_rows_[i]);
    }
    for (int64_t i = 0; !is_tame && i < count; ++i) {
      copy_pixels(input_patch(first + i), frame.base(x_), inputs_.in(frame) + input_rows_[i]);
    }

    const int64_t begin = weights_.sizes[0] * (item % parts_) / parts_ * simd_->panel;
    const int64_t end = std::min(sink_.width, weights_.sizes[0] * (item % parts_ + 1) / parts_ * simd_->panel);
    for (int64_t column = begin; column < end; column += simd_->panel) {
      if (is_tame) {
        convolve_transformed(frame, first, count, column);
      } else {
        convolve_directly(frame, first, count, column);
      }
    }
    if (sink_.epilogue) complete(frame, first, first + count, begin, end - begin);
  }

 private:
  Patch patch_of(const Array& image, int64_t square, int64_t size, int64_t pad_top, int64_t pad_left) const {
    const int64_t line = square / across_;
    const int64_t top = line % down_ * side_ - pad_top;
    const int64_t left = square % across_ * side_ - pad_left;
    return {.offset = image.offset + line / down_ * image.strides[0] + top * image.strides[1] + left * image.strides[2],
            .row_pitch = image.strides[1],
            .pixel_pitch = image.strides[2],
            .row_begin = -top,
            .row_end = std::min(size, image.sizes[1] - top),
            .column_begin = -left,
            .column_end = std::min(size, image.sizes[2] - left)};
  }

  Patch input_patch(int64_t square) const {
    Patch patch = patch_of(x_, square, side_ + 2, pads_[0], pads_[1]);
    patch.channels = x_.sizes[3];
    patch.point_pitch = point_pitch_;
    return patch;
  }

  Patch output_patch(int64_t square, int64_t column) const {
    Patch patch = patch_of(sink_.result, square, side_, 0, 0);
    patch.channels = std::min(simd_->panel, sink_.width - column);
    patch.point_pitch = simd_->panel;
    return patch;
  }

  void convolve_transformed(const Frame& frame, int64_t first, int64_t count, int64_t column) const {
    const Finish finish = sink_.finish(frame).from(column, column);
    multiply(frame, count, column / simd_->panel);
    for (int64_t i = 0; i < count; ++i) {
      transforms_.output(output_patch(first + i, column), sums_.in(frame) + sum_rows_[i],
                         frame.base(sink_.result) + column, finish);
    }
  }

  /// Puts the pixels where their transform would go, with zeros outside the image.
  void copy_pixels(const Patch& patch, const float* image, float* to) const {
    std::fill_n(to, points_ * point_pitch_, 0.F);
    for (int64_t row = std::max<int64_t>(patch.row_begin, 0); row < patch.row_end; ++row) {
      for (int64_t column = std::max<int64_t>(patch.column_begin, 0); column < patch.column_end; ++column) {
        std::copy_n(image + (patch.offset + row * patch.row_pitch + column * patch.pixel_pitch), patch.channels,
                    to + (row * (side_ + 2) + column) * point_pitch_);
      }
    }
  }

  /// This is rare, so the plain weights are not worth keeping. They come out as [taps, channels, panel].
  const float* recover_weights(const Frame& frame, int64_t panel) const {
    const int64_t filters = x_.sizes[3] * simd_->panel;
    std::array<int64_t, taps> inverse_rows{};
    std::array<int64_t, taps> plain_rows{};
    for (int tap = 0; tap < taps; ++tap) {
      inverse_rows.at(tap) = tap * points_;
      plain_rows.at(tap) = tap * filters;
    }
    simd_->multiply({.a = inverse_.data(),
                     .a_rows = inverse_rows.data(),
                     .depth = points_,
                     .b = frame.first(weights_) + panel * points_ * filters,
                     .b_pitch = filters,
                     .panel_pitch = simd_->panel,
                     .c = plain_weights_.in(frame),
                     .c_rows = plain_rows.data(),
                     .rows = taps,
                     .columns = filters});
    restore_zeros(plain_weights_.in(frame), filters);
    return plain_weights_.in(frame);
  }

  void convolve_directly(const Frame& frame, int64_t first, int64_t count, int64_t column) const {
    const float* weights = recover_weights(frame, column / simd_->panel);
    const auto pixel_at = [&](int64_t row, int64_t across) { return (row * (side_ + 2) + across) * point_pitch_; };
    std::array<int64_t, taps> tap_offsets{};
    for (int tap = 0; tap < taps; ++tap) tap_offsets.at(tap) = pixel_at(tap / 3, tap % 3);

    for (int64_t i = 0; i < count; ++i) {
      const Patch patch = output_patch(first + i, column);
      const int64_t pixels = patch.row_end * patch.column_end;
      std::array<int64_t, most_pixels> windows{};
      std::array<int64_t, most_pixels> places{};
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        const int64_t row = pixel / patch.column_end;
        const int64_t across = pixel % patch.column_end;
        windows.at(pixel) = pixel_at(row, across);
        places.at(pixel) = patch.offset + row * patch.row_pitch + across * patch.pixel_pitch;
      }
      simd_->multiply({.a = inputs_.in(frame) + input_rows_[i],
                       .a_rows = windows.data(),
                       .segment_offsets = tap_offsets.data(),
                       .segments = taps,
                       .depth = x_.sizes[3],
                       .b = weights,
                       .b_pitch = simd_->panel,
                       .c = frame.base(sink_.result) + column,
                       .c_rows = places.data(),
                       .rows = pixels,
                       .columns = patch.channels,
                       .finish = sink_.finish(frame).from(column, column)});
    }
  }

  void multiply(const Frame& frame, int64_t squares, int64_t panel) const {
    const int64_t weights_per_point = x_.sizes[3] * simd_->panel;
    for (int64_t point = 0; point < points_; ++point) {
      const float* b = frame.first(weights_) + (panel * points_ + point) * weights_per_point;
      simd_->multiply({.a = inputs_.in(frame) + point * point_pitch_,
                       .a_rows = input_rows_.data(),

                       .depth = x_.sizes[3],
                       .b = b,
                       .b_pitch = simd_->panel,
                       .next_b = b + weights_per_point,
                       .c = sums_.in(frame) + point * simd_->panel,
                       .c_rows = sum_rows_.data(),
                       .rows = squares,
                       .columns = simd_->panel});
    }
  }

  /// The squares that lie side by side make runs of pixels.
  void complete(const Frame& frame, int64_t begin, int64_t end, int64_t column, int64_t columns) const {
    for (int64_t square = begin; square < end;) {
      const int64_t run = std::min(end - square, across_ - square % across_);
      const Patch patch = patch_of(sink_.result, square, run * side_, 0, 0);
      for (int64_t row = 0; row < std::min(side_, patch.row_end); ++row) {
        sink_.complete(frame, patch.offset + row * patch.row_pitch + column, patch.column_end, columns);
      }
      square += run;
    }
  }

  const Simd* simd_;
  WinogradTransforms transforms_;
  int64_t side_;
  int64_t points_;
  Array x_;
  Array weights_;
  Sink sink_;
  Ints pads_;
  int64_t down_;
  int64_t across_;
  int64_t squares_;
  int64_t point_pitch_;
  /// The squares in a block, and the parts that its output channels are cut into.
  int64_t block_ = 0;
  int64_t parts_ = 0;
  Ints input_rows_;
  Ints sum_rows_;
  Local<float> inputs_;
  Local<float> sums_;
  Local<float> plain_weights_;
  std::vector<float> inverse_;
};

}  // namespace

int64_t winograd_side(const Node& conv) {
  const auto& [window, groups, transposed] = *conv.op.as<ops::Conv>();
  const Ints ones = {1, 1};
  if (window.taps != Ints{3, 3} || window.strides != ones || window.dilations != ones || groups != 1 || transposed) {
    return 0;
  }
  const Value weights = conv.inputs[1];
  if (std::min(weights.size(0).constant(), weights.size(3).constant()) < least_channels) return 0;
  for (const int64_t side : {4, 2}) {
    const Dim squares = ceil_div(window.output[0], side) * ceil_div(window.output[1], side);
    if (!squares.is_constant() || squares.constant() >= least_squares) return side;
  }
  return 0;
}

Array pack_winograd(Builder& builder, const Lazy& weights, int64_t side, const Allocate& allocate) {
  Program& program = builder.program();
  const Simd* simd = &program.simd();
  const int64_t channels = weights.shape[3];
  const Array plain = pack_panels(builder, weights.reshaped({weights.shape[0], taps * channels}), in_scratch(program));
  const int64_t points = (side + 2) * (side + 2);
  Array packed = allocate({plain.sizes[0], points, channels, simd->panel});

  // Within a panel, [points, rest] is the transform times [taps, rest].
  const int64_t rest = channels * simd->panel;
  program.add_pass(plain.sizes[0], points * rest,
                   [=, transform = weight_transform(side), transform_rows = multiples(points, taps),
                    packed_rows = multiples(points, rest)](const Frame& frame, int64_t panel) {
                     simd->multiply({.a = transform.data(),
                                     .a_rows = transform_rows.data(),

                                     .depth = taps,
                                     .b = frame.first(plain) + panel * taps * rest,
                                     .b_pitch = rest,
                                     .panel_pitch = simd->panel,
                                     .c = frame.first(packed) + panel * points * rest,
                                     .c_rows = packed_rows.data(),
                                     .rows = points,
                                     .columns = rest});
                   });
  return packed;
}

void plan_winograd(Anchor& anchor, int64_t side) {
  const Squares squares(anchor, side);
  anchor.program().add_pass(squares.count(), squares.cost(), squares);
}

}  // namespace ingot::cpu
