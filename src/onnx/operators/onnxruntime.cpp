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

constexpr Operator onnxruntime_table[] = {
    {"com.microsoft.CDist", pairwise_distances, 2, "metric"},
    {"com.microsoft.CausalConvWithState", standard_causal_conv, 4,
     "activation channels_last=0 dilation input_channel_offset=0 input_channels=0 ndim=1 state_channels_last=-1 "
     "state_length=0 state_update_capacity=0 state_window=0"},
    {"com.microsoft.ExpandDims", expand_dims, 2},
    {"com.microsoft.GatherND", standard_gather_nd, 2},
    {"com.microsoft.GridSample", standard_grid_sample, 2, "align_corners mode padding_mode"},
    {"com.microsoft.LinearAttention", standard_linear_attention, 6,
     "chunk_size kv_num_heads q_num_heads scale state_window=0 update_rule", "Runs token by token."},
    {"com.microsoft.MatMulInteger16", matmul_integer_16, 2},
    {"com.microsoft.NhwcMaxPool", channels_last_max_pool, 1, "auto_pad ceil_mode dilations kernel_shape pads strides"},
    {"com.microsoft.Pad", flat_pad, 3, "mode"},
    {"com.microsoft.Range", range_with_default_step, 3},
    {"com.microsoft.Trilu", standard_trilu, 2, "upper"},
    {"com.microsoft.UnfoldTensor", unfold_tensor, 1, "dim size step"},
};

}  // namespace

Operators onnxruntime_operators() { return onnxruntime_table; }

}  // namespace ingot::onnx
