#include <algorithm>

#include "onnx/operators.hpp"

namespace ingot::onnx {
namespace {

Value import_constant(Call& in) {
  require(in.attributes().size() == 1, "it must have one value, but has {}", in.attributes().size());
  return constant(in.graph(), in.tensor(in.attributes().begin()->first));
}

Value constant_of_shape(Call& in) {
  const Tensor element = in.has("value") ? in.tensor("value").reshaped({}) : Tensor(DType::f32, {});
  return broadcast(constant(in.graph(), element), in.sizes(in[0]));
}

Value shape(Call& in) {
  const int64_t rank = in[0].rank();
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = clamped(in.integer("start", 0));
  const int64_t end = std::max(start, clamped(in.integer("end", rank)));
  return sizes(in.graph(), sizes_between(in[0], start, end), {end - start});
}

Value size(Call& in) { return sizes(in.graph(), {in[0].type().count()}, {}); }

Dim range_length(Call& in, Value start, Value limit, Value delta) {
  if (is_float(start.dtype())) {
    const bool just_counts = scalar_of(start) == 0 && scalar_of(delta) == 1;
    const auto exact = [](Value x) { return cast(x, DType::f64); };
    const Value steps = just_counts ? limit : (exact(limit) - exact(start)) / exact(delta);
    return in.size(cast(maximum(ceil(steps), 0), DType::i64));
  }
  const Shape bounds = in.signed_sizes(stack({start, limit, delta}, 0));
  require(bounds[2] != 0, "its step must not be 0");
  return max(ceil_div(bounds[1] - bounds[0], bounds[2]), 0);
}

Value range(Call& in) {
  const auto bound = [&](size_t position) {
    return is_float(in[position].dtype()) ? at_least_f32(as_scalar(in[position])) : as_scalar(in[position]);
  };
  const Value start = bound(0);
  const Value delta = bound(2);
  Value result = cast(iota(in.graph(), range_length(in, start, bound(1), delta)), start.dtype());
  if (scalar_of(delta) != 1) result = result * delta;
  return cast(scalar_of(start) == 0 ? result : result + start, in[0].dtype());
}

Value eye_like(Call& in) {
  const Value x = in[0];
  require_rank(x, 2, 2, "the input");
  const Value diagonal = positions(x, 1) - positions(x, 0);
  return cast(equal(diagonal, size_like(diagonal, in.integer("k", 0))), in.dtype("dtype", x.dtype()));
}

Value one_hot(Call& in) {
  const Dim depth = in.size(cast(in[1], DType::i64));
  const int rank = in[0].rank() + 1;
  const int64_t axis = in.axis(rank, -1);
  const Value indices = insert_axis(wrapped(cast(in[0], DType::i64), depth), axis);
  const Value values = reshape(in[2], {2});
  return select(equal(indices, along(iota(in.graph(), depth), axis, rank)), pick(values, 0, 1), pick(values, 0, 0));
}

constexpr Operator source_table[] = {
    {"Constant", import_constant, 0,
     "sparse_value value value_float value_floats value_int value_ints value_string value_strings"},
    {"ConstantOfShape", constant_of_shape, 1, "value"},
    {"EyeLike", eye_like, 1, "dtype k"},
    {"OneHot", one_hot, 3, "axis"},
    {"Range", range, 3, "stash_type", "16-bit floats are always computed as 32-bit ones."},
    {"Shape", shape, 1, "end start"},
    {"Size", size, 1},
};

}  // namespace

Operators source_operators() { return source_table; }

}  // namespace ingot::onnx
