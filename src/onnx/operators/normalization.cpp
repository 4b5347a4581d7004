#include "graph/ops/matrix.hpp"
#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

Value normalized(Value x, Ints axes, double epsilon, bool centered = true) {
  return add_op(ops::Normalize{std::move(axes), epsilon, centered}, {x});
}

Value mean_over(Value x, const Ints& axes) { return reduce(Reduction::mean, x, axes); }

Value variance_over(Value x, const Ints& axes) {
  const Value centered = x - mean_over(x, axes);
  return mean_over(centered * centered, axes);
}

/// One value for each channel, or before opset 9 for each element of a sample.
Value per_channel(Value parameter, Value x) {
  return parameter.rank() > 1 || x.rank() < 2 ? parameter : along(parameter, 1, x.rank());
}

Value scaled_by_channel(Value x, Value gain, Value shift) { return x * per_channel(gain, x) + per_channel(shift, x); }

Values batch_normalization(Call& in) {
  const Value x = in[0];
  const bool training = in.flag("training_mode");
  const auto widened = [&](Value value) { return cast(value, x.dtype() == DType::f64 ? DType::f64 : DType::f32); };
  Ints axes = axes_between(2, x.rank());
  axes.push_back(0);
  const Value mean = training ? flatten(mean_over(widened(x), axes)) : widened(in[3]);
  const Value variance = training ? flatten(variance_over(widened(x), axes)) : widened(in[4]);
  const Value gain = widened(in[1]) / sqrt(variance + in.number("epsilon", 1e-5));
  const auto narrowed = [&](Value value) { return cast(value, x.dtype()); };
  // In 16 bits the mean times the gain may overflow, or swamp the result.
  const Value y = bits_of(x.dtype()) < 32
                      ? scaled_by_channel(x - per_channel(narrowed(mean), x), narrowed(gain), narrowed(in[2]))
                      : scaled_by_channel(x, gain, widened(in[2]) - mean * gain);
  if (!training) return {y};

  const double momentum = in.number("momentum", 0.9);
  const auto running = [&](Value old, Value now) { return old * momentum + cast(now, old.dtype()) * (1 - momentum); };
  return {y, running(in[3], mean), running(in[4], variance)};
}

Value instance_normalization(Call& in) {
  require_rank(in[0], 3, 64, "the input");
  return scaled_by_channel(normalized(in[0], axes_between(2, in[0].rank()), in.number("epsilon", 1e-5)), in[1], in[2]);
}

Value group_normalization(Call& in) {
  const Value x = in[0];
  require_rank(x, 2, 64, "the input");
  const int64_t groups = in.integer("num_groups");
  const Value grouped = reshape(x, joined({x.size(0), groups, floor_div(x.size(1), groups)}, sizes_from(x, 2)));
  const Value y = normalized(grouped, axes_between(2, grouped.rank()), in.number("epsilon", 1e-5));
  // Before opset 21 there was one gain and one shift for each group.
  if (in.opset() < 21 && in[1].type().count() == groups) return reshape(scaled_by_channel(y, in[1], in[2]), x.shape());
  return scaled_by_channel(reshape(y, x.shape()), in[1], in[2]);
}

template <bool centered>
Values layer_normalization(Call& in) {
  const Value x = in[0];
  const Ints axes = axes_between(in.axis(x.rank(), -1), x.rank());
  const double epsilon = in.number("epsilon", 1e-5);
  Value y = cast(normalized(x, axes, epsilon, centered), in[1].dtype()) * in[1];
  if (in.has(2)) y = y + in[2];
  if (in.output_count() == 1) return {y};

  const Value stashed = cast(x, in.dtype("stash_type", DType::f32));
  if (!centered) return {y, 1 / sqrt(mean_over(stashed * stashed, axes) + epsilon)};
  return {y, mean_over(stashed, axes), 1 / sqrt(variance_over(stashed, axes) + epsilon)};
}

Value mean_variance_normalization(Call& in) {
  const Value x = at_least_f32(in[0]);
  Ints axes = in.integers("axes", Ints{0, 2, 3});
  // Before opset 9 this was an experimental operator, which chose its axes with a flag.
  if (axes.empty() || in.flag("across_channels")) axes = axes_between(0, x.rank());
  const Value y = x - mean_over(x, axes);
  if (!in.flag("normalize_variance", true)) return cast(y, in[0].dtype());
  return cast(y / (sqrt(variance_over(x, axes)) + in.number("epsilon", 1e-9)), in[0].dtype());
}

Value lp_normalization(Call& in) {
  const Value x = with_room_for_sums(in[0]);
  const int64_t p = in.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, but is {}", p);
  const Value total = reduce(Reduction::sum, p == 1 ? abs(x) : x * x, {in.axis(x.rank(), -1)});
  return cast(select(equal(total, 0), 0, x / (p == 1 ? total : sqrt(total))), in[0].dtype());
}

Value local_response_normalization(Call& in) {
  const Value x = at_least_f32(in[0]);
  require_rank(x, 2, 64, "the input");
  const int64_t size = in.integer("size");
  const Value squares = reshape(x * x, {x.size(0), x.size(1), product(sizes_from(x, 2))});
  const Window channels = {{size}, {1}, {1}, {(size - 1) / 2}, {x.size(1)}};
  const Value sums = reshape(add_op(ops::Pool{channels, Reduction::sum}, {squares}), x.shape());
  const Value base = sums * (in.number("alpha", 1e-4) / static_cast<double>(size)) + in.number("bias", 1);
  return cast(x / apply(Function::pow, base, in.number("beta", 0.75)), in[0].dtype());
}

constexpr Operator normalization_table[] = {
    {"BatchNormalization", batch_normalization, 5, "epsilon momentum spatial training_mode"},
    {"GroupNormalization", group_normalization, 3, "epsilon num_groups stash_type"},
    {"InstanceNormalization", instance_normalization, 3, "epsilon"},
    {"LRN", local_response_normalization, 1, "alpha beta bias size"},
    {"LayerNormalization", layer_normalization<true>, 3, "axis epsilon stash_type"},
    {"LpNormalization", lp_normalization, 1, "axis p"},
    {"MeanVarianceNormalization", mean_variance_normalization, 1, "across_channels axes epsilon normalize_variance"},
    {"RMSNormalization", layer_normalization<false>, 2, "axis epsilon stash_type"},
    {"SimplifiedLayerNormalization", layer_normalization<false>, 2, "axis epsilon stash_type", "From onnxruntime."},
};

}  // namespace

Operators normalization_operators() { return normalization_table; }

}  // namespace ingot::onnx
