#include "graph/ops/ordering.hpp"
#include "onnx/activations.hpp"
#include "onnx/indices.hpp"
#include "onnx/operators.hpp"

// TensorRT's and mmdeploy's plugins that are standard operators under another name, or nearly so.
namespace ingot::onnx {
namespace {

Values group_norm_plugin(Call& in) {
  const Attributes attributes = {{"num_groups", in.integer("num_groups", 1)}, {"epsilon", in.number("eps", 1e-5)}};
  const auto per_channel = [&](size_t position) { return cast(flatten(in[position]), in[0].dtype()); };
  return import_as(in, "GroupNormalization", {in[0], per_channel(1), per_channel(2)}, attributes);
}

Value instance_norm_plugin(Call& in) {
  const auto weights = [&](std::string_view name) {
    return cast(flatten(constant(in.graph(), in.tensor(name))), in[0].dtype());
  };
  const Value y = import_as(in, "InstanceNormalization", {in[0], weights("scales"), weights("bias")},
                            in.attributes({"epsilon"}))[0];
  return in.flag("relu") ? leaky_relu(y, in.number("alpha", 0)) : y;
}

Values mmcv_instance_norm(Call& in) {
  return import_as(in, "InstanceNormalization", in.inputs(), in.attributes({"epsilon"}));
}

/// mmdeploy lists each axis's padding twice, and TensorRT once.
Ints symmetric_pads(Call& in) {
  const Ints given = in.integers("padding", Ints{0, 0});
  require(given.size() == 2 || given.size() == 4, "padding must have 2 or 4 values, but is {}", given);
  return given.size() == 2 ? Ints{given[0], given[1], given[0], given[1]}
                           : Ints{given[0], given[2], given[1], given[3]};
}

/// The inputs are in DeformConv's order.
Values deform_conv_plugin(Call& in, const Values& inputs) {
  return import_as(in, "DeformConv", inputs,
                   {{"strides", in.integers("stride", Ints{1, 1})},
                    {"dilations", in.integers("dilation", Ints{1, 1})},
                    {"pads", symmetric_pads(in)},
                    {"group", in.integer("groups", in.integer("group", 1))},
                    {"offset_group", in.integer("deform_groups", in.integer("deformable_group", 1))}});
}

Values plain_deform_conv(Call& in) { return deform_conv_plugin(in, {in[0], in[2], in[1]}); }
Values modulated_deform_conv(Call& in) { return deform_conv_plugin(in, {in[0], in[3], in[1], in.optional(4), in[2]}); }

/// The name that an integer attribute stands for.
std::string enumerated(Call& in, std::string_view attribute, std::initializer_list<std::string_view> names) {
  const int64_t number = in.integer(attribute, 0);
  require(number >= 0 && number < std::ssize(names), "its attribute {} must number one of {}, but is {}", attribute,
          join(names), number);
  return std::string(names.begin()[number]);
}

Values grid_sampler(Call& in) {
  return import_as(in, "GridSample", in.inputs(),
                   {{"mode", enumerated(in, "interpolation_mode", {"linear", "nearest", "cubic"})},
                    {"padding_mode", enumerated(in, "padding_mode", {"zeros", "border", "reflection"})},
                    {"align_corners", in.integer("align_corners", 0)}});
}

Values bicubic_interpolate(Call& in) {
  const Value factors = cast(constant(in.graph(), in.tensor("scale_factor")), DType::f32);
  const std::string transformation = in.flag("align_corners") ? "align_corners" : "half_pixel";
  return import_as(
      in, "Resize", {in[0], {}, broadcast(flatten(factors), {2})},
      {{"mode", std::string("cubic")}, {"axes", Ints{2, 3}}, {"coordinate_transformation_mode", transformation}});
}

Values scatter_elements_plugin(Call& in) {
  return import_as(in, "ScatterElements", in.inputs(), in.attributes({"axis", "reduction"}));
}

Values scatter_nd_plugin(Call& in) { return import_as(in, "ScatterND", in.inputs()); }

Values gather_top_k(Call& in) {
  return import_as(in, "GatherND", {in[0], insert_axis(in[1], -1)}, {{"batch_dims", int64_t{in[1].rank() - 1}}});
}

Values top_k_plugin(Call& in) {
  const Values found = import_as(in, "TopK", {in[0], sizes(in.graph(), {in.integer("k")}, {1})},
                                 {{"axis", in.integer("axis", -1)}, {"largest", in.integer("is_largest")}});
  return {found[0], cast(found[1], DType::i32)};
}

/// Puts each frame's first pillars[N, P, C] at their coordinates, which end in y and x, in an image of zeros.
Value pillar_scatter(Call& in) {
  require_rank(in[0], 3, 3, "the pillars");
  const Shape image = to_shape(in.integers("dense_shape"));
  require(image.size() == 2, "dense_shape must be a height and a width, but is {}", image);
  const Dim& batch = in[0].size(0);
  const Dim pillars = batch * in[0].size(1);
  const Value coordinates = cast(with_shape(in[1], {batch, in[0].size(1), 4}), DType::i64);
  Value row = positions(pick(coordinates, 2, 0), 0);
  const Value is_used = less(positions(pick(coordinates, 2, 0), 1), cast(reshape(in[2], {batch, 1}), DType::i64));
  for (const int axis : {0, 1}) {
    const Value place = checked_indices(in, select(is_used, pick(coordinates, 2, 2 + axis), 0), image[axis]);
    row = row * size_like(row, image[axis]) + wrapped(place, image[axis]);
  }
  const Dim& channels = in[0].size(2);
  const Value zeros = filled(in.graph(), in[0].dtype(), {batch * product(image), channels});
  const Value rows =
      add_op(ops::Scatter{}, {zeros, flatten(select(is_used, row, -1)), reshape(in[0], {pillars, channels})});
  return channels_first(reshape(rows, {batch, image[0], image[1], channels}));
}

/// Shifts the anchors[A, 4] to each cell of a grid, whose sizes are the lengths of the other two inputs.
Value grid_priors(Call& in) {
  require_rank(in[0], 2, 2, "the anchors");
  const auto shifts = [&](int position, std::string_view stride) {
    return along(cast(iota(in.graph(), in[position].type().count()), in[0].dtype()) * in.number(stride), position - 1,
                 4);
  };
  const Value is_x = equal(iota(in.graph(), 4) % 2, 0);
  const Value anchors = in[0] + select(is_x, shifts(2, "stride_w"), shifts(1, "stride_h"));
  return reshape(anchors, {product(sizes_between(anchors, 0, 3)), 4});
}

Values scaled_dot_product_attention(Call& in) {
  for (size_t position = 0; position < 3; ++position) require_rank(in[position], 3, 3, "each of query, key and value");
  const Value scores = matmul_transposed(in[0] / sqrt(size_like(in[0], in[0].size(2))), in[1]);
  const Value weights = add_op(ops::Softmax{2}, {in.has(3) ? scores + in[3] : scores});
  return {matmul(weights, in[2]), weights};
}

constexpr std::string_view deform_conv_attributes =
    "deform_groups deformable_group dilation group groups padding stride";

constexpr Operator plugin_table[] = {
    {"*.GatherTopk", gather_top_k, 2},
    {"*.GridPriorsTRT", grid_priors, 3, "stride_h stride_w"},
    {"*.GroupNormalizationPlugin", group_norm_plugin, 3, "eps num_groups"},
    {"*.InstanceNormalization_TRT", instance_norm_plugin, 1, "alpha bias epsilon relu scales"},
    {"*.MMCVDeformConv2d", plain_deform_conv, 3, "bias=0 deform_groups dilation groups im2col_step padding stride"},
    {"*.MMCVInstanceNormalization", mmcv_instance_norm, 3, "epsilon"},
    {"*.MMCVModulatedDeformConv2d", modulated_deform_conv, 5, deform_conv_attributes},
    {"*.ModulatedDeformConv2d", modulated_deform_conv, 5, deform_conv_attributes},
    {"*.PillarScatterPlugin", pillar_scatter, 3, "dense_shape"},
    {"*.ScaledDotProductAttentionTRT", scaled_dot_product_attention, 4},
    {"*.ScatterElements", scatter_elements_plugin, 3, "axis reduction"},
    {"*.ScatterND", scatter_nd_plugin, 3},
    {"*.TRTBicubicInterpolate", bicubic_interpolate, 1, "align_corners scale_factor"},
    {"*.TRTInstanceNormalization", mmcv_instance_norm, 3, "epsilon"},
    {"*.TopkLastDim", top_k_plugin, 1, "axis is_largest k type_id"},
    {"*.grid_sampler", grid_sampler, 2, "align_corners interpolation_mode padding_mode"},
};

}  // namespace

Operators plugin_operators() { return plugin_table; }

}  // namespace ingot::onnx
