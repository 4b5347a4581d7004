#include "onnx/control.hpp"
#include "onnx/operators.hpp"

// onnxruntime's operators that are standard ones under another name, or nearly so.
namespace ingot::onnx {
namespace {

/// The standard operator of the same name, with these of the node's attributes.
Values standard(Call& in, std::string_view type, std::initializer_list<std::string_view> names = {}) {
  return import_as(in, type, in.inputs(), in.attributes(names));
}

Values standard_gather_nd(Call& in) { return standard(in, "GatherND"); }
Values standard_trilu(Call& in) { return standard(in, "Trilu", {"upper"}); }
Values standard_grid_sample(Call& in) { return standard(in, "GridSample", {"align_corners", "mode", "padding_mode"}); }
Values standard_causal_conv(Call& in) { return standard(in, "CausalConvWithState", {"activation", "dilation"}); }

Values standard_linear_attention(Call& in) {
  return standard(in, "LinearAttention", {"kv_num_heads", "q_num_heads", "scale", "update_rule"});
}

Value copy_between_devices(Call& in) { return in.any(0); }

Values expand_dims(Call& in) { return import_as(in, "Unsqueeze", {in[0], flatten(in[1])}); }
Values flat_pad(Call& in) { return import_as(in, "Pad", {in[0], flatten(in[1]), in.optional(2)}, in.attributes()); }

Values range_with_default_step(Call& in) {
  return import_as(in, "Range", {in[0], in[1], in.has(2) ? in[2] : size_like(in[0], 1)});
}

Value channels_last_max_pool(Call& in) {
  return channels_last(import_as(in, "MaxPool", {channels_first(in[0])}, in.attributes())[0]);
}

Value matmul_integer_16(Call& in) { return matmul(cast(in[0], DType::i32), cast(in[1], DType::i32)); }

/// As onnxruntime computes it, with one matrix product.
Value pairwise_distances(Call& in) {
  for (const Value x : in.tensors()) require_rank(x, 2, 2, "each input");
  const auto norms = [](Value x) { return reduce(Reduction::sum, x * x, {1}); };
  const Value squares = maximum(norms(in[0]) + flatten(norms(in[1])) - matmul_transposed(in[0], in[1]) * 2, 0);
  return in.choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? sqrt(squares) : squares;
}

Value unfold_tensor(Call& in) {
  const int64_t axis = normalize_axis(in.integer("dim", -1), in[0].rank());
  const int64_t size = in.integer("size");
  const int64_t step = in.integer("step", 1);
  require(step > 0, "its step must be positive, but is {}", step);
  in.require_at_most(size, in[0].size(axis), "the axis must be as long as one slice");
  const Value starts =
      iota(in.graph(), max(floor_div(in[0].size(axis) - size, step) + 1, 0)) * static_cast<double>(step);
  return move_axis(gather(in[0], insert_axis(starts, 1) + iota(in.graph(), size), axis), axis + 1, -1);
}

Values unique_in_order(Call& in) {
  const Values found = import_as(in, "Unique", in.inputs(), {{"sorted", int64_t{0}}});
  return {found[0], found[2], found[3]};
}

Values conv_transpose_with_pads(Call& in) {
  Attributes attributes = in.attributes();
  if (in.has(2)) attributes["pads"] = in.fixed(in[2], "the pads");
  return import_as(in, "ConvTranspose", {in[0], in[1], in.optional(3)}, attributes);
}

/// Gauss-Jordan elimination with partial pivoting, on the matrices with the identity beside them.
Value matrix_inverse(Call& in) {
  require_rank(in[0], 2, 64, "the input");
  const Dim& size = in[0].size(-1);
  in.require_equal(in[0].size(-2), size, "the matrices must be square");
  const Value x = reshape(at_least_f32(in[0]), {product(sizes_between(in[0], 0, in[0].rank() - 2)), size, size});
  const Value identity = broadcast(cast(equal(positions(x, 1), positions(x, 2)), x.dtype()), x.shape());
  const auto eliminate = [](Scope& /*scope*/, Value step, const Values& state) {
    const auto line = [&](Value of, int axis) { return insert_axis(gather(of, step, axis), axis); };
    const Value row = positions(state[0], 1);
    const Value best = add_op(ops::ArgReduce{1}, {select(less(row, step), -1, abs(line(state[0], 2)))});
    const Value pivot = gather_elements(state[0], broadcast(best, line(state[0], 1).shape()), 1);
    const Value swapped = select(equal(row, best), line(state[0], 1), state[0]);
    const Value unit = pivot / line(pivot, 2);
    return Values{select(equal(row, step), unit, swapped - line(swapped, 2) * unit)};
  };
  const Value solved = repeat(in, size, {concat({x, identity}, 2)}, eliminate)[0];
  return cast(reshape(slice(solved, 2, size, size), in[0].shape()), in[0].dtype());
}

constexpr Operator onnxruntime_table[] = {
    {"MemcpyFromHost", copy_between_devices, 1, "", "From onnxruntime."},
    {"MemcpyToHost", copy_between_devices, 1, "", "From onnxruntime."},
    {"com.microsoft.CDist", pairwise_distances, 2, "metric"},
    {"com.microsoft.CausalConvWithState", standard_causal_conv, 4,
     "activation channels_last=0 dilation input_channel_offset=0 input_channels=0 ndim=1 state_channels_last=-1 "
     "state_length=0 state_update_capacity=0 state_window=0"},
    {"com.microsoft.ConvTransposeWithDynamicPads", conv_transpose_with_pads, 4,
     "auto_pad dilations group kernel_shape output_padding strides", "The pads must be known when building."},
    {"com.microsoft.ExpandDims", expand_dims, 2},
    {"com.microsoft.GatherND", standard_gather_nd, 2},
    {"com.microsoft.GridSample", standard_grid_sample, 2, "align_corners mode padding_mode"},
    {"com.microsoft.Inverse", matrix_inverse, 1},
    {"com.microsoft.LinearAttention", standard_linear_attention, 6,
     "chunk_size kv_num_heads q_num_heads scale state_window=0 update_rule", "Runs token by token."},
    {"com.microsoft.MatMulInteger16", matmul_integer_16, 2},
    {"com.microsoft.NhwcMaxPool", channels_last_max_pool, 1, "auto_pad ceil_mode dilations kernel_shape pads strides"},
    {"com.microsoft.Pad", flat_pad, 3, "mode"},
    {"com.microsoft.Range", range_with_default_step, 3},
    {"com.microsoft.Trilu", standard_trilu, 2, "upper"},
    {"com.microsoft.UnfoldTensor", unfold_tensor, 1, "dim size step"},
    {"com.microsoft.Unique", unique_in_order, 1},
};

}  // namespace

Operators onnxruntime_operators() { return onnxruntime_table; }

}  // namespace ingot::onnx
