#include "onnx/fourier.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

Value counting(Call& in, const Dim& count) { return cast(iota(in.graph(), count), DType::f64); }

/// c0 - c1 cos(a) + c2 cos(2a), as the angle a goes once round.
Value cosine_window(Call& in, double c0, double c1, double c2) {
  const Dim size = in.size(in[0]);
  const Value place = counting(in, size);
  const Value angle = place * full_turn / size_like(place, in.flag("periodic", true) ? size : size - 1);
  const Value window = c0 - apply(Function::cos, {angle}) * c1 + apply(Function::cos, {angle * 2}) * c2;
  return cast(window, in.dtype("output_datatype", DType::f32));
}

Value hann_window(Call& in) { return cosine_window(in, 0.5, 0.5, 0); }
Value hamming_window(Call& in) {
  const double alpha = in.opset() < 29 ? 25.0 / 46 : 0.54;
  return cosine_window(in, in.number("alpha", alpha), in.number("beta", 1 - alpha), 0);
}
Value blackman_window(Call& in) { return cosine_window(in, 0.42, 0.5, 0.08); }

Dim one_side(const Dim& length) { return floor_div(length, 2) + 1; }

/// The real signal that has this half of a spectrum. A bin that has a mirror image counts twice.
Value signal_from_one_side(Call& in, Value x, const Dim& length) {
  x = slice(x, -2, 0, min(x.size(-2), one_side(length)));
  const Value bin = iota(in.graph(), x.size(-2));
  const Value is_mirrored = less(0, bin) & less(bin * 2, size_like(bin, length));
  return slice(fourier_sums(in, x * insert_axis(cast(is_mirrored, x.dtype()) + 1, 1), length, length, true), -1, 0, 1);
}

Value dft(Call& in) {
  require_rank(in[0], 2, 64, "the input");
  const int64_t given =
      in.has(2) ? in.fixed(as_scalar(in[2]), "the axis")[0] : in.integer("axis", in.opset() < 20 ? 1 : -2);
  const int64_t axis = normalize_axis(given, in[0].rank());
  require(axis < in[0].rank() - 1, "the last axis holds the real and imaginary parts, and cannot be transformed");
  const Value x = move_axis(in[0], axis, -2);
  const bool inverse = in.flag("inverse");
  const bool is_halved = in.flag("onesided");
  const Dim length = in.has(1) ? in.size(in[1]) : inverse && is_halved ? 2 * (x.size(-2) - 1) : x.size(-2);
  const Value y = inverse && is_halved ? signal_from_one_side(in, x, length)
                                       : fourier_sums(in, slice(x, -2, 0, min(x.size(-2), length)), length,
                                                      is_halved ? one_side(length) : length, inverse);
  return move_axis(inverse ? y / size_like(y, length) : y, -2, axis);
}

Value stft(Call& in) {
  require_rank(in[0], 2, 3, "the signal");
  const Value signal = in[0].rank() == 2 ? insert_axis(in[0], 2) : in[0];
  const Dim hop = in.size(in[1]);
  const Dim length = in.has(3) ? in.size(in[3]) : in.has(2) ? in[2].type().count() : signal.size(1);
  in.require_at_most(1, hop, "frame_step must be positive");
  in.require_at_most(length, signal.size(1), "the signal must be as long as one frame");
  const Value frame = iota(in.graph(), max(floor_div(signal.size(1) - length, hop) + 1, 0));
  Value frames = gather(signal, insert_axis(frame * size_like(frame, hop), 1) + iota(in.graph(), length), 1);
  if (in.has(2)) frames = frames * insert_axis(with_shape(in[2], {length}), 1);
  return fourier_sums(in, frames, length, in.flag("onesided", true) ? one_side(length) : length, false);
}

Value mel_weight_matrix(Call& in) {
  const auto number = [&](size_t position) { return cast(as_scalar(in[position]), DType::f64); };
  const auto mel = [&](size_t position) { return log(number(position) / 700 + 1); };
  const Dim bands = in.size(in[0]);
  const Value hertz = (exp(mel(3) + counting(in, bands + 2) * (mel(4) - mel(3)) / (number(0) + 2)) - 1) * 700;
  const Value edges = floor((number(1) + 1) * hertz / number(2));
  const Value low = slice(edges, 0, 0, bands);
  const Value peak = slice(edges, 0, 1, bands);
  const Value high = slice(edges, 0, 2, bands);
  const Value bin = insert_axis(counting(in, one_side(in.size(in[1]))), 1);
  const Value slope =
      select(less(bin, peak), (bin - low) / maximum(peak - low, 1), (high - bin) / maximum(high - peak, 1));
  return cast(select(equal(bin, peak), 1, maximum(slope, 0)), in.dtype("output_datatype", DType::f32));
}

constexpr Operator signal_table[] = {
    {"BlackmanWindow", blackman_window, 1, "output_datatype periodic"},
    {"DFT", dft, 3, "axis inverse onesided"},
    {"HammingWindow", hamming_window, 1, "alpha beta output_datatype periodic"},
    {"HannWindow", hann_window, 1, "output_datatype periodic"},
    {"MelWeightMatrix", mel_weight_matrix, 5, "output_datatype"},
    {"STFT", stft, 4, "onesided"},
};

}  // namespace

Operators signal_operators() { return signal_table; }

}  // namespace ingot::onnx
