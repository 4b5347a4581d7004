#include "onnx/scales.hpp"

namespace ingot::onnx {

Value per_axis_of(Value x, Value parameter, int64_t axis) {
  if (!parameter) return {};
  if (parameter.type().count() == 1) return as_scalar(parameter);
  return parameter.rank() == 1 ? along(parameter, axis, x.rank()) : parameter;
}

Value dequantize_along(Value x, Value scale, Value zero, int64_t axis) {
  return dequantize(x, per_axis_of(x, scale, axis), per_axis_of(x, zero, axis));
}

Values quantized_by_range(Value x) {
  const auto extreme = [&](Reduction which) { return as_scalar(reduce(which, x, axes_between(0, x.rank()))); };
  const Value low = minimum(extreme(Reduction::min), 0);
  const Value high = maximum(extreme(Reduction::max), 0);
  const Value scale = select(equal(high, low), 1, (high - low) / 255);
  const Value zero = Unrounded{-low / scale}.as(DType::u8);
  return {Unrounded{x / scale, zero}.as(DType::u8), scale, zero};
}

Value rounded_by_range(Value x) {
  const Values parts = quantized_by_range(x);
  return dequantize(parts[0], parts[1], parts[2]);
}

Value unpacked(Value bytes, int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8) fail(Fault::unsupported, "bits must be 2, 4 or 8, but is {}", bits);
  require(bytes.dtype() == DType::u8 && bytes.rank() > 0, "packed numbers must be u8, but are {}", bytes.type());
  if (bits == 8) return bytes;
  const Value shifts = cast(iota(graph_of(bytes), 8 / bits) * static_cast<double>(bits), DType::u8);
  const Value numbers = apply(Function::shift_right, insert_axis(bytes, -1), shifts) & ((1 << bits) - 1);
  return reshape(numbers, joined(sizes_between(bytes, 0, bytes.rank() - 1), {bytes.size(-1) * (8 / bits)}));
}

Value repeated_by_block(Value x, int64_t axis, const Dim& block, const Dim& size) {
  const Value place = iota(graph_of(x), size);
  return gather(x, place / size_like(place, block), axis);
}

}  // namespace ingot::onnx
