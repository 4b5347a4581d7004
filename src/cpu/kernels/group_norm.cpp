// A group's elements lie in short runs, far apart. So this reads whole pixels: it takes each channel's moments over
// pieces of the image, merges those by the formula of Chan and others, and then normalises.
#include "cpu/kernels/group_norm.hpp"

#include <algorithm>
#include <cmath>

#include "graph/ops/reductions.hpp"

namespace ingot::cpu {
namespace {

/// A piece stays in the cache between its two readings, and is short enough for sums of floats.
constexpr int64_t piece_pixels = 64;
constexpr int64_t most_channels = 4096;

struct Image {
  /// [batch, pixels, channels]
  Array x;
  int64_t group_width = 1;

  int64_t batch() const { return x.sizes[0]; }
  int64_t channels() const { return x.sizes[2]; }
  int64_t pieces() const { return divide_up(x.sizes[1], piece_pixels); }

  /// Pieces are numbered through the whole batch.
  int64_t start_of(int64_t piece) const {
    return (piece / pieces() * x.sizes[1] + piece % pieces() * piece_pixels) * channels();
  }
  int64_t pixels_of(int64_t piece) const {
    return std::min(piece_pixels, x.sizes[1] - piece % pieces() * piece_pixels);
  }
};

/// Gives [pieces, 2, channels]: each mean, and the sum of the squared distances from it.
Array add_piece_moments(Program& program, const Image& image) {
  const int64_t channels = image.channels();
  Array moments = program.scratch(DType::f32, {image.batch() * image.pieces(), 2, channels});
  const Local<float> distances = program.local<float>(piece_pixels * channels);
  const auto work = [=, &functions = program.simd().functions](const Frame& frame, int64_t piece) {
    const Map::Operand x = {frame.first(image.x) + image.start_of(piece), channels};
    const Map::Operand distance = {distances.in(frame), channels};
    const int64_t pixels = image.pixels_of(piece);
    float* means = frame.first(moments) + piece * 2 * channels;
    float* squares = means + channels;
    std::fill_n(means, 2 * channels, 0.F);
    functions.add({{{means}, x}, means, 0, pixels, channels});
    for (float& mean : std::span(means, channels)) mean /= static_cast<float>(pixels);
    functions.sub({{x, {means}}, distances.in(frame), channels, pixels, channels});
    functions.mul_add({{distance, distance, {squares}}, squares, 0, pixels, channels});
  };
  program.add_pass(moments.sizes[0], 3 * piece_pixels * channels, work);
  return moments;
}

/// Gives [batch, 2, channels]: the mean of each channel's group, and the reciprocal of its deviation.
Array add_group_statistics(Program& program, const Image& image, const Array& moments, double epsilon) {
  const int64_t channels = image.channels();
  const int64_t width = image.group_width;
  Array statistics = program.scratch(DType::f32, {image.batch(), 2, channels});
  const auto work = [=](const Frame& frame, int64_t group) {
    const int64_t item = group * width / channels;
    const int64_t channel = group * width % channels;
    const auto mean_of = [&](const auto& term) {
      double sum = 0;
      for (int64_t piece = item * image.pieces(); piece < (item + 1) * image.pieces(); ++piece) {
        const float* means = frame.first(moments) + piece * 2 * channels + channel;
        const auto pixels = static_cast<double>(image.pixels_of(piece));
        for (int64_t i = 0; i < width; ++i) sum += term(pixels, means[i], means[channels + i]);
      }
      return sum / static_cast<double>(image.x.sizes[1] * width);
    };
    const double mean = mean_of([](double pixels, double own, double) { return pixels * own; });
    const double variance = mean_of(
        [&](double pixels, double own, double squares) { return squares + pixels * (own - mean) * (own - mean); });
    float* to = frame.first(statistics) + item * 2 * channels + channel;
    std::fill_n(to, width, static_cast<float>(mean));
    std::fill_n(to + channels, width, static_cast<float>(1 / std::sqrt(variance + epsilon)));
  };
  program.add_pass(image.batch() * channels / width, 8 * image.pieces() * width, work);
  return statistics;
}

void add_normalization(Program& program, const Image& image, const Array& statistics, const Sink& sink) {
  const int64_t channels = image.channels();
  const auto work = [=, &functions = program.simd().functions](const Frame& frame, int64_t piece) {
    const int64_t start = image.start_of(piece);
    const int64_t pixels = image.pixels_of(piece);
    const float* means = frame.first(statistics) + piece / image.pieces() * 2 * channels;
    float* y = frame.first(sink.result) + start;
    functions.sub({{{frame.first(image.x) + start, channels}, {means}}, y, channels, pixels, channels});
    functions.mul({{{y, channels}, {means + channels}}, y, channels, pixels, channels});
    sink.complete(frame, start, pixels, channels);
  };
  program.add_pass(image.batch() * image.pieces(), 2 * piece_pixels * channels, work);
}

}  // namespace

bool try_to_plan_group_norm(Anchor& anchor) {
  const ops::Normalize& op = *anchor.node.op.as<ops::Normalize>();
  const Lazy& x = anchor.inputs[0];
  if (!op.centered || op.axes.empty()) return false;
  const bool has_groups = op.axes.size() > 1 && op.axes.back() == x.rank() - 1;
  const std::span spatial = std::span(op.axes).first(op.axes.size() - (has_groups ? 1 : 0));
  if (spatial.back() - spatial.front() + 1 != std::ssize(spatial)) return false;

  const int64_t batch = product(std::span(x.shape).first(spatial.front()));
  const int64_t channels = product(std::span(x.shape).subspan(spatial.back() + 1));
  const int64_t pixels = x.count() / batch / channels;
  const int64_t width = has_groups ? x.shape.back() : 1;
  if (channels == width || channels < most_lanes || channels > most_channels || pixels < piece_pixels) return false;

  Program& program = anchor.program();
  const Image image = {anchor.builder.dense(x.reshaped({batch, pixels, channels})), width};
  const Array statistics = add_group_statistics(program, image, add_piece_moments(program, image), op.epsilon);
  add_normalization(program, image, statistics, anchor.sink(channels));
  return true;
}

}  // namespace ingot::cpu
